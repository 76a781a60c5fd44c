package ipc

import "github.com/volley-inference/volley/internal/table"

// Slots of the tables in Arrow's Message.fbs.
const (
	batchRows, batchNodes, batchBuffers, batchCompression, batchHeapCounts = 0, 1, 2, 3, 4

	dictionaryID, dictionaryData, dictionaryIsDelta = 0, 1, 2
)

// decoder reads the batches that follow one schema.
type decoder struct {
	schema       *table.Schema
	budget       table.Budget
	dictionaries map[int]*dictionary
	decompressor decompressor
	// inFile says that each batch is handed out before the next is read.
	inFile bool

	// What is left of the batch being read.
	nodes, buffers, heapCounts []byte
	body                       []byte
	compression                flatTable
	column                     *table.Field
}

// readBatch reads the columns of fields, reusing the memory of columns.
func (d *decoder) readBatch(header flatTable, body []byte, fields []*table.Field, columns []table.Array) table.Batch {
	rows := header.int(batchRows, 8, 0)
	if rows < 0 {
		table.Fail("a batch claims %d rows", rows)
	}
	d.nodes = header.vector(batchNodes, 16)
	d.buffers = header.vector(batchBuffers, 16)
	d.heapCounts = header.vector(batchHeapCounts, 8)
	d.compression = header.child(batchCompression)
	d.body = body

	d.budget.Spend(table.ArrayCost * (1 + len(fields)))
	if cap(columns) < len(fields) {
		columns = make([]table.Array, len(fields))
	}
	columns = columns[:len(fields)]
	for i, field := range fields {
		d.column = field
		d.readArray(&columns[i], field)
		if columns[i].Len != rows {
			d.fail("it has a different length than its batch")
		}
	}
	if len(d.nodes) > 0 || len(d.buffers) > 0 {
		table.Fail("a batch holds more data than its schema describes")
	}
	return table.Batch{Rows: rows, Columns: columns}
}

func (d *decoder) fail(reason string) {
	table.Fail("column %q is damaged: %s", d.column.Name, reason)
}

func (d *decoder) readArray(a *table.Array, f *table.Field) {
	if len(d.nodes) == 0 {
		d.fail("the batch lacks it")
	}
	length := int(table.SignedAt(d.nodes, 8, 0))
	nulls := int(table.SignedAt(d.nodes, 8, 1))
	d.nodes = d.nodes[16:]
	if length < 0 || length > table.MaxLength {
		d.fail("its length is impossible")
	}
	// Overwriting a pointer is costly while the collector runs, and a reused plain column has few to change.
	if a.Field != f || f.Layout() != table.LayoutFixed || a.Validity != nil {
		*a = table.Array{Field: f}
	}
	a.Len = length
	a.Nulls = 0

	switch f.Layout() {
	case table.LayoutNull:
		a.Nulls = length
	case table.LayoutUnion, table.LayoutRunEnd:
	default:
		d.readValidity(a, nulls)
	}
	d.readValues(a)
	if f.Layout() <= table.LayoutFixed {
		return
	}
	if len(f.Children) > 0 {
		d.budget.Spend(table.ArrayCost * len(f.Children))
		a.Children = make([]table.Array, len(f.Children))
		for i, child := range f.Children {
			d.readArray(&a.Children[i], child)
		}
	}
	dictionaryLength := 0
	if f.Kind == table.Dictionary {
		known := d.dictionaryOf(f)
		a.Dictionary = known.values
		dictionaryLength = known.length
	}
	if reason := a.Damage(dictionaryLength); reason != "" {
		d.fail(reason)
	}
}

func (d *decoder) readValidity(a *table.Array, claimed int) {
	bitmap := d.nextBuffer()
	if claimed == 0 && len(bitmap) == 0 {
		return
	}
	bitmap = d.first(bitmap, table.BitmapSize(a.Len))
	a.Nulls = a.Len - table.CountBits(bitmap, a.Len)
	if a.Nulls != claimed && claimed != -1 {
		d.fail("its null count and its validity bitmap disagree")
	}
	if a.Nulls > 0 {
		a.Validity = bitmap
	}
}

func (d *decoder) readValues(a *table.Array) {
	width := a.Field.Width
	switch a.Field.Layout() {
	case table.LayoutFixed, table.LayoutDictionary:
		a.Values = d.first(d.nextBuffer(), a.Len*width)
	case table.LayoutBits:
		a.Values = d.first(d.nextBuffer(), table.BitmapSize(a.Len))
	case table.LayoutBytes:
		a.Offsets = d.readOffsets(a)
		a.Values = d.nextBuffer()
	case table.LayoutList:
		a.Offsets = d.readOffsets(a)
	case table.LayoutListView:
		a.Offsets = d.first(d.nextBuffer(), a.Len*width)
		a.Values = d.first(d.nextBuffer(), a.Len*width)
	case table.LayoutViews:
		a.Values = d.first(d.nextBuffer(), a.Len*width)
		a.Heap = d.readHeap()
	case table.LayoutUnion:
		a.Values = d.first(d.nextBuffer(), a.Len)
		if a.Field.Dense {
			a.Offsets = d.first(d.nextBuffer(), 4*a.Len)
		}
	}
}

// zeros stands in for padding, and for the one offset of an empty array.
var zeros [8]byte

func (d *decoder) readOffsets(a *table.Array) []byte {
	offsets := d.nextBuffer()
	if a.Len == 0 {
		return zeros[:a.Field.Width:a.Field.Width]
	}
	return d.first(offsets, (a.Len+1)*a.Field.Width)
}

func (d *decoder) readHeap() [][]byte {
	if len(d.heapCounts) == 0 {
		d.fail("the batch does not say how many buffers it has")
	}
	count := int(table.SignedAt(d.heapCounts, 8, 0))
	d.heapCounts = d.heapCounts[8:]
	if count < 0 || count > len(d.buffers)/16 {
		d.fail("it claims more buffers than the batch has")
	}
	heap := make([][]byte, count)
	for i := range heap {
		heap[i] = d.nextBuffer()
	}
	return heap
}

func (d *decoder) nextBuffer() []byte {
	if len(d.buffers) == 0 {
		d.fail("a buffer is missing")
	}
	offset := le.Uint64(d.buffers)
	size := le.Uint64(d.buffers[8:])
	d.buffers = d.buffers[16:]
	if size == 0 {
		return nil
	}
	if body := uint64(len(d.body)); offset > body || size > body-offset {
		d.fail("a buffer lies outside the message")
	}
	buffer := d.body[offset : offset+size : offset+size]
	if d.compression.present() {
		return d.decompress(buffer)
	}
	// Buffers may overlap, so even those read in place are charged.
	d.budget.Spend(len(buffer))
	return buffer
}

func (d *decoder) first(buffer []byte, size int) []byte {
	if len(buffer) < size {
		d.fail("a buffer is too short for its rows")
	}
	return buffer[:size:size]
}

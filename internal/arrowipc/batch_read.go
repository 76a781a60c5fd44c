package arrowipc

import "math/bits"

// Slots of the tables in Arrow's Message.fbs.
const (
	batchRows, batchNodes, batchBuffers, batchCompression, batchHeapCounts = 0, 1, 2, 3, 4

	dictionaryID, dictionaryData, dictionaryIsDelta = 0, 1, 2
)

// decoder reads the batches that follow one schema.
type decoder struct {
	schema       *Schema
	budget       budget
	dictionaries map[int]*dictionary
	decompressor decompressor

	// What is left of the batch being read.
	nodes, buffers, heapCounts []byte
	body                       []byte
	compression                table
	column                     *Field
}

// readBatch reads the columns of fields, reusing the memory of columns.
func (d *decoder) readBatch(header table, body []byte, fields []*Field, columns []Array) Batch {
	rows := header.int(batchRows, 8, 0)
	if rows < 0 {
		fail("a batch claims %d rows", rows)
	}
	d.nodes, d.buffers = header.vector(batchNodes, 16), header.vector(batchBuffers, 16)
	d.heapCounts, d.compression = header.vector(batchHeapCounts, 8), header.child(batchCompression)
	d.body = body

	d.budget.spend(arrayCost * (1 + len(fields)))
	if cap(columns) < len(fields) {
		columns = make([]Array, len(fields))
	}
	columns = columns[:len(fields)]
	for i, field := range fields {
		d.column = field
		if d.readArray(&columns[i], field); columns[i].Len != rows {
			d.fail("it has a different length than its batch")
		}
	}
	if len(d.nodes) > 0 || len(d.buffers) > 0 {
		fail("a batch holds more data than its schema describes")
	}
	return Batch{Rows: rows, Columns: columns}
}

func (d *decoder) fail(reason string) {
	fail("column %q is damaged: %s", d.column.Name, reason)
}

func (d *decoder) readArray(a *Array, f *Field) {
	if len(d.nodes) == 0 {
		d.fail("the batch lacks it")
	}
	length, nulls := int(signedAt(d.nodes, 8, 0)), int(signedAt(d.nodes, 8, 1))
	d.nodes = d.nodes[16:]
	if length < 0 || length > maxLength {
		d.fail("its length is impossible")
	}
	// Overwriting a pointer is costly while the collector runs, and a reused plain column has few to change.
	if a.Field != f || f.layout() != layoutFixed || a.Validity != nil {
		*a = Array{Field: f}
	}
	a.Len, a.Nulls = length, 0

	switch f.layout() {
	case layoutNull:
		a.Nulls = length
	case layoutUnion, layoutRunEnd:
	default:
		d.readValidity(a, nulls)
	}
	d.readValues(a)
	if f.layout() <= layoutFixed {
		return
	}
	if len(f.Children) > 0 {
		d.budget.spend(arrayCost * len(f.Children))
		a.Children = make([]Array, len(f.Children))
		for i, child := range f.Children {
			d.readArray(&a.Children[i], child)
		}
	}
	if reason := d.damage(a); reason != "" {
		d.fail(reason)
	}
}

func (d *decoder) readValidity(a *Array, claimed int) {
	bitmap := d.nextBuffer()
	if claimed == 0 && len(bitmap) == 0 {
		return
	}
	bitmap = d.first(bitmap, bitmapSize(a.Len))
	if a.Nulls = a.Len - countBits(bitmap, a.Len); a.Nulls != claimed && claimed != -1 {
		d.fail("its null count and its validity bitmap disagree")
	}
	if a.Nulls > 0 {
		a.Validity = bitmap
	}
}

func (d *decoder) readValues(a *Array) {
	width := a.Field.Width
	switch a.Field.layout() {
	case layoutFixed, layoutDictionary:
		a.Values = d.first(d.nextBuffer(), a.Len*width)
	case layoutBits:
		a.Values = d.first(d.nextBuffer(), bitmapSize(a.Len))
	case layoutBytes:
		a.Offsets, a.Values = d.readOffsets(a), d.nextBuffer()
	case layoutList:
		a.Offsets = d.readOffsets(a)
	case layoutListView:
		a.Offsets, a.Values = d.first(d.nextBuffer(), a.Len*width), d.first(d.nextBuffer(), a.Len*width)
	case layoutViews:
		a.Values, a.heap = d.first(d.nextBuffer(), a.Len*width), d.readHeap()
	case layoutUnion:
		if a.Values = d.first(d.nextBuffer(), a.Len); a.Field.dense {
			a.Offsets = d.first(d.nextBuffer(), 4*a.Len)
		}
	}
}

// zeros stands in for padding, and for the one offset of an empty array.
var zeros [viewSize]byte

func (d *decoder) readOffsets(a *Array) []byte {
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
	count := int(signedAt(d.heapCounts, 8, 0))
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
	offset, size := le.Uint64(d.buffers), le.Uint64(d.buffers[8:])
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
	d.budget.spend(len(buffer))
	return buffer
}

func (d *decoder) first(buffer []byte, size int) []byte {
	if len(buffer) < size {
		d.fail("a buffer is too short for its rows")
	}
	return buffer[:size:size]
}

func countBits(bitmap []byte, length int) int {
	count := 0
	whole := bitmap[:length/8]
	for ; len(whole) >= 8; whole = whole[8:] {
		count += bits.OnesCount64(le.Uint64(whole))
	}
	for _, b := range whole {
		count += bits.OnesCount8(b)
	}
	if rest := length % 8; rest > 0 {
		count += bits.OnesCount8(bitmap[length/8] & (1<<rest - 1))
	}
	return count
}

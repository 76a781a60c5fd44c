// Package parquet reads and writes Parquet. parquet-go decodes the footer and the
// values of each page, which are put together here into a table's arrays. The Arrow
// library writes.
package parquet

import (
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Each column reads ahead by minReadAhead, so that most of a page goes straight to where it is needed.
const minReadAhead = 16 << 10

// probeBytes is how far a column reads ahead that is looked through by itself.
const probeBytes = 8 << 20

// remote is a file for which each read costs a request. Its columns share so many bytes to read ahead by.
type remote interface{ ReadAhead() int }

// reader goes through the row groups.
type reader struct {
	file *io.SectionReader
	*footer
	*schema
	maxRows, readAhead int

	nextGroup int
	// left is the rows of the open group that are still to be read, chunkRows at a time.
	left, chunkRows int64
	done            int64
}

// recoverLibrary, deferred, turns a panic of a Parquet library into an error.
func recoverLibrary(err *error) {
	if panicked := recover(); panicked != nil {
		*err = fmt.Errorf("it is damaged, or uses what the Parquet library lacks (%v)", panicked)
	}
}

// Read opens a file, to be read in chunks of at most so many rows.
func Read(source io.ReaderAt, size int64, rows int) (_ table.Chunks, err error) {
	defer recoverLibrary(&err)
	r := &reader{file: io.NewSectionReader(source, 0, size), maxRows: rows}
	if file, isRemote := source.(remote); isRemote {
		r.readAhead = file.ReadAhead()
	}
	r.footer, err = readFooter(source, size)
	if err != nil {
		return table.Chunks{}, err
	}
	r.schema, err = readSchema(r.Schema)
	if err != nil {
		return table.Chunks{}, err
	}
	for _, group := range r.Groups {
		if len(group.Columns) != len(r.leaves) {
			return table.Chunks{}, errSchema
		}
	}

	chunks := table.Chunks{Next: r.next, Progress: r.progress, Choose: r.choose}
	chunks.Metadata = restoreArrowSchema(r.columns, r.metadata(storedSchemaKey))
	if geo := r.metadata(geoKey); geo != "" && chunks.Metadata == nil {
		chunks.Metadata = []table.KeyValue{{Key: geoKey, Value: geo}}
	}
	keepSparkTypes(r.columns, r.metadata(sparkSchemaKey))
	for _, l := range r.leaves {
		l.describeInt96(r.file, r.footer)
		l.chooseCalendar(r.footer)
	}
	for _, column := range r.columns {
		chunks.Fields = append(chunks.Fields, column.field)
	}
	markPandasTypes(chunks.Fields, r.metadata("pandas"))
	return withPandasIndex(chunks, r.metadata("pandas"), r.Rows), nil
}

// choose is table.Chunks.Choose.
func (r *reader) choose(fields []*table.Field, use func(*table.Field) table.Use) []*table.Field {
	isUnused := func(f *table.Field) bool { return use(f) == table.Unused }
	// What follows the file's own columns is made by others, and stays.
	added := fields[len(r.columns):]
	r.columns = slices.DeleteFunc(r.columns, func(column *node) bool { return isUnused(column.field) })
	fields = nil
	for _, column := range r.columns {
		// Cells that were kept from a text file are read as such again.
		f := column.field
		if f.Kind == table.Utf8 && use(f) == table.OnlyCategories && f.Meta(wire.CellsKey) == "" {
			column.restore(&table.Field{Kind: table.Dictionary, Width: 4, Signed: true, Values: new(*f)})
		}
		fields = append(fields, column.field)
	}
	return append(fields, added...)
}

func (r *reader) progress() float64 { return float64(r.done) / float64(max(1, r.Rows)) }

func (r *reader) next() (chunk table.Chunk, err error) {
	for r.left <= 0 {
		if r.nextGroup == len(r.Groups) {
			return chunk, io.EOF
		}
		if err := r.openGroup(); err != nil {
			return chunk, err
		}
	}
	chunk.Rows = int(min(r.left, r.chunkRows))
	r.left -= int64(chunk.Rows)
	chunk.Columns = make([]table.Array, len(r.columns))
	err = r.eachColumn(func(i int) (err error) {
		chunk.Columns[i], err = r.readColumn(r.columns[i], chunk.Rows)
		return err
	})
	if err != nil {
		return table.Chunk{}, err
	}
	r.done += int64(chunk.Rows)
	return chunk, nil
}

// eachColumn does them side by side.
func (r *reader) eachColumn(do func(i int) error) error {
	guarded := func(i int) (err error) {
		defer recoverLibrary(&err)
		return do(i)
	}
	return parallel.Each(len(r.columns), func(i int) error {
		if err := guarded(i); err != nil {
			return fmt.Errorf("column %q, after row %d: %w", r.columns[i].field.Name, r.done, err)
		}
		return nil
	})
}

func (r *reader) readColumn(column *node, rows int) (table.Array, error) {
	for l := range column.leaves() {
		if err := l.read(rows); err != nil {
			return table.Array{}, err
		}
		if r.left == 0 && l.hasMore() {
			return table.Array{}, errRowCount
		}
	}
	return column.assemble()
}

func (r *reader) openGroup() error {
	group := r.Groups[r.nextGroup]
	r.nextGroup++
	r.left = group.Rows
	if r.left <= 0 {
		return nil
	}
	readAhead := max(minReadAhead, r.readAhead/max(8, len(r.leaves)))
	err := r.eachColumn(func(i int) error {
		for l := range r.columns[i].leaves() {
			if err := l.open(r.file, group.Columns[l.index].Chunk, readAhead); err != nil {
				return err
			}
		}
		return nil
	})
	groupBytes := 1.0
	for _, column := range r.columns {
		for l := range column.leaves() {
			groupBytes += l.memoryOf(group.Columns[l.index].Chunk)
		}
	}
	rowsThatFit := 4 * table.ChunkBytes / (groupBytes / float64(group.Rows))
	r.chunkRows = int64(max(1, min(float64(r.maxRows), rowsThatFit)))
	return err
}

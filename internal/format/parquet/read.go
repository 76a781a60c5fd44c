// Package parquet reads and writes Parquet. parquet-go decodes the footer and the
// values of each page, which are put together here into a table's arrays. The Arrow
// library writes.
package parquet

import (
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/table"
)

// All columns together read ahead by maxReadAhead, and each by at least minReadAhead.
const minReadAhead, maxReadAhead = 16 << 10, 8 << 20

// reader goes through the row groups.
type reader struct {
	file *io.SectionReader
	*footer
	*schema
	maxRows int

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

	chunks := table.Chunks{Next: r.next, Progress: r.progress}
	chunks.Metadata = restoreArrowSchema(r.columns, r.metadata(storedSchemaKey))
	if geo := r.metadata(geoKey); geo != "" && chunks.Metadata == nil {
		chunks.Metadata = []table.KeyValue{{Key: geoKey, Value: geo}}
	}
	keepSparkTypes(r.columns, r.metadata(sparkSchemaKey))
	for i, l := range r.leaves {
		l.chooseInt96Unit(r.file, r.footer, i)
	}
	for _, column := range r.columns {
		chunks.Fields = append(chunks.Fields, column.field)
	}
	markPandasTexts(chunks.Fields, r.metadata("pandas"))
	return withPandasIndex(chunks, r.metadata("pandas"), r.Rows), nil
}

func (r *reader) progress() float64 { return float64(r.done) / float64(max(1, r.Rows)) }

func (r *reader) next() (chunk table.Chunk, err error) {
	defer recoverLibrary(&err)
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
	for _, column := range r.columns {
		values, err := r.readColumn(column, chunk.Rows)
		if err != nil {
			return table.Chunk{}, fmt.Errorf("column %q, after row %d: %w", column.field.Name, r.done, err)
		}
		chunk.Columns = append(chunk.Columns, values)
	}
	r.done += int64(chunk.Rows)
	return chunk, nil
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
	readAhead := max(minReadAhead, maxReadAhead/max(8, len(r.leaves)))
	groupBytes := 1.0
	chunks := group.Columns
	for _, column := range r.columns {
		for l := range column.leaves() {
			if err := l.open(r.file, chunks[0].Chunk, readAhead); err != nil {
				return fmt.Errorf("column %q, after row %d: %w", column.field.Name, r.done, err)
			}
			groupBytes += l.memoryOf(chunks[0].Chunk)
			chunks = chunks[1:]
		}
	}
	rowsThatFit := 4 * table.ChunkBytes / (groupBytes / float64(group.Rows))
	r.chunkRows = int64(max(1, min(float64(r.maxRows), rowsThatFit)))
	return nil
}

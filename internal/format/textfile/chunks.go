package textfile

import (
	"errors"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

var errorField = table.NewField(wire.ErrorColumn, table.Utf8)

// Row describes a row that was read.
type Row struct {
	// Line is 0 if the rows are not lines.
	Line, Bytes int
	// Fault is why the row has failed, or "".
	Fault string
	// IsBlank says that its line has only separators. Skipped counts such lines before
	// it that are no rows, and also comes with io.EOF.
	IsBlank bool
	Skipped int
}

// RowReader appends one value to each column, or returns io.EOF.
type RowReader func(columns []table.Array) (Row, error)

// Chunks gathers rows into chunks of at most maxRows. It adds the error column.
func Chunks(fields []*table.Field, maxRows int, readRow RowReader) table.Chunks {
	c := newChunker(withErrorField(fields), maxRows, readRow)
	return table.Chunks{Fields: c.fields, Next: c.next}
}

func withErrorField(fields []*table.Field) []*table.Field {
	return append(slices.Clip(fields), errorField)
}

type chunker struct {
	fields  []*table.Field
	maxRows int
	readRow RowReader
	// sizes are those of the last chunk's columns. The next will need about as much.
	sizes  []bufferSizes
	isOver bool
}

func newChunker(fields []*table.Field, maxRows int, readRow RowReader) *chunker {
	return &chunker{fields: fields, maxRows: maxRows, readRow: readRow, sizes: make([]bufferSizes, len(fields))}
}

// expect sizes the chunks for a text of so many bytes and lines, which they share evenly.
func (c *chunker) expect(bytes, lines int) {
	chunks := (lines + c.maxRows - 1) / c.maxRows
	c.maxRows = (lines + chunks - 1) / chunks
	// Many lines may be one row, so this takes no more than the text could fill.
	rows := min(c.maxRows, bytes/len(c.fields)+1)
	for i, f := range c.fields[:len(c.fields)-1] {
		c.sizes[i].values = rows * f.Width
		if f.IsText() {
			c.sizes[i] = bufferSizes{offsets: (rows + 1) * f.Width, values: bytes / chunks / (len(c.fields) - 1)}
		}
	}
}

type bufferSizes struct{ offsets, values int }

func (c *chunker) next() (table.Chunk, error) {
	chunk := c.newChunk()
	last := len(chunk.Columns) - 1
	for size := 0; chunk.Rows < c.maxRows && size < table.ChunkBytes; chunk.Rows++ {
		row, err := c.readRow(chunk.Columns[:last])
		chunk.Skipped += row.Skipped
		c.isOver = errors.Is(err, io.EOF)
		if c.isOver && chunk.Rows+chunk.Skipped > 0 {
			break
		}
		if err != nil {
			return table.Chunk{}, err
		}
		if row.Line > 0 {
			chunk.Lines = append(chunk.Lines, row.Line)
		}
		if row.IsBlank {
			chunk.Blank++
		}
		size += row.Bytes + 8*last
		chunk.Columns[last].AppendTextOrNull(row.Fault)
	}
	for i, column := range chunk.Columns {
		c.sizes[i] = bufferSizes{len(column.Offsets), len(column.Values)}
	}
	return chunk, nil
}

func (c *chunker) newChunk() table.Chunk {
	columns := make([]table.Array, len(c.fields))
	for i, size := range c.sizes {
		columns[i].Offsets = make([]byte, 0, size.offsets)
		columns[i].Values = make([]byte, 0, size.values+size.values/8)
		columns[i].Reset(c.fields[i])
	}
	return table.Chunk{Batch: table.Batch{Columns: columns}, Lines: make([]int, 0, c.maxRows)}
}

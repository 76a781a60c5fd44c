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
	c := &chunker{fields: append(slices.Clip(fields), errorField), maxRows: maxRows, readRow: readRow}
	c.sizes = make([]bufferSizes, len(c.fields))
	return table.Chunks{Fields: c.fields, Next: c.next}
}

type chunker struct {
	fields  []*table.Field
	maxRows int
	readRow RowReader
	// sizes are those of the last chunk's columns. The next will need about as much.
	sizes []bufferSizes
}

type bufferSizes struct{ offsets, values int }

func (c *chunker) next() (table.Chunk, error) {
	chunk := c.newChunk()
	last := len(chunk.Columns) - 1
	for size := 0; chunk.Rows < c.maxRows && size < table.ChunkBytes; chunk.Rows++ {
		row, err := c.readRow(chunk.Columns[:last])
		chunk.Skipped += row.Skipped
		if errors.Is(err, io.EOF) && chunk.Rows+chunk.Skipped > 0 {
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
		if row.Fault == "" {
			chunk.Columns[last].AppendNulls(1)
		} else {
			chunk.Columns[last].AppendBytes([]byte(row.Fault))
		}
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

package fromfiles

import (
	"fmt"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// MinChunkBytes is the size that a chunk may always have, however small the memory.
const MinChunkBytes = 1 << 20

// Chunk says which rows of the input a work has. It is the work's Origin.
type Chunk struct {
	// Number counts the chunks of this run before it, and RowsBefore their rows.
	Number, RowsBefore int
	start              stored.Place
	Rows               int
	Label              string
	lines              []int
	// Blank and Skipped are those of table.Chunk. Of its parts, the first has them.
	Blank, Skipped int
	// Share is how much of the input ends with this chunk.
	Share float64
}

// ChunkOf takes a work of a job.
func ChunkOf(w *engine.Work) *Chunk { return w.Origin.(*Chunk) }

// End is the place after the last row.
func (c Chunk) End() stored.Place {
	return stored.Place{Source: c.start.Source, Row: c.start.Row + int64(c.Rows)}
}

// part is the chunk of some of the rows.
func (c Chunk) part(rows table.Range) Chunk {
	if rows.From > 0 {
		c.Blank = 0
		c.Skipped = 0
	}
	c.start.Row += int64(rows.From)
	c.Rows = rows.To - rows.From
	if len(c.lines) > 0 {
		c.lines = c.lines[rows.From:rows.To]
	}
	return c
}

// Locate names a row for people.
func (c Chunk) Locate(row int) string {
	if row < len(c.lines) {
		return fmt.Sprintf("%s line %d", c.Label, c.lines[row])
	}
	return fmt.Sprintf("%s row %d", c.Label, c.start.Row+int64(row)+1)
}

// piece is some rows of a table: as a table, or as a message for the broker.
type piece struct {
	table.Range
	table   *table.Table
	message []byte
}

// Cutter yields all rows of a table, in order. It cuts the same way in every run,
// so that a resumed job writes the same bytes.
type Cutter func(t *table.Table, yield func(piece) error) error

// CutBySize leaves a table whole if it can. A row past maxBytes is a piece of its own.
func CutBySize(maxRows, maxBytes int) Cutter {
	return func(t *table.Table, yield func(piece) error) error {
		rows, size := t.Rows(), t.Size()
		if rows <= 1 || rows <= maxRows && size <= maxBytes {
			return yield(piece{Range: table.Range{To: rows}, table: t})
		}
		step := maxRows
		for step > 1 && size/rows*min(step, rows) > maxBytes {
			step /= 2
		}
		for from := 0; from < rows; from += step {
			if err := halveToFit(t, table.Range{From: from, To: min(from+step, rows)}, maxBytes, yield); err != nil {
				return err
			}
		}
		return nil
	}
}

func halveToFit(t *table.Table, rows table.Range, maxBytes int, yield func(piece) error) error {
	count := rows.To - rows.From
	part, err := t.Part(rows, maxBytes)
	if err != nil && count == 1 {
		part, err = t.Take([]table.Range{rows}, table.MaxBytes)
	}
	if err == nil && (count == 1 || part.Size() <= 2*maxBytes) {
		return yield(piece{Range: rows, table: part})
	}
	if count == 1 {
		return err
	}
	middle := rows.From + count/2
	if err := halveToFit(t, table.Range{From: rows.From, To: middle}, maxBytes, yield); err != nil {
		return err
	}
	return halveToFit(t, table.Range{From: middle, To: rows.To}, maxBytes, yield)
}

// CutIntoMessages makes pieces of about MinChunkBytes. A larger row may fill a
// whole message; past that, the error is an *ipc.RowTooLargeError.
func CutIntoMessages(maxRows, maxMessage int) Cutter {
	return func(t *table.Table, yield func(piece) error) error {
		yieldMessage := func(rows table.Range, data []byte) error {
			return yield(piece{Range: rows, message: data})
		}
		encodeAlone := func(row int) ([]byte, error) {
			data := ipc.EncodeRows(t, table.Range{From: row, To: row + 1}, maxMessage)
			if data == nil || len(data) > maxMessage {
				return nil, &ipc.RowTooLargeError{Row: row, Limit: maxMessage}
			}
			return data, nil
		}
		limits := ipc.Limits{Rows: maxRows, Bytes: min(maxMessage, MinChunkBytes)}
		return ipc.Split(t, limits, yieldMessage, encodeAlone)
	}
}

package job

import (
	"fmt"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

// minChunkBytes is the size that a chunk may always have, however small the memory.
const minChunkBytes = 1 << 20

// place is a row of the input: its file, and the rows before it there.
type place struct {
	Source int
	Row    int64
}

func (p place) isBefore(q place) bool {
	return p.Source < q.Source || p.Source == q.Source && p.Row < q.Row
}

// chunk says which rows of the input a work has. It is the work's Origin.
type chunk struct {
	// number counts the chunks of this run, from 0.
	number int
	start  place
	rows   int
	label  string
	lines  []int
	nulls  map[string]int64
	// blank and skipped are those of table.Chunk. Of its parts, the first has them.
	blank, skipped int
	// share is how much of the input ends with this chunk.
	share float64
}

func chunkOf(w *engine.Work) *chunk { return w.Origin.(*chunk) }

// end is the place after the last row.
func (c chunk) end() place { return place{c.start.Source, c.start.Row + int64(c.rows)} }

// part is the chunk of some of the rows.
func (c chunk) part(rows table.Range) chunk {
	if rows.From > 0 {
		c.blank = 0
		c.skipped = 0
	}
	c.start.Row += int64(rows.From)
	c.rows = rows.To - rows.From
	if len(c.lines) > 0 {
		c.lines = c.lines[rows.From:rows.To]
	}
	return c
}

// locate names a row for people.
func (c chunk) locate(row int) string {
	if row < len(c.lines) {
		return fmt.Sprintf("%s line %d", c.label, c.lines[row])
	}
	return fmt.Sprintf("%s row %d", c.label, c.start.Row+int64(row)+1)
}

// piece is some rows of a table: as a table, or as a message for the broker.
type piece struct {
	table.Range
	table   *table.Table
	message []byte
}

// cutter yields all rows of a table, in order. It cuts the same way in every run,
// so that a resumed job writes the same bytes.
type cutter func(t *table.Table, yield func(piece) error) error

// cutBySize leaves a table whole if it can. A row past maxBytes is a piece of its own.
func cutBySize(maxRows, maxBytes int) cutter {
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

// cutIntoMessages makes pieces of about minChunkBytes. A larger row may fill a
// whole message; past that, the error is an *ipc.RowTooLargeError.
func cutIntoMessages(maxRows, maxMessage int) cutter {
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
		limits := ipc.Limits{Rows: maxRows, Bytes: min(maxMessage, minChunkBytes)}
		return ipc.Split(t, limits, yieldMessage, encodeAlone)
	}
}

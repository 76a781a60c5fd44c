package engine

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

// Work is a table with an outcome for each row: one message, or one piece of a
// file. It has one owner at a time, and goes through these states:
//
//	received  the source has delivered it
//	decoded   it has a Table
//	scored    it has a Result, or was rejected
//	stored    the output has made that durable
//	acked     the source knows, and the Work is reused
type Work struct {
	// Origin is the source's own record of where the work came from.
	Origin any
	// ID, if the source has one, is the same for every delivery.
	ID uint64
	// Payload is what the source decodes, if that is bytes.
	Payload []byte
	// Bytes is the memory that the work takes as it is received.
	Bytes    int
	Received time.Time
	// Span is the parent of the stages' spans.
	Span trace.Span
	// IsSample marks a work that was only peeked at. It is neither stored nor acked.
	IsSample bool
	// IsRequest marks a work for which someone waits. It goes ahead of the others, and leaves no trace in any.
	IsRequest bool
	// IsUnwatched says that nobody will ask the Result what it was Given.
	IsUnwatched bool

	Table table.Table

	// Result shows FailedRows rows as failed. The others were scored by Version.
	Result     result.Table
	FailedRows int
	Version    string
	// Model and Role say which has scored them, where there is a choice.
	Model, Role string
	// RefusedRows are further rows that the output could not store.
	RefusedRows int
	// Reason is why some row has failed or was refused, if the output knows.
	Reason string
	// Err is why the work was rejected as a whole. It then has no Result.
	Err error

	account   *account
	nextStage int
	// rows is those of the Table, of which openRows are not yet settled.
	rows, openRows int
	// skippedRows were in the input, and are no longer in the Table. inputRows then numbers those that are.
	skippedRows int
	inputRows   InputRows
	// grownBytes is the memory that the work has taken since it was received.
	grownBytes int
	borrowed   []Releaser
	released   bool
	// spare is where the Table's slices came from.
	spare *table.Table
}

// Releaser is memory that a stage lends to a work.
type Releaser interface{ Release() }

// maxSpareBytes keeps a large payload from staying alive through a spare table.
const maxSpareBytes = 1 << 20

var (
	works       = sync.Pool{New: func() any { return new(Work) }}
	spareTables = sync.Pool{New: func() any { return new(table.Table) }}
	noSpan      = trace.SpanFromContext(context.Background())
)

// NewWork returns an empty Work, received now.
func NewWork() *Work {
	w := works.Get().(*Work)
	w.Received = time.Now()
	w.Span = noSpan
	return w
}

// Rows is the number of rows that the work was decoded to, less the SkippedRows.
func (w *Work) Rows() int { return w.rows }

// SkippedRows get no result.
func (w *Work) SkippedRows() int { return w.skippedRows }

// InputRows has the number in the input of each row that was not skipped. It is nil if none was.
type InputRows []int

// Of takes a row that was not skipped.
func (numbers InputRows) Of(row int) int {
	if numbers == nil {
		return row
	}
	return numbers[row]
}

// InputRows outlast the work.
func (w *Work) InputRows() InputRows { return w.inputRows }

// Keep skips all rows but those in the ranges.
func (w *Work) Keep(kept []table.Range) error {
	taken, err := w.Table.Take(kept, table.MaxBytes)
	if err != nil {
		return err
	}
	if len(taken.Batches) == 0 {
		taken.Batches = []table.Batch{table.EmptyBatch(taken.Schema.Fields)}
	}
	numbers := make([]int, 0, taken.Rows())
	for _, r := range kept {
		for row := r.From; row < r.To; row++ {
			numbers = append(numbers, w.inputRows.Of(row))
		}
	}
	skipped := w.rows - len(numbers)
	w.Table = *taken
	w.inputRows = numbers
	w.skippedRows += skipped
	w.rows -= skipped
	w.Settle(skipped)
	w.Grow(taken.Size())
	return nil
}

// ReuseTable gives the work the slices of a table that was dropped, for a parser to fill.
func (w *Work) ReuseTable() {
	w.spare = spareTables.Get().(*table.Table)
	w.Table = *w.spare
}

// DropTable is for the last stage that reads the Table. The sooner it is called, the
// likelier the next work finds the slices still in the processor's cache.
func (w *Work) DropTable() {
	if w.spare != nil && w.Bytes+w.grownBytes <= maxSpareBytes {
		*w.spare = table.Table{Batches: w.Table.Batches}
		spareTables.Put(w.spare)
	}
	w.spare = nil
	w.Table = table.Table{}
}

// Grow counts more memory as the work's, until it is released.
func (w *Work) Grow(bytes int) {
	if bytes > 0 {
		w.grownBytes += bytes
		w.account.grow(bytes, w.grownBytes)
	}
}

// Borrow keeps a stage's memory until the work is released.
func (w *Work) Borrow(memory Releaser) { w.borrowed = append(w.borrowed, memory) }

// Settle says that so many rows need no more from the stage, which makes room for
// others.
func (w *Work) Settle(rows int) {
	if rows != 0 {
		w.openRows -= rows
		w.account.settle(rows)
	}
}

// Reopen takes back a Settle.
func (w *Work) Reopen(rows int) {
	if rows != 0 {
		w.openRows += rows
		w.account.reopen(rows)
	}
}

// Reject fails all rows, and leaves the work without a Result.
func (w *Work) Reject(reason error) {
	w.Err = reason
	w.FailedRows = w.rows
}

// Release frees the Payload, the Table and the Result. An output calls it as soon
// as it has taken what it needs; else the engine does when the work is stored.
func (w *Work) Release() {
	if w.released {
		return
	}
	w.released = true
	for _, memory := range w.borrowed {
		memory.Release()
	}
	clear(w.borrowed)
	w.Payload = nil
	w.DropTable()
	w.Result = result.Table{}
	w.account.noteReleased(w)
}

func (w *Work) recycle() {
	*w = Work{borrowed: w.borrowed[:0]}
	works.Put(w)
}

// uncounted is the account of all copies.
var uncounted = newAccount(math.MaxInt)

// Copy is for a stage that gives the rows to one of its own, which may never answer. The copy
// shares only the table's buffers, and is not counted by the engine. Discard frees it.
func (w *Work) Copy() *Work {
	c := NewWork()
	c.account = uncounted
	c.rows = w.rows
	c.Bytes = w.Bytes + w.grownBytes
	c.ReuseTable()
	c.Table.Schema = w.Table.Schema
	c.Table.Batches = slices.Grow(c.Table.Batches[:0], len(w.Table.Batches))[:len(w.Table.Batches)]
	for i, batch := range w.Table.Batches {
		own := &c.Table.Batches[i]
		own.Rows = batch.Rows
		own.Columns = append(own.Columns[:0], batch.Columns...)
	}
	return c
}

// Discard is for a copy that no stage has any more.
func (w *Work) Discard() {
	w.Release()
	w.recycle()
}

package job

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

// reading goes through the files, and yields a work for each chunk.
type reading struct {
	sources []files.Source
	options format.ReadOptions
	cut     cutter
	// resume is the first row to yield.
	resume place
	// rowsLeft is nil unless there is a limit.
	rowsLeft *int64
	yield    func(*engine.Work) error

	yielded int
}

func (r *reading) readAll() error {
	var allBytes, bytesBefore int64
	for _, source := range r.sources {
		allBytes += source.Size
	}
	ahead := filesAhead{left: r.sources[min(r.resume.Source, len(r.sources)):], options: r.options}
	defer ahead.close()
	for index, source := range r.sources {
		shareAt := func(progress float64) float64 {
			return (float64(bytesBefore) + progress*float64(source.Size)) / float64(max(1, allBytes))
		}
		if index >= r.resume.Source {
			if err := r.readFile(&ahead, index, shareAt); err != nil {
				return err
			}
		}
		bytesBefore += source.Size
	}
	return nil
}

// readFile is told what share of all input is read at each share of the file.
func (r *reading) readFile(ahead *filesAhead, index int, shareAt func(float64) float64) error {
	source := r.sources[index]
	reader, err := ahead.next()
	if err != nil {
		return err
	}
	defer reader.Close()

	read := chunk{start: place{Source: index}, label: source.Label()}
	for {
		rows, err := reader.nextChunk()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		read.rows = rows.Rows
		read.lines = rows.Lines
		read.share = shareAt(rows.progress)
		read.blank = rows.Blank
		read.skipped = rows.Skipped
		// The lines after a file's last row come as a chunk with none.
		hasOnlyLines := read.rows == 0 && read.skipped > 0 && !read.start.isBefore(r.resume)
		if r.rowsToSkip(read) < read.rows || hasOnlyLines {
			if err := r.yieldWithinLimit(reader.Table(rows.Batch), read); err != nil {
				return err
			}
		}
		read.start.Row += int64(rows.Rows)
	}
	if read.start.Row == 0 && r.resume == (place{}) {
		// A file of no rows still has columns to give to the output.
		read.share = shareAt(1)
		read.skipped = 0
		return r.cutAndYield(reader.Table(table.EmptyBatch(reader.Fields)), read)
	}
	return nil
}

// rowsToSkip counts those at the start of a chunk that an earlier run has done.
func (r *reading) rowsToSkip(c chunk) int {
	if c.start.Source != r.resume.Source {
		return 0
	}
	return int(min(max(0, r.resume.Row-c.start.Row), int64(c.rows)))
}

var errLimitReached = errors.New("the limit on rows is reached")

func (r *reading) yieldWithinLimit(t *table.Table, c chunk) error {
	if r.rowsLeft == nil {
		return r.cutAndYield(t, c)
	}
	skipped := r.rowsToSkip(c)
	if rows := int64(c.rows - skipped); rows < *r.rowsLeft {
		*r.rowsLeft -= rows
		return r.cutAndYield(t, c)
	}
	if *r.rowsLeft == 0 {
		return errLimitReached
	}
	wanted := table.Range{To: skipped + int(*r.rowsLeft)}
	first, err := t.Take([]table.Range{wanted}, table.MaxBytes)
	if err != nil {
		return err
	}
	return cmp.Or(r.cutAndYield(first, c.part(wanted)), errLimitReached)
}

// cutAndYield takes a table, and the chunk that says where its rows are from.
func (r *reading) cutAndYield(t *table.Table, whole chunk) error {
	err := r.cut(t, func(p piece) error {
		c := whole.part(p.Range)
		skipped := r.rowsToSkip(c)
		if skipped == 0 {
			return r.yieldPiece(p, c)
		}
		if skipped == c.rows {
			return nil
		}
		// The earlier run had cut elsewhere.
		rest := table.Range{From: p.From + skipped, To: p.To}
		restTable, err := t.Take([]table.Range{rest}, table.MaxBytes)
		if err != nil {
			return err
		}
		return r.cutAndYield(restTable, whole.part(rest))
	})
	if tooLarge, ok := errors.AsType[*ipc.RowTooLargeError](err); ok {
		return fmt.Errorf("%s does not fit in a message of %d bytes; "+
			"drop its large columns, raise the server's max_payload, or score without --nats",
			whole.locate(tooLarge.Row), tooLarge.Limit)
	}
	return err
}

func (r *reading) yieldPiece(p piece, c chunk) error {
	c.number = r.yielded
	r.yielded++
	w := engine.NewWork()
	w.Origin = &c
	if p.table != nil {
		w.Table = *p.table
		w.Bytes = p.table.Size()
	} else {
		w.Payload = p.message
		w.Bytes = len(p.message)
	}
	return r.yield(w)
}

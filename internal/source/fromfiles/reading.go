package fromfiles

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// reading goes through the files, and yields a work for each chunk.
type reading struct {
	sources []files.Source
	options format.ReadOptions
	cut     Cutter
	// resume is the first row to yield.
	resume stored.Place
	// opened has those of the sources that are open already.
	opened map[string]*File
	// rowsLeft is nil unless there is a limit.
	rowsLeft *int64
	yield    func(*engine.Work) error

	yielded, rowsYielded int
}

func (r *reading) readAll() error {
	var allBytes, bytesBefore int64
	for _, source := range r.sources {
		allBytes += source.Size
	}
	ahead := filesAhead{left: r.sources[min(r.resume.Source, len(r.sources)):], options: r.options, opened: r.opened}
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

	read := Chunk{start: stored.Place{Source: index}, Label: source.Label()}
	for {
		rows, err := reader.nextChunk()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		read.Rows = rows.Rows
		read.lines = rows.Lines
		read.Share = shareAt(rows.progress)
		read.Blank = rows.Blank
		read.Skipped = rows.Skipped
		// The lines after a file's last row come as a chunk with none.
		hasOnlyLines := read.Rows == 0 && read.Skipped > 0 && !read.start.IsBefore(r.resume)
		if r.rowsToSkip(read) < read.Rows || hasOnlyLines {
			if err := r.yieldWithinLimit(reader.Table(rows.Batch), read); err != nil {
				return err
			}
		}
		read.start.Row += int64(rows.Rows)
	}
	if read.start.Row == 0 && r.resume == (stored.Place{}) {
		// A file of no rows still has columns to give to the output.
		read.Share = shareAt(1)
		read.Skipped = 0
		return r.cutAndYield(reader.Table(table.EmptyBatch(reader.Fields)), read)
	}
	return nil
}

// rowsToSkip counts those at the start of a chunk that an earlier run has done.
func (r *reading) rowsToSkip(c Chunk) int {
	if c.start.Source != r.resume.Source {
		return 0
	}
	return int(min(max(0, r.resume.Row-c.start.Row), int64(c.Rows)))
}

var errLimitReached = errors.New("the limit on rows is reached")

func (r *reading) yieldWithinLimit(t *table.Table, c Chunk) error {
	if r.rowsLeft == nil {
		return r.cutAndYield(t, c)
	}
	skipped := r.rowsToSkip(c)
	if rows := int64(c.Rows - skipped); rows < *r.rowsLeft {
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
func (r *reading) cutAndYield(t *table.Table, whole Chunk) error {
	err := r.cut(t, func(p piece) error {
		c := whole.part(p.Range)
		skipped := r.rowsToSkip(c)
		if skipped == 0 {
			return r.yieldPiece(p, c)
		}
		if skipped == c.Rows {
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
			"drop its large columns, raise the server's max_payload, or give %s",
			whole.Locate(tooLarge.Row), tooLarge.Limit, setting.Model)
	}
	return err
}

func (r *reading) yieldPiece(p piece, c Chunk) error {
	c.Number = r.yielded
	c.RowsBefore = r.rowsYielded
	r.yielded++
	r.rowsYielded += c.Rows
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

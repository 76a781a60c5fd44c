// Package sendfiles publishes the rows of files. It is apart from package send, so
// that a producer does not link the readers of all formats.
package sendfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/table"
)

// DefaultRows is the most rows of a file in one message, unless the user says otherwise.
const DefaultRows = 1024

// Sent counts what was published.
type Sent struct{ Rows, Messages int }

// Options say what the messages are like.
type Options struct {
	MaxRows int
	// Format is Arrow unless it is set.
	Format message.Format
}

// chunkRows is whole messages, and enough of them to make the reading worthwhile.
func (o Options) chunkRows() int { return o.MaxRows * max(1, 4096/o.MaxRows) }

// All publishes all rows, those of a pipe as they come, and waits until they are stored.
func All(
	ctx context.Context, s *send.Sender, sources []files.Source, options format.ReadOptions, as Options,
) (Sent, error) {
	sources, remove, err := format.SpoolQueries(sources)
	defer remove()
	if err != nil {
		return Sent{}, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	run := &fileRun{Options: as, sender: s, fail: fail}
	options.Rows = as.chunkRows()
	options.AsItComes = true
	options.JSONInColumns = true
	options.JSONAsText = as.Format == message.JSON
	for _, source := range sources {
		if err == nil {
			err = run.sendFile(ctx, source, options)
		}
	}
	run.awaitStored(ctx)
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return run.sent, fmt.Errorf("%w\nUp to %d rows were sent before that", err, run.sent.Rows)
	}
	return run.sent, nil
}

// fileRun is one call of All.
type fileRun struct {
	Options
	sender   *send.Sender
	fail     context.CancelCauseFunc
	inFlight sync.WaitGroup
	sent     Sent
	// rowsBefore counts those of the file, for errors.
	rowsBefore int
}

func (r *fileRun) sendFile(ctx context.Context, source files.Source, options format.ReadOptions) error {
	reader, err := format.Open(source, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	r.rowsBefore = 0
	if reader.Text != nil {
		return named(source, r.sendText(ctx, reader.Text))
	}
	skipped := 0
	for ctx.Err() == nil {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		skipped += chunk.Skipped
		if chunk.Rows == 0 && chunk.Skipped > 0 {
			continue
		}
		if err := r.sendTable(ctx, reader.Table(chunk.Batch)); err != nil {
			return named(source, err)
		}
	}
	if skipped > 0 && options.Log != nil {
		options.Log.Info("lines of only separators were not sent", "file", source.Name, "lines", skipped)
	}
	return nil
}

func named(source files.Source, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source.Label(), err)
}

func (r *fileRun) sendTable(ctx context.Context, t *table.Table) error {
	if r.Format == message.JSON {
		items, err := objectsOf(t)
		if err != nil {
			return err
		}
		return r.counted(len(items), r.sendObjects(ctx, items))
	}
	publishRows := func(rows table.Range, data []byte) error {
		r.publish(ctx, rows.To-rows.From, data)
		return nil
	}
	return r.counted(t.Rows(), ipc.Split(t, ipc.Limits{Rows: r.MaxRows, Bytes: r.sender.MaxBytes()}, publishRows, nil))
}

// counted takes the error of sending so many rows, and makes it name a row of the file.
func (r *fileRun) counted(rows int, err error) error {
	if tooLarge, ok := errors.AsType[*ipc.RowTooLargeError](err); ok {
		tooLarge.Row += r.rowsBefore
		return fmt.Errorf("%w; raise the server's max_payload", err)
	}
	r.rowsBefore += rows
	return err
}

func (r *fileRun) publish(ctx context.Context, rows int, data []byte) {
	r.sent.Rows += rows
	r.sent.Messages++
	r.inFlight.Add(1)
	r.sender.Publish(ctx, data, func(err error) {
		if err != nil {
			r.fail(err)
		}
		r.inFlight.Done()
	})
}

func (r *fileRun) awaitStored(ctx context.Context) {
	stored := make(chan struct{})
	go func() {
		r.inFlight.Wait()
		close(stored)
	}()
	select {
	case <-stored:
	case <-ctx.Done():
	}
}

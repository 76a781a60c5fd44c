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
	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/table"
)

// DefaultRows is the most rows of a file in one message, unless the user says otherwise.
const DefaultRows = 1024

// Sent counts what was published.
type Sent struct{ Rows, Messages int }

// All publishes all rows, at most maxRows in a message, and waits until they are stored.
func All(
	ctx context.Context, s *send.Sender, sources []files.Source, options format.ReadOptions, maxRows int,
) (Sent, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	run := &fileRun{sender: s, maxRows: maxRows, fail: fail}
	// Whole messages, and enough of them to make the reading worthwhile.
	options.Rows = maxRows * max(1, 4096/maxRows)
	var err error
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
	sender   *send.Sender
	maxRows  int
	fail     context.CancelCauseFunc
	inFlight sync.WaitGroup
	sent     Sent
}

func (r *fileRun) sendFile(ctx context.Context, source files.Source, options format.ReadOptions) error {
	reader, err := format.Open(source, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	limits := ipc.Limits{Rows: r.maxRows, Bytes: r.sender.MaxBytes()}
	publishRows := func(rows table.Range, data []byte) error {
		r.publish(ctx, rows.To-rows.From, data)
		return nil
	}
	rowsBefore, skipped := 0, 0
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
		err = ipc.Split(reader.Table(chunk.Batch), limits, publishRows, nil)
		if tooLarge, ok := errors.AsType[*ipc.RowTooLargeError](err); ok {
			tooLarge.Row += rowsBefore
		}
		if err != nil {
			return fmt.Errorf("%s: %w; raise the server's max_payload", source.Label(), err)
		}
		rowsBefore += chunk.Rows
	}
	if skipped > 0 && options.Log != nil {
		options.Log.Info("lines of only separators were not sent", "file", source.Name, "lines", skipped)
	}
	return nil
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

package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// These are not Volley-* headers, so that workers carry them to the results.
const headerJob, headerChunk = "Score-Job", "Score-Chunk"

const (
	maxChunkBytes = 1 << 20
	headerRoom    = 1024
)

// place is a row of the input: its file, and the rows before it there.
type place struct {
	Source int
	Row    int64
}

// chunk is the rows of one message.
type chunk struct {
	number int
	start  place
	rows   int
	label  string
	lines  []int
	nulls  map[string]int64
	// share is how much of the input ends with this chunk.
	share  float64
	weight int64
}

// locate names a row for people.
func (c *chunk) locate(row int) string {
	if c.lines != nil {
		return fmt.Sprintf("%s line %d", c.label, c.lines[row])
	}
	return fmt.Sprintf("%s row %d", c.label, c.start.Row+int64(row)+1)
}

// inFlight is the chunks that were sent and are not yet written, in order.
type inFlight struct {
	chunks   chan *chunk
	bytes    *semaphore.Weighted
	maxBytes int64
}

func newInFlight(chunks int, bytes int64) *inFlight {
	return &inFlight{make(chan *chunk, chunks), semaphore.NewWeighted(bytes), bytes}
}

func (f *inFlight) add(ctx context.Context, c *chunk, size int) error {
	c.weight = min(int64(size), f.maxBytes)
	if err := f.bytes.Acquire(ctx, c.weight); err != nil {
		return err
	}
	select {
	case f.chunks <- c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type feeder struct {
	*job
	publisher *publish.Publisher
	failed    context.CancelCauseFunc
	limit     int
	sent      int
	// resume is the first row to send.
	resume           place
	before, allBytes int64
}

// feed sends the input. Only when all is sent does it close the chunks.
func (j *job) feed(ctx context.Context, ready <-chan struct{}) error {
	select {
	case <-ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	stream, err := streams.Find(ctx, j.JetStream, j.route.Input)
	if err != nil {
		return err
	}
	f := feeder{job: j, limit: streams.MaxMessage(j.JetStream, stream) - headerRoom, resume: j.output.resumeAt}
	if f.publisher, err = publish.New(j.JetStream.Conn(), j.Log); err != nil {
		return err
	}
	defer f.publisher.Close()
	ctx, f.failed = context.WithCancelCause(ctx)
	defer f.failed(nil)
	for _, source := range j.Sources {
		f.allBytes += source.Size
	}
	for index, source := range j.Sources {
		if index >= f.resume.Source {
			if err := f.feedFile(ctx, index, source); err != nil {
				return errors.Join(context.Cause(ctx), err)
			}
		}
		f.before += source.Size
	}
	close(j.inFlight.chunks)
	// The publisher may still have to repeat a message.
	<-ctx.Done()
	return context.Cause(ctx)
}

func (f *feeder) feedFile(ctx context.Context, index int, source files.Source) error {
	reader, err := format.Open(source, f.Read)
	if err != nil {
		return err
	}
	defer reader.Close()
	at := place{Source: index}
	for {
		rows, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && at.Row == 0 && f.resume == place{}:
			// A file of no rows still has columns to give to the output.
			return f.feedRows(ctx, reader, table.Chunk{Batch: table.EmptyBatch(reader.Fields)}, source, at)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case rows.Rows > 0 && (index > f.resume.Source || at.Row+int64(rows.Rows) > f.resume.Row):
			if err := f.feedRows(ctx, reader, rows, source, at); err != nil {
				return err
			}
		}
		at.Row += int64(rows.Rows)
	}
}

// feedRows cuts the rows the same way in every run, so that a resumed job writes the same bytes.
func (f *feeder) feedRows(ctx context.Context, reader *format.Reader, rows table.Chunk, source files.Source, at place) error {
	stream := reader.Table(rows.Batch)
	share := (float64(f.before) + reader.Progress()*float64(source.Size)) / float64(max(1, f.allBytes))
	describe := func(part table.Range) *chunk {
		c := &chunk{number: f.sent, start: place{at.Source, at.Row + int64(part.From)}, rows: part.To - part.From, label: source.Label(), share: share}
		if rows.Lines != nil {
			c.lines = slices.Clone(rows.Lines[part.From:part.To])
		}
		return c
	}
	send := func(part table.Range, data []byte) error {
		c := describe(part)
		if at.Source == f.resume.Source && c.start.Row < f.resume.Row {
			if c.start.Row+int64(c.rows) > f.resume.Row {
				return fmt.Errorf("%w, or the server's message limit has", errOutdated)
			}
			return nil
		}
		c.nulls = f.countNulls(reader.Fields, rows.Batch, part)
		return f.send(ctx, c, data)
	}
	alone := func(row int) ([]byte, error) {
		data := ipc.EncodeRows(stream, table.Range{From: row, To: row + 1}, f.limit)
		if data == nil || len(data) > f.limit {
			return nil, fmt.Errorf("%s does not fit in a message of %d bytes; drop its large columns, or give --nats with a larger max_payload",
				describe(table.Range{From: row, To: row + 1}).locate(0), f.limit)
		}
		return data, nil
	}
	return ipc.Split(stream, ipc.Limits{Rows: f.Read.Rows, Bytes: min(f.limit, maxChunkBytes)}, send, alone)
}

func (f *feeder) send(ctx context.Context, c *chunk, data []byte) error {
	if err := f.inFlight.add(ctx, c, len(data)); err != nil {
		return err
	}
	number := strconv.Itoa(c.number)
	header := nats.Header{headerJob: {f.id}, headerChunk: {number}, jetstream.MsgIDHeader: {f.id + ":" + number}}
	f.sent++
	f.publisher.Publish(ctx, &nats.Msg{Subject: f.route.Input, Header: header, Data: data}, func(err error) {
		if err != nil {
			f.failed(err)
		}
	})
	return nil
}

// countNulls counts in all columns if it is not known which feed the model.
func (f *feeder) countNulls(fields []*table.Field, batch table.Batch, rows table.Range) map[string]int64 {
	counts := map[string]int64{}
	for c, field := range fields {
		categories, isFeature := f.features[field.Name]
		if !isFeature && len(f.features) > 0 || field.Name == wire.ErrorColumn {
			continue
		}
		column, isCells := &batch.Columns[c], field.Meta(wire.CellsKey) == wire.CellsValue
		var count int64
		for row := rows.From; row < rows.To && (isCells || column.Nulls > 0); row++ {
			if a, i := column.At(row); a == nil || isCells && cells.IsMissing(a.Bytes(i)) && !slices.Contains(categories, string(a.Bytes(i))) {
				count++
			}
		}
		counts[field.Name] = count
	}
	return counts
}

package client

import (
	"bytes"
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/parts"
	"github.com/volley-inference/volley/internal/wire"
)

// readAhead is few messages, as their AckWait runs while they wait for the handler.
const readAhead = 32

// Result is the answer to one input message.
type Result struct {
	// Record has the kept columns, the outputs, and _error, which is null for a row
	// that was scored. It is released when the handler returns; Retain keeps it.
	Record arrow.Record
	// Header has the producer's headers and the worker's, such as Volley-Source.
	Header nats.Header
}

// Read hands each result of a consumer to handle, and then acks it. A result that
// was published in parts is handed over once, whole. For that, all parts must come
// to one reader, so do not share the consumer if results can be so large.
//
// Read returns nil when ctx ends. It returns the handler's error, or one for a
// message that is no result, and leaves that message to be delivered again.
func Read(ctx context.Context, consumer jetstream.Consumer, handle func(Result) error) error {
	messages, err := consumer.Messages(jetstream.PullMaxMessages(readAhead))
	if err != nil {
		return err
	}
	defer messages.Stop()

	var gatherer parts.Gatherer
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		whole, spent, err := gatherer.Add(msg)
		if err == nil && whole != nil {
			err = handleWhole(whole, handle)
		}
		if err != nil {
			return err
		}
		for _, msg := range spent {
			// An ack that is lost only causes a redelivery, and some consumers take none.
			_ = msg.Ack()
		}
	}
}

func handleWhole(whole []jetstream.Msg, handle func(Result) error) error {
	record, err := toRecord(whole)
	if err != nil {
		return fmt.Errorf("%s: %w; remove it from the stream, or give the consumer a filter", name(whole[0]), err)
	}
	defer record.Release()
	header := whole[0].Headers()
	header.Del(wire.HeaderPart)
	return handle(Result{Record: record, Header: header})
}

func name(msg jetstream.Msg) string {
	meta, err := msg.Metadata()
	if err != nil {
		return fmt.Sprintf("a message on %q", msg.Subject())
	}
	return fmt.Sprintf("message %d of stream %s", meta.Sequence.Stream, meta.Stream)
}

// toRecord gives the Arrow library only what Volley's own parser has checked.
func toRecord(whole []jetstream.Msg) (arrow.Record, error) {
	joined, err := parts.Join(whole)
	if err != nil {
		return nil, err
	}
	reader, err := arrowipc.NewReader(bytes.NewReader(ipc.Encode(&joined.Table)))
	if err != nil {
		return nil, err
	}
	defer reader.Release()

	// pieces has, for each column, its array in each batch.
	pieces := make([][]arrow.Array, reader.Schema().NumFields())
	for reader.Next() {
		record := reader.Record()
		record.Retain()
		defer record.Release()
		for c, column := range record.Columns() {
			pieces[c] = append(pieces[c], column)
		}
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}

	columns := make([]arrow.Array, len(pieces))
	for c, field := range reader.Schema().Fields() {
		columns[c], err = concatenate(field.Type, pieces[c])
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		defer columns[c].Release()
	}
	return array.NewRecord(reader.Schema(), columns, int64(joined.Rows())), nil
}

func concatenate(dataType arrow.DataType, pieces []arrow.Array) (arrow.Array, error) {
	switch len(pieces) {
	case 0:
		return array.MakeArrayOfNull(memory.DefaultAllocator, dataType, 0), nil
	case 1:
		pieces[0].Retain()
		return pieces[0], nil
	}
	return array.Concatenate(pieces, memory.DefaultAllocator)
}

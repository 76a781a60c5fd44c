// Package letters reads dead letters back, with their parts joined.
package letters

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Letter is what failed of one input message.
type Letter struct {
	// Sequences are those of its parts in the dead-letter stream.
	Sequences []uint64
	Time      time.Time
	Header    nats.Header
	// Payloads can each be sent as input. There are none if a part of the bytes is missing.
	Payloads [][]byte
	// rows has, for each payload, which of the letter's rows it holds. It is zero for all.
	rows []table.Range
}

// Source is the input message, as STREAM:SEQUENCE.
func (l *Letter) Source() string { return l.Header.Get(wire.HeaderSource) }

// Reason is why the message, or its first failed row, failed.
func (l *Letter) Reason() string { return l.Header.Get(wire.HeaderError) }

// gathering is a letter whose parts are still coming.
type gathering struct {
	Letter
	// pieces holds the parts that were cut by bytes, by their offset.
	pieces map[int][]byte
}

// add reports whether the letter is whole.
func (g *gathering) add(msg jetstream.Msg) bool {
	var from, to, total int
	if _, err := fmt.Sscanf(msg.Headers().Get(wire.HeaderBytes), "%d-%d/%d", &from, &to, &total); err != nil {
		g.Payloads = append(g.Payloads, msg.Data())
		g.rows = append(g.rows, rowsOfPart(msg.Headers()))
		_, parts := wire.ParsePart(msg.Headers().Get(wire.HeaderPart))
		return len(g.Payloads) == parts
	}
	g.pieces[from] = msg.Data()
	var joined []byte
	for _, offset := range slices.Sorted(maps.Keys(g.pieces)) {
		// Pieces overlap if a redelivery cut the message in other places.
		if piece := g.pieces[offset]; 0 <= offset && offset <= len(joined) && offset+len(piece) > len(joined) {
			joined = append(joined[:offset], piece...)
		}
	}
	if len(joined) == total {
		g.Payloads = [][]byte{joined}
		g.rows = []table.Range{{}}
	}
	return len(joined) == total
}

// rowsOfPart reads the end of its id.
func rowsOfPart(header nats.Header) (rows table.Range) {
	if id := header.Get(jetstream.MsgIDHeader); header.Get(wire.HeaderPart) != "" {
		_, _ = fmt.Sscanf(id[strings.LastIndex(id, ":")+1:], "%d-%d", &rows.From, &rows.To)
	}
	return rows
}

// IsLoss holds for a letter that only tells of input that is gone.
func (l *Letter) IsLoss() bool { return l.Header.Get(wire.HeaderFailed) == wire.FailedLost }

// Read visits the letters that are stored now, oldest first.
func Read(
	ctx context.Context,
	js jetstream.JetStream,
	stream jetstream.Stream,
	subject string,
	from streams.From,
	visit func(*Letter) error,
) error {
	open := map[string]*gathering{}
	err := streams.Read(ctx, js, stream, subject, from, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		header := msg.Headers()
		name := fmt.Sprintf("dead letter %d", meta.Sequence.Stream)
		if err := stored.CheckFormat(name, header.Get(wire.HeaderFormat)); err != nil {
			return err
		}
		id := header.Get(jetstream.MsgIDHeader)
		if header.Get(wire.HeaderPart) != "" {
			id = id[:max(0, strings.LastIndex(id, ":"))]
		}
		if open[id] == nil {
			open[id] = &gathering{Letter{Time: meta.Timestamp, Header: header}, map[int][]byte{}}
		}
		g := open[id]
		g.Sequences = append(g.Sequences, meta.Sequence.Stream)
		if !g.add(msg) {
			return nil
		}
		delete(open, id)
		return visit(&g.Letter)
	})
	for _, g := range slices.SortedFunc(maps.Values(open), func(a, b *gathering) int {
		return a.Time.Compare(b.Time)
	}) {
		if err == nil {
			err = visit(&g.Letter)
		}
	}
	return err
}

package publish

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// partHeaders is the room for what a part adds to the headers.
const partHeaders = 160

// Part is a piece of a message's data.
type Part struct {
	Data []byte
	// Covers tells the part from any that holds something else.
	Covers string
	// Bytes is the Volley-Bytes header of a part that was cut by bytes.
	Bytes string
}

// Fits reports whether the message is within a stream's limit.
func Fits(msg *nats.Msg, limit int) bool {
	return len(msg.Data)+wire.MaxHeaderBytes <= limit || len(msg.Data)+headerSize(msg) <= limit
}

func headerSize(msg *nats.Msg) int { return (&nats.Msg{Header: msg.Header}).Size() }

// Room is the most data that a part of the message can hold.
func Room(msg *nats.Msg, limit int) int { return limit - headerSize(msg) - partHeaders }

// Messages wraps each part in the headers of the whole.
func Messages(whole *nats.Msg, parts []Part) []*nats.Msg {
	messages := make([]*nats.Msg, len(parts))
	for i, part := range parts {
		header := maps.Clone(whole.Header)
		header.Set(jetstream.MsgIDHeader, header.Get(jetstream.MsgIDHeader)+":"+part.Covers)
		header.Set(wire.HeaderPart, fmt.Sprintf("%d/%d", i+1, len(parts)))
		if part.Bytes != "" {
			header.Set(wire.HeaderBytes, part.Bytes)
		}
		messages[i] = &nats.Msg{Subject: whole.Subject, Header: header, Data: part.Data}
	}
	return messages
}

// Split makes any message fit: by rows if it can, so that each part can be read
// alone, and else by bytes.
func Split(msg *nats.Msg, limit int, byRows bool) ([]*nats.Msg, error) {
	if Fits(msg, limit) {
		return []*nats.Msg{msg}, nil
	}
	room := Room(msg, limit)
	if room <= 0 {
		return nil, fmt.Errorf("the stream of %q takes messages of %d bytes, "+
			"which leaves no room beside the headers; raise its max_msg_size", msg.Subject, limit)
	}
	if byRows {
		if parts, err := splitRows(msg.Data, room); err == nil {
			return Messages(msg, parts), nil
		}
	}
	var parts []Part
	from := 0
	for data := range slices.Chunk(msg.Data, room) {
		span := fmt.Sprintf("%d-%d/%d", from, from+len(data), len(msg.Data))
		parts = append(parts, Part{Data: data, Covers: "b" + span, Bytes: span})
		from = from + len(data)
	}
	return Messages(msg, parts), nil
}

func splitRows(data []byte, room int) (parts []Part, err error) {
	err = message.Split(data, room, func(rows table.Range, data []byte) {
		parts = append(parts, Part{Data: data, Covers: fmt.Sprintf("%d-%d", rows.From, rows.To)})
	})
	return parts, err
}

// WhyTooLarge is the error of a row whose result does not fit in a part.
func WhyTooLarge(room int) string {
	return fmt.Sprintf("the row's result does not fit in a message of %d bytes; "+
		"keep fewer columns, or raise the server's max_payload", room)
}

package tostream

import (
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// encoded is a result in the format that it is published in.
type encoded struct {
	data []byte
	// split cuts it into parts, with a failed row in the place of each that fits in none.
	split func(room int, parts *splitting) error
}

// splitting is the parts of a result that is too large.
type splitting struct {
	result  *result.Table
	reason  string
	parts   []publish.Part
	refused sinks.Refused
}

func (s *splitting) add(rows table.Range, data []byte) {
	s.parts = append(s.parts, publish.Part{Data: data, Covers: s.result.NameRows(rows)})
}

func (s *splitting) refuse(index int) {
	if row := s.result.Row(index); !row.Failed() {
		s.refused = append(s.refused, sinks.Refusal{Row: row.Input, Reason: s.reason})
	}
}

// publish gives the result to the output subject, and answers once.
func (w *writing) publish(header nats.Header) {
	o := w.output
	scored := &w.work.Result
	e, err := encode(w.work, o.formatOf(w.work))
	if err != nil {
		w.answer(tosinks.RefuseAll(scored, "the result cannot be published: "+err.Error()))
		return
	}
	whole := &nats.Msg{Subject: o.subject, Header: o.relabel(w.work, header, e.data), Data: e.data}
	limit := o.published.Limit()
	if placed := withFirst(w.work, whole); publish.Fits(placed, limit) {
		o.published.Publish(w.ctx, placed, w.answer)
		return
	}
	room := publish.Room(whole, limit)
	s := &splitting{result: scored, reason: publish.WhyTooLarge(room)}
	if err := e.split(room, s); err != nil {
		w.answer(tosinks.RefuseAll(scored, fmt.Sprintf(
			"the result cannot be published to %q: %v; keep fewer columns, or raise the server's max_payload",
			o.subject, err)))
		return
	}
	o.published.PublishAll(w.ctx, publish.Messages(whole, s.parts), func(err error) {
		if err == nil && len(s.refused) > 0 {
			err = s.refused
		}
		w.answer(err)
	})
}

// withFirst has the result of a replay keep its place in a pipeline that reads it.
func withFirst(w *engine.Work, result *nats.Msg) *nats.Msg {
	first := jet.DeliveryOf(w).First
	if first.Sequence == 0 || w.Result.IsDecoupled() {
		return result
	}
	if w.SkippedRows() > 0 {
		first.Rows = nil
		for _, number := range placeOf(w).Rows {
			first.Rows = table.AppendRow(first.Rows, number)
		}
	}
	header := maps.Clone(result.Header)
	header.Set(wire.HeaderFirst, first.String())
	return &nats.Msg{Subject: result.Subject, Header: header, Data: result.Data}
}

func encode(w *engine.Work, format message.Format) (encoded, error) {
	if format == message.JSON {
		return encodeJSON(w)
	}
	return encodeArrow(w)
}

// Encode gives the result of a work of a stream, whole.
func Encode(w *engine.Work, format message.Format) ([]byte, error) {
	e, err := encode(w, format)
	return e.data, err
}

func encodeArrow(w *engine.Work) (encoded, error) {
	t, err := w.Result.InColumns()
	if err != nil {
		return encoded{}, err
	}
	split := func(room int, s *splitting) error {
		add := func(rows table.Range, data []byte) error {
			s.add(rows, data)
			return nil
		}
		return ipc.Split(&t.Table, ipc.Limits{Rows: wire.MaxRows, Bytes: room}, add, func(index int) ([]byte, error) {
			s.refuse(index)
			return t.StandIn(index, s.reason, room)
		})
	}
	return encoded{ipc.Encode(&t.Table), split}, nil
}

// encodeJSON gives the rows the form of their input.
func encodeJSON(w *engine.Work) (_ encoded, err error) {
	t := &w.Result
	form := jsonl.Lines
	if jet.DeliveryOf(w).Format == message.JSON {
		form, _, err = jsonl.Split(w.Payload, wire.MaxRows)
	} else {
		err = message.CheckText(&t.Table)
	}
	if err != nil {
		return encoded{}, err
	}
	if t.IsDecoupled() && form == jsonl.Object {
		// A reader must not need to know how many answers a row has.
		form = jsonl.Array
	}
	text := make([]byte, 0, 64*w.Rows())
	var items [][]byte
	for row := range t.All() {
		start := len(text)
		text = table.AppendJSONObject(text, row.Columns, row.At)
		items = append(items, text[start:])
	}
	split := func(room int, s *splitting) error {
		for index, item := range items {
			if len(item)+len("[]") <= room {
				continue
			}
			s.refuse(index)
			items[index] = t.StandInJSON(index, s.reason, room-len("[]"))
			if items[index] == nil {
				return errors.New(s.reason)
			}
		}
		form.Group(items, wire.MaxRows, room, s.add)
		return nil
	}
	return encoded{form.Join(items), split}, nil
}

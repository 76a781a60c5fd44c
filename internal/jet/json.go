package jet

import (
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// jsonResult is the rows of a result, in the form of its input.
type jsonResult struct {
	form  jsonl.Form
	items [][]byte
}

func encodeJSON(w *engine.Work) (r jsonResult, err error) {
	var inputs [][]byte
	if deliveryOf(w).format == message.JSON {
		r.form, inputs, err = jsonl.Split(w.Payload, wire.MaxRows)
	} else {
		err = message.CheckText(&w.Result.Table)
	}
	if err != nil {
		return r, err
	}
	if w.Result.IsDecoupled() && r.form == jsonl.Object {
		// A reader must not need to know how many answers a row has.
		r.form = jsonl.Array
	}
	text := make([]byte, 0, 64*w.Rows())
	if w.Result.Rows() == 1 && len(inputs) == 1 {
		// This spares most messages two allocations.
		inputs[0] = w.Result.AppendJSON(text, w.Result.Row(0), inputs[0])
		return jsonResult{r.form, inputs}, nil
	}
	return jsonResult{r.form, encodeRows(text, &w.Result, inputs)}, nil
}

// encodeRows takes no inputs for those of Arrow.
func encodeRows(text []byte, t *result.Table, inputs [][]byte) (items [][]byte) {
	for row := range t.All() {
		var input []byte
		if inputs != nil {
			input = inputs[row.Input]
		}
		start := len(text)
		text = t.AppendJSON(text, row, input)
		items = append(items, text[start:])
	}
	return items
}

// publishJSON gives the result to the output subject, in parts if it is too large.
func (w *writing) publishJSON(header nats.Header) {
	encoded, err := encodeJSON(w.work)
	if err != nil {
		w.answer(w.refuseAll(err))
		return
	}
	data := encoded.form.Join(encoded.items)
	whole := &nats.Msg{Header: w.output.relabel(w.work, header, data), Data: data}
	if publish.Fits(whole, w.output.maxMessage) {
		w.output.published.Write(w.ctx, sinks.Result{Header: whole.Header, Data: data}, w.answer)
		return
	}
	parts, refused, err := w.split(encoded, publish.Room(whole, w.output.maxMessage))
	if err != nil {
		w.answer(w.refuseAll(err))
		return
	}
	w.unanswered.Add(int32(len(parts)))
	for _, part := range publish.Messages(whole, parts) {
		w.output.published.Write(w.ctx, sinks.Result{Header: part.Header, Data: part.Data}, w.answer)
	}
	w.answer(refused)
}

// split puts a failed row in the place of one that fits in no message.
func (w *writing) split(encoded jsonResult, room int) (parts []publish.Part, refused sinks.Refused, err error) {
	scored := &w.work.Result
	reason := publish.WhyTooLarge(room)
	for index, item := range encoded.items {
		if len(item)+len("[]") <= room {
			continue
		}
		encoded.items[index] = scored.StandInJSON(index, reason, room-len("[]"))
		if encoded.items[index] == nil {
			return nil, nil, errors.New(reason)
		}
		if row := scored.Row(index); !row.Failed() {
			refused = append(refused, sinks.Refusal{Row: row.Input, Reason: reason})
		}
	}
	encoded.form.Group(encoded.items, wire.MaxRows, room, func(rows table.Range, data []byte) {
		parts = append(parts, publish.Part{Data: data, Covers: scored.NameRows(rows)})
	})
	return parts, refused, nil
}

func (w *writing) refuseAll(cause error) (refused sinks.Refused) {
	reason := "the result cannot be published: " + cause.Error()
	for row := range w.work.Result.All() {
		if !row.Failed() {
			refused = append(refused, sinks.Refusal{Row: row.Input, Reason: reason})
		}
	}
	return refused
}

// Package parts joins a result that was published in several messages.
package parts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
)

// Set gathers the parts of one result. The zero value is empty.
//
// A result that was delivered again may have been cut elsewhere, and the stream
// has then dropped those of its parts that it already had. So parts are joined by
// the rows that they cover, and not by their numbers.
type Set struct{ parts []part }

type part struct {
	jetstream.Msg
	rows   table.Range
	isLast bool
}

// Add returns the messages that make up the whole result, in order, once there are enough.
func (s *Set) Add(msg jetstream.Msg) []jetstream.Msg {
	number, count := wire.ParsePart(msg.Headers().Get(wire.HeaderPart))
	if count == 1 {
		return []jetstream.Msg{msg}
	}
	added := part{Msg: msg, rows: rowsOf(msg), isLast: number == count}
	s.parts = slices.DeleteFunc(s.parts, func(p part) bool { return p.rows == added.rows })
	s.parts = append(s.parts, added)
	slices.SortStableFunc(s.parts, func(a, b part) int { return cmp.Compare(a.rows.From, b.rows.From) })

	// chains has, for each row that can be reached from row 0, the parts before it.
	chains := map[int][]jetstream.Msg{0: {}}
	for _, p := range s.parts {
		before, isReached := chains[p.rows.From]
		if !isReached || p.rows.To <= p.rows.From {
			continue
		}
		chains[p.rows.To] = append(slices.Clip(before), p.Msg)
		if p.isLast {
			return chains[p.rows.To]
		}
	}
	return nil
}

// rowsOf reads the end of a part's id: FROM-TO, after a colon or, for a decoupled
// model, an @. It gives no rows for any other id.
func rowsOf(msg jetstream.Msg) (rows table.Range) {
	id := msg.Headers().Get(jetstream.MsgIDHeader)
	if _, err := fmt.Sscanf(id[strings.LastIndexAny(id, ":@")+1:], "%d-%d", &rows.From, &rows.To); err != nil {
		return table.Range{}
	}
	return rows
}

// Join reads the parts as one table, with a batch or more for each.
func Join(whole []jetstream.Msg) (*result.Table, error) {
	if jsonl.Starts(whole[0].Data()) {
		return joinJSON(whole)
	}
	var joined *result.Table
	for _, msg := range whole {
		parsed, err := result.Parse(msg.Data(), 0)
		if err != nil {
			return nil, err
		}
		if joined == nil {
			joined = parsed
			continue
		}
		for _, batch := range parsed.Batches {
			conformed, err := table.Conform(parsed.Schema.Fields, batch, joined.Schema.Fields)
			if err != nil {
				return nil, fmt.Errorf("its parts do not fit together: %w", err)
			}
			joined.Batches = append(joined.Batches, conformed)
		}
	}
	return joined, nil
}

// joinJSON gives the columns the types of their values.
func joinJSON(whole []jetstream.Msg) (*result.Table, error) {
	var all [][]byte
	for _, msg := range whole {
		_, items, err := jsonl.Split(msg.Data(), wire.MaxRows)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	if len(all) > 0 && !gjson.GetBytes(all[0], wire.ErrorColumn).Exists() {
		return nil, errors.New("it is not a result: its rows have no " + wire.ErrorColumn)
	}
	t, err := jsonl.Table(all)
	if err != nil {
		return nil, err
	}
	return &result.Table{Table: *t}, nil
}

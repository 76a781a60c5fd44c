package sendfiles

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// sendObjects publishes rows as JSON Lines.
func (r *fileRun) sendObjects(ctx context.Context, items [][]byte) error {
	maxBytes := r.sender.MaxBytes()
	if at := slices.IndexFunc(items, func(item []byte) bool { return len(item) >= maxBytes }); at >= 0 {
		return &ipc.RowTooLargeError{Row: at, Limit: maxBytes}
	}
	jsonl.Lines.Group(items, r.MaxRows, maxBytes, func(rows table.Range, data []byte) {
		if !jsonl.Starts(data) || data[0] == '[' {
			// The first byte would mislead, so each row has to stand for itself.
			r.publishEach(ctx, items[rows.From:rows.To])
			return
		}
		r.publish(ctx, rows.To-rows.From, data)
	})
	return ctx.Err()
}

func (r *fileRun) publishEach(ctx context.Context, items [][]byte) {
	for i := range items {
		r.publish(ctx, 1, jsonl.Lines.Join(items[i:i+1]))
	}
}

// sendText publishes the rows of a JSON file or pipe: as they are written, or as Arrow.
func (r *fileRun) sendText(ctx context.Context, text *jsonl.Text) error {
	err := text.Groups(func(items [][]byte, _ bool) error {
		if r.rowsBefore == 0 && len(items) > 0 && !slices.ContainsFunc(items, jsonl.IsObject) {
			return jsonl.ErrNoRows
		}
		if r.Format == message.JSON {
			return r.counted(len(items), r.sendObjects(ctx, items))
		}
		return r.sendAlike(ctx, items)
	})
	if err != nil || r.rowsBefore > 0 {
		return err
	}
	return jsonl.ErrNoRows
}

// sendAlike gives rows of other keys another message, so that none gets a column from its neighbours.
func (r *fileRun) sendAlike(ctx context.Context, items [][]byte) error {
	for len(items) > 0 {
		count := jsonl.CountAlike(items[:min(len(items), r.chunkRows())])
		t, err := jsonl.Table(items[:count])
		if err == nil {
			err = r.sendTable(ctx, t)
		}
		if err != nil {
			return err
		}
		items = items[count:]
	}
	return nil
}

// objectsOf writes a text file's cells as the values that they stand for, and leaves out an _error that is null.
func objectsOf(t *table.Table) (items [][]byte, err error) {
	if err := cmp.Or(message.CheckBytes(t.Schema.Fields), message.CheckText(t)); err != nil {
		return nil, err
	}
	for _, batch := range t.Batches {
		columns := slices.Clone(batch.Columns)
		for c := range columns {
			if cells.Untyped(columns[c].Field) {
				columns[c] = valuesOf(&columns[c])
			}
		}
		isFaults := func(a table.Array) bool { return a.Field.Name == wire.ErrorColumn && a.Nulls == a.Len }
		columns = slices.DeleteFunc(columns, isFaults)
		for row := range batch.Rows {
			items = append(items, table.AppendJSONObject(nil, columns, row))
		}
	}
	return items, nil
}

func valuesOf(column *table.Array) (values table.Array) {
	field := table.NewField(column.Field.Name, table.Utf8)
	field.Traits = table.RawJSON
	values.Reset(field)
	var votes cells.Votes
	votes.Count(column)
	kind := votes.Winner()
	if kind == schema.Integer {
		kind = schema.Number
	}
	decimal := cells.SpellingOf(column.Field).Decimal
	for row := range column.Len {
		cell := column.Bytes(row)
		if !column.Marked(row) || cells.IsMissing(cell) || kind == schema.Number && cells.IsMissingNumber(cell) {
			values.AppendNulls(1)
		} else {
			values.AppendBytes(valueOf(cell, kind, decimal))
		}
	}
	return values
}

// valueOf leaves in quotes what JSON cannot spell, such as 007, and a number that could be read two ways.
func valueOf(cell []byte, kind schema.Type, decimal string) []byte {
	switch {
	case kind == schema.Text || cells.Guess(cell) != kind && kind != schema.Number:
	case kind == schema.Boolean:
		return bytes.ToLower(bytes.TrimSpace(cell))
	case kind == schema.JSON:
		return laxjson.AppendStrict(nil, cell)
	default:
		plain, err := cells.Number(cell, decimal)
		isNumber := err == nil && cells.Guess(plain).Widen(schema.Number) == schema.Number
		if isNumber && json.Valid(plain) {
			return plain
		}
		if isNumber {
			cell = plain
		}
	}
	return table.AppendJSONString(nil, cell)
}

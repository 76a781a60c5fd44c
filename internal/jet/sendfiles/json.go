package sendfiles

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// learnBytes is how much of a pipe shows its keys and types, unless it pauses sooner.
const learnBytes = 16 << 20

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

// sendText publishes the rows of a JSON file: as they are written, or as Arrow.
func (r *fileRun) sendText(ctx context.Context, text *jsonl.Text) error {
	var growing jsonl.Growing
	var waiting [][]byte
	bytesSoFar := 0
	// A key that first comes after a pause is missing from the messages before it.
	hasEverPaused := false
	sendWaiting := func() error {
		err := growing.Learn(waiting)
		for items := range slices.Chunk(waiting, r.chunkRows()) {
			var t *table.Table
			if err == nil {
				t, err = growing.Read(items, hasEverPaused)
			}
			if err == nil {
				err = r.sendTable(ctx, t)
			}
		}
		waiting = nil
		return err
	}
	err := text.Groups(func(items [][]byte, hasPaused bool) error {
		isFirst := r.rowsBefore+len(waiting) == 0 && len(items) > 0
		if isFirst && !slices.ContainsFunc(items, jsonl.IsObject) {
			return jsonl.ErrNoRows
		}
		if r.Format == message.JSON {
			return r.counted(len(items), r.sendObjects(ctx, items))
		}
		waiting = append(waiting, items...)
		for _, item := range items {
			bytesSoFar += len(item)
		}
		hasEverPaused = hasEverPaused || hasPaused && bytesSoFar < learnBytes
		if bytesSoFar < learnBytes && !hasPaused {
			return nil
		}
		return sendWaiting()
	})
	if err != nil {
		return err
	}
	if err := sendWaiting(); err != nil || r.rowsBefore > 0 {
		return err
	}
	return jsonl.ErrNoRows
}

// objectsOf writes a text file's cells as the values that they stand for, and leaves out an _error that is null.
func objectsOf(t *table.Table) (items [][]byte, err error) {
	if err := message.CheckText(t); err != nil {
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
	kind := cells.GuessColumn(func(yield func([]byte) bool) {
		for row := range column.Len {
			if column.Marked(row) && !yield(column.Bytes(row)) {
				return
			}
		}
	})
	decimal := cells.SpellingOf(column.Field).Decimal
	for row := range column.Len {
		cell := column.Bytes(row)
		if !column.Marked(row) || cells.IsMissing(cell) || kind == model.Float64 && cells.IsMissingNumber(cell) {
			values.AppendNulls(1)
		} else {
			values.AppendBytes(valueOf(cell, kind, decimal))
		}
	}
	return values
}

// valueOf leaves in quotes what JSON cannot spell, such as 007, and a number that could be read two ways.
func valueOf(cell []byte, kind model.DataType, decimal string) []byte {
	switch {
	case kind == model.Text || cells.Guess(cell) != kind && kind != model.Float64:
	case kind == model.Bool:
		return bytes.ToLower(bytes.TrimSpace(cell))
	case kind == model.JSON:
		return laxjson.AppendStrict(nil, cell)
	default:
		plain, err := cells.Number(cell, decimal)
		if err == nil && json.Valid(plain) && cells.Guess(plain) == model.Float64 {
			return plain
		}
		if err == nil && cells.Guess(plain) == model.Float64 {
			cell = plain
		}
	}
	return table.AppendJSONString(nil, cell)
}

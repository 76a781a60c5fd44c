package message

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxTextBytes bounds a table as JSON: a few bytes of Arrow can stand for much text.
const maxTextBytes = 2 * wire.MaxDecodedBytes

// CopyRows writes some rows of a message that was read before as a message of the same form.
func CopyRows(payload []byte, ranges []table.Range) ([]byte, error) {
	if bytes.HasPrefix(payload, arrowMarker) {
		return ipc.CopyRows(payload, ranges)
	}
	form, items, err := jsonl.Split(payload, wire.MaxRows)
	var chosen [][]byte
	for _, r := range ranges {
		chosen = append(chosen, items[min(r.From, len(items)):min(r.To, len(items))]...)
	}
	return form.Join(chosen), err
}

// Split cuts a message that was read before into messages of whole rows.
func Split(payload []byte, maxBytes int, yield func(rows table.Range, data []byte)) error {
	if bytes.HasPrefix(payload, arrowMarker) {
		t, err := ipc.ParseOwn(payload)
		if err != nil {
			return err
		}
		return ipc.Split(t, ipc.Limits{Rows: wire.MaxRows, Bytes: maxBytes}, func(rows table.Range, data []byte) error {
			yield(rows, data)
			return nil
		}, nil)
	}
	form, items, err := jsonl.Split(payload, wire.MaxRows)
	if err != nil {
		return err
	}
	// A part that is unreadable alone would lose its place among the rows.
	isUnfit := func(item []byte) bool { return len(item)+len("[]") > maxBytes || !jsonl.IsObject(item) }
	if at := slices.IndexFunc(items, isUnfit); at >= 0 {
		return &ipc.RowTooLargeError{Row: at, Limit: maxBytes}
	}
	form.Group(items, wire.MaxRows, maxBytes, yield)
	return nil
}

// Convert writes a message that was read before in the other format. It fails if that would lose or change a row.
func Convert(payload []byte, to Format) ([]byte, error) {
	if to == JSON {
		t, err := ipc.ParseOwn(payload)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(CheckBytes(t.Schema.Fields), CheckText(t)); err != nil {
			return nil, err
		}
		return jsonl.Lines.Join(firstObjects(t, t.Rows())), nil
	}
	_, items, err := jsonl.Split(payload, wire.MaxRows)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || jsonl.CountAlike(items) < len(items) {
		return nil, errors.New("its rows differ in their keys")
	}
	t, err := jsonl.Table(items)
	if err != nil {
		return nil, err
	}
	if faults := t.Batches[0].Columns[len(t.Schema.Fields)-1]; faults.Nulls < faults.Len {
		return nil, errors.New("a row is no sound JSON object")
	}
	return ipc.Encode(t), nil
}

// CheckBytes refuses input that JSON could hold only as text, which a model would be given in its place.
func CheckBytes(fields []*table.Field) error {
	var holdsBytes func(f *table.Field) bool
	holdsBytes = func(f *table.Field) bool {
		isUUID := f.Meta("ARROW:extension:name") == "arrow.uuid"
		return f.Decoded().IsBinary() && !isUUID || slices.ContainsFunc(f.Decoded().Children, holdsBytes)
	}
	if at := slices.IndexFunc(fields, holdsBytes); at >= 0 {
		return fmt.Errorf("column %s holds bytes, which JSON cannot; send it as Arrow", errtext.Quote(fields[at].Name))
	}
	return nil
}

// CheckText refuses a table that would be too much as JSON.
func CheckText(t *table.Table) error {
	left := maxTextBytes
	for _, batch := range t.Batches {
		for c := range batch.Columns {
			column := &batch.Columns[c]
			left -= batch.Rows * len(column.Field.Name)
			for row := 0; row < batch.Rows && left >= 0; row++ {
				left -= column.Cost(row, left)
			}
		}
	}
	if left < 0 {
		return fmt.Errorf("as JSON it would take more than %d MiB; send fewer rows in each message", maxTextBytes>>20)
	}
	return nil
}

func firstObjects(t *table.Table, maxRows int) (items [][]byte) {
	for _, batch := range t.Batches {
		for row := range min(batch.Rows, maxRows-len(items)) {
			items = append(items, table.AppendJSONObject(nil, batch.Columns, row))
		}
	}
	return items
}

// Show gives the first rows of any message as JSON that is safe to print, and counts all. A row
// of JSON that is no object is given as a string.
func (p *Parser) Show(payload []byte, maxRows int) (shown [][]byte, rows int, err error) {
	t, err := p.Parse(payload)
	if err != nil {
		return nil, 0, err
	}
	if !jsonl.Starts(payload) {
		return firstObjects(t, maxRows), t.Rows(), nil
	}
	_, items, err := jsonl.Split(payload, wire.MaxRows)
	for _, item := range items[:min(len(items), maxRows)] {
		if jsonl.IsObject(item) {
			shown = append(shown, laxjson.AppendStrict(nil, item))
		} else {
			shown = append(shown, table.AppendJSONString(nil, item))
		}
	}
	return shown, len(items), err
}

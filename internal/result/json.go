package result

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/table"
)

// AppendJSON appends a row as an object. If its input was JSON, that is the text in input,
// and its kept values are copied from there.
func (t *Table) AppendJSON(dst []byte, row Row, input []byte) []byte {
	var texts []string
	if input != nil && t.mayDiffer(input) {
		texts = t.keptTexts(row, input)
	}
	dst = append(dst, '{')
	for c := range row.Columns {
		if c > 0 {
			dst = append(dst, ',')
		}
		dst = table.AppendJSONString(dst, []byte(t.Schema.Fields[c].Name))
		dst = append(dst, ':')
		if c < len(texts) && texts[c] != "" {
			dst = append(dst, texts[c]...)
		} else {
			dst = table.AppendJSON(dst, &row.Columns[c], row.At)
		}
	}
	return append(dst, '}')
}

// mayDiffer is false if every kept value would be written just as it came.
func (t *Table) mayDiffer(input []byte) bool {
	return slices.ContainsFunc(t.Schema.Fields[:t.Kept], func(f *table.Field) bool {
		switch {
		case f.Kind == table.Int, f.Kind == table.Bool, f.Kind == table.Null:
			return false
		case f.Kind == table.Utf8 && !f.Is(table.RawJSON):
			return bytes.IndexByte(input, '\\') >= 0
		}
		return true
	})
}

// keptTexts has "" for a column that the input lacks.
func (t *Table) keptTexts(row Row, input []byte) []string {
	if row.Failed() && !jsonl.IsObject(input) {
		return nil
	}
	kept := t.Schema.Fields[:t.Kept]
	texts := make([]string, len(kept))
	left, next := len(kept), 0
	laxjson.ParseValid(input).ForEach(func(key, value gjson.Result) bool {
		// Most keys come in the order of the columns.
		at := next
		if at >= len(kept) || kept[at].Name != key.Str {
			at = slices.IndexFunc(kept, func(f *table.Field) bool { return f.Name == key.Str })
		}
		if at >= 0 && texts[at] == "" {
			texts[at] = laxjson.Raw(value)
			left--
			next = at + 1
		}
		return left > 0
	})
	return texts
}

// StandInJSON is StandIn for JSON. It is nil if not even the reason fits.
func (t *Table) StandInJSON(index int, reason string, room int) []byte {
	row := t.Row(index)
	one, err := t.failedCopy(index, reason)
	if err != nil {
		return nil
	}
	row.Columns = one.Batches[0].Columns
	row.At = 0
	return shrinkToFit(row.Columns[:t.Kept], room, func() []byte { return t.AppendJSON(nil, row, nil) })
}

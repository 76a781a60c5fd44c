package parquet

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// maxColumns keeps events that each bring keys of their own from widening a file without end.
const maxColumns = 1000

// widen gives columns that hold the values of both. Those of the first that need no change stay as they are.
func widen(fields, more []*table.Field) ([]*table.Field, error) {
	wider := fields
	var changed []*table.Field
	for i, at := range table.Places(more, fields) {
		if at >= 0 && fields[at].Holds(more[i]) {
			continue
		}
		f := new(*table.Plain(more[i], false))
		f.Nullable = true
		if at >= 0 {
			f = widerField(fields[at], f)
		}
		if f == nil {
			return nil, fmt.Errorf("column %q is both %s and %s", more[i].Name, fields[at].Type(), more[i].Type())
		}
		if at >= 0 && f.Type() == fields[at].Type() {
			continue
		}
		if changed == nil {
			wider = slices.Clone(fields)
		}
		changed = append(changed, f)
		if at >= 0 {
			wider[at] = f
		} else {
			wider = append(wider, f)
		}
	}
	if changed == nil {
		return fields, nil
	}
	if len(wider) > max(maxColumns, len(more)) {
		return nil, fmt.Errorf("there would be more than %d columns", maxColumns)
	}
	// Parquet lacks some types.
	_, err := newWriter(io.Discard, changed)
	return wider, err
}

// widerField makes text of a JSON key that has had values of several types, as within one message.
func widerField(a, b *table.Field) *table.Field {
	wider := schema.Wider(a, b)
	if !a.Is(table.FromJSON) && !b.Is(table.FromJSON) {
		return wider
	}
	wider = cmp.Or(wider, table.NewField(a.Name, table.Utf8))
	wider.Traits |= table.FromJSON
	return wider
}

// conform fails if a value would change.
func conform(from []*table.Field, batches []table.Batch, to []*table.Field) (conformed []table.Batch, err error) {
	for _, batch := range batches {
		fitted, err := table.Conform(from, batch, to)
		if err != nil {
			batch = withTexts(from, batch, to)
			fitted, err = schema.Conform(withTypesOf(from, batch), batch, to)
		}
		if err != nil {
			return nil, err
		}
		conformed = append(conformed, fitted)
	}
	return conformed, nil
}

// withTexts spells out the values of the columns that have become text.
func withTexts(from []*table.Field, batch table.Batch, to []*table.Field) table.Batch {
	batch.Columns = slices.Clone(batch.Columns)
	for c, at := range table.Places(from, to) {
		if at < 0 || !to[at].IsText() || from[c].Decoded().IsText() {
			continue
		}
		var texts table.Array
		texts.Reset(table.NewField(from[c].Name, table.Utf8))
		for row := range batch.Rows {
			if a, i := batch.Columns[c].At(row); a == nil {
				texts.AppendNulls(1)
			} else {
				texts.AppendBytes(table.AppendText(nil, a, i))
			}
		}
		batch.Columns[c] = texts
	}
	return batch
}

func withTypesOf(fields []*table.Field, batch table.Batch) []*table.Field {
	typed := table.FieldsOf(batch.Columns)
	for c, f := range fields {
		typed[c] = new(*typed[c])
		typed[c].Name = f.Name
	}
	return typed
}

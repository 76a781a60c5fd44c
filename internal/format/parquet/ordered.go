package parquet

import (
	"bytes"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// Readers take the order of categories from each row group's dictionary. So an
// ordered categorical is written with its own, where other texts get a new one.

func isOrdered(f *table.Field) bool {
	return f.Kind == table.Dictionary && f.Ordered && f.Values.IsText()
}

// Layout is the one in which an Encoder takes a field's values.
func Layout(f *table.Field) *table.Field {
	if isOrdered(f) {
		return f
	}
	return table.Plain(f, false)
}

// withPlainValues leaves the indices as they are.
func withPlainValues(ordered *table.Field) *table.Field {
	f := *ordered
	f.Values = table.Plain(f.Values, false)
	return &f
}

// takeDictionaries gives the batch plain dictionaries, and ends the row group if it has others.
func (e *Encoder) takeDictionaries(batch *table.Batch) error {
	batch.Columns = slices.Clone(batch.Columns)
	for i, f := range e.physical.Fields {
		if f.Kind != table.Dictionary {
			continue
		}
		column := &batch.Columns[i]
		given := table.Batch{Rows: column.Dictionary.Len, Columns: []table.Array{*column.Dictionary}}
		plain, err := table.Convert(given, []*table.Field{f.Values})
		if err != nil {
			return err
		}
		column.Field = f
		column.Dictionary = &plain.Columns[0]
		if last := e.dictionaries[i]; last != nil && !holdSameTexts(last, column.Dictionary) {
			if err := e.endGroup(); err != nil {
				return err
			}
		}
		e.dictionaries[i] = column.Dictionary
	}
	return nil
}

func holdSameTexts(a, b *table.Array) bool {
	return bytes.Equal(a.Offsets, b.Offsets) && bytes.Equal(a.Values, b.Values) && bytes.Equal(a.Validity, b.Validity)
}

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

// gather makes one row group of the batches, or more if their dictionaries differ.
func (e *Encoder) gather(batches []table.Batch) (groups [][]table.Batch, err error) {
	for _, batch := range batches {
		if batch.Rows == 0 {
			continue
		}
		batch, err = e.withPlainDictionaries(batch)
		if err != nil {
			return nil, err
		}
		last := len(groups) - 1
		if last >= 0 && slices.EqualFunc(groups[last][0].Columns, batch.Columns, haveSameDictionary) {
			groups[last] = append(groups[last], batch)
		} else {
			groups = append(groups, []table.Batch{batch})
		}
	}
	return groups, nil
}

func (e *Encoder) withPlainDictionaries(batch table.Batch) (table.Batch, error) {
	batch.Columns = slices.Clone(batch.Columns)
	for i, f := range e.physical.Fields {
		if f.Kind != table.Dictionary {
			continue
		}
		column := &batch.Columns[i]
		given := table.Batch{Rows: column.Dictionary.Len, Columns: []table.Array{*column.Dictionary}}
		plain, err := table.Convert(given, []*table.Field{f.Values})
		if err != nil {
			return batch, err
		}
		column.Field = f
		column.Dictionary = &plain.Columns[0]
	}
	return batch, nil
}

func haveSameDictionary(a, b table.Array) bool {
	return a.Field.Kind != table.Dictionary || holdSameTexts(a.Dictionary, b.Dictionary)
}

func holdSameTexts(a, b *table.Array) bool {
	return bytes.Equal(a.Offsets, b.Offsets) && bytes.Equal(a.Values, b.Values) && bytes.Equal(a.Validity, b.Validity)
}

package job

import (
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// featureColumns are those that feed the model, each with its categories. It is
// empty if they are not known.
type featureColumns map[string][]string

// countNulls counts in all columns if it is not known which feed the model.
func (f featureColumns) countNulls(t *table.Table) map[string]int64 {
	counts := make(map[string]int64, len(f))
	for c, field := range t.Schema.Fields {
		categories, isFeature := f[field.Name]
		if !isFeature && len(f) > 0 || field.Name == wire.ErrorColumn {
			continue
		}
		for _, batch := range t.Batches {
			counts[field.Name] += countNulls(&batch.Columns[c], categories)
		}
	}
	return counts
}

// countNulls also counts a text cell that spells a null.
func countNulls(column *table.Array, categories []string) (count int64) {
	if column.Field.Meta(wire.CellsKey) == wire.CellsValue {
		return cells.CountMissing(column, categories)
	}
	if column.Dictionary == nil || column.Dictionary.Nulls == 0 {
		return int64(column.Nulls)
	}
	for row := range column.Len {
		if values, _ := column.At(row); values == nil {
			count++
		}
	}
	return count
}

package result

import (
	"slices"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
)

// StandInJSON is StandIn for JSON. It is nil if not even the reason fits.
func (t *Table) StandInJSON(index int, reason string, room int) []byte {
	one, err := t.failedCopy(index, reason)
	if err != nil {
		return nil
	}
	// In columns, only the largest of its keys need go.
	typed, err := (&Table{Table: *one, Kept: t.Kept}).InColumns()
	if err != nil {
		return nil
	}
	columns := typed.Batches[0].Columns
	return shrinkToFit(columns[:typed.Kept], room, func() []byte { return table.AppendJSONObject(nil, columns, 0) })
}

// InColumns gives what was kept of JSON the columns and types of its values, for any format but JSON.
// It returns the table itself if it has none.
func (t *Table) InColumns() (*Table, error) {
	isRaw := func(f *table.Field) bool { return f.Is(table.RawJSON) }
	if !slices.ContainsFunc(t.Schema.Fields[:t.Kept], isRaw) {
		return t, nil
	}
	fields := slices.Clone(t.Schema.Fields)
	for i, f := range fields {
		if len(t.Batches) != 1 {
			fields[i] = table.Plain(f, false)
		}
	}
	whole, err := table.Concat(t.Batches, fields)
	if err != nil {
		return nil, err
	}
	if len(t.Batches) == 0 {
		whole = table.EmptyBatch(fields)
	}
	var typedFields []*table.Field
	var columns []table.Array
	for i, column := range whole.Columns {
		typed := []table.Array{column}
		if i < t.Kept && isRaw(column.Field) {
			typed, _, err = jsonl.Typed(&column)
			typedFields = append(typedFields, table.FieldsOf(typed)...)
		} else {
			typedFields = append(typedFields, fields[i])
		}
		if err != nil {
			return nil, err
		}
		columns = append(columns, typed...)
	}
	typed := table.New(typedFields, t.Metadata, table.Batch{Rows: whole.Rows, Columns: columns})
	return &Table{Table: *typed, Kept: t.Kept + len(columns) - len(fields), Counts: t.Counts}, nil
}

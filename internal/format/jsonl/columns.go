package jsonl

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// JSON rows travel through Volley as their text. This file gives them columns, for whoever cannot do without.

const (
	// Columns may have so many values, or so many for each one that the rows give.
	freeValues, valuesPerGiven = 1 << 20, 16
)

// CheckDense refuses columns that would be nearly all nulls, as their size would be out of all proportion.
func CheckDense(rows int, columns []*table.Field) error {
	values, given := 0, 0
	var count func(rows int, fields []*table.Field)
	count = func(rows int, fields []*table.Field) {
		for _, f := range fields {
			values += rows
			given += f.Given
			if f.Kind == table.Struct {
				count(rows, f.Children)
			} else if f.IsList() {
				count(f.Children[0].Given, f.Children)
			}
		}
	}
	count(rows, columns)
	if values <= max(freeValues, valuesPerGiven*given) {
		return nil
	}
	return fmt.Errorf("its %d rows have so few keys in common that their columns would hold %d values, "+
		"over %d for each that is given; name the keys to keep with %s", rows, values, valuesPerGiven, setting.Keep)
}

// Typed gives a RawJSON column the type of its values. Objects become a column for each key, and
// each of their rows may have a fault.
func Typed(raw *table.Array) (columns []table.Array, faults []string, err error) {
	if raw.Field.Is(table.Objects) {
		return typedObjects(raw)
	}
	var s shape
	values := make([]Member, raw.Len)
	for row := range values {
		if raw.Marked(row) {
			values[row] = Value(raw.Bytes(row))
		}
		s.learn(&values[row], 0)
	}
	field := s.field(raw.Field.Name, false)
	if err := CheckDense(raw.Len, []*table.Field{field}); err != nil {
		return nil, nil, err
	}
	var column table.Array
	column.Reset(field)
	for row := range values {
		values[row].AppendTo(&column)
	}
	return []table.Array{column}, nil, nil
}

func typedObjects(raw *table.Array) (columns []table.Array, faults []string, err error) {
	var row Row
	keys := raw.Field.Values
	if keys == nil {
		s := newRowShape()
		for at := range raw.Len {
			row.Scan(raw.Bytes(at))
			s.learnRow(&row)
		}
		if s.kind != schema.Object {
			return nil, nil, fmt.Errorf("its rows have more than %d keys; name those to keep with %s",
				maxKeys, setting.Keep)
		}
		keys = s.field("", false)
	}
	if err := CheckDense(keys.Given, keys.Children); err != nil {
		return nil, nil, err
	}
	columns = make([]table.Array, len(keys.Children))
	index := make(map[string]int, len(columns))
	for i, f := range keys.Children {
		columns[i].Reset(f)
		index[f.Name] = i
	}
	faults = make([]string, raw.Len)
	for at := range faults {
		unreadable := row.Scan(raw.Bytes(at))
		faults[at] = cmp.Or(unreadable, appendMembers(columns, index, row.Members))
	}
	return columns, faults, nil
}

// Table gives rows of like keys their columns, and an error column that says which could not be read.
func Table(items [][]byte) (*table.Table, error) {
	var text table.Table
	AsText(&text, items)
	columns, faults, err := Typed(&text.Batches[0].Columns[0])
	if err != nil {
		return nil, err
	}
	columns = append(columns, errorColumn(faults))
	return table.New(table.FieldsOf(columns), nil, table.Batch{Rows: len(items), Columns: columns}), nil
}

func errorColumn(faults []string) (column table.Array) {
	column.Reset(table.NewField(wire.ErrorColumn, table.Utf8))
	for _, fault := range faults {
		column.AppendTextOrNull(fault)
	}
	return column
}

// CountAlike counts the first rows that can share columns and still mean what each would alone: they
// have the same keys, at every depth, and no key has text in one and a number in another.
func CountAlike(items [][]byte) int {
	var first, next Row
	first.Scan(items[0])
	first.Descend()
	isAlike := func(a, b Member) bool {
		isMixed := a.Type != b.Type && a.Type.Widen(b.Type) == schema.JSON
		return bytes.Equal(a.Key, b.Key) && a.Parent == b.Parent && !isMixed
	}
	for count, item := range items {
		next.Scan(item)
		next.Descend()
		if !slices.EqualFunc(first.Members, next.Members, isAlike) {
			return count
		}
		for i := range first.Members {
			first.Members[i].Type = first.Members[i].Type.Widen(next.Members[i].Type)
		}
	}
	return len(items)
}

// ByKey makes a RawJSON column of each key, for Objects that all have the same.
func ByKey(objects *table.Array) (columns []table.Array) {
	var row Row
	for at := range objects.Len {
		row.Scan(objects.Bytes(at))
		for i, m := range row.Members {
			if at == 0 {
				columns = append(columns, table.Array{})
				columns[i].Reset(table.NewRawJSON(string(m.Key), table.FromJSON))
			}
			if m.Type == schema.Unknown || string(m.Value) == "NaN" {
				columns[i].AppendNulls(1)
			} else {
				columns[i].AppendBytes(m.Value)
			}
		}
	}
	return columns
}

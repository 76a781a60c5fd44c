package schema

import (
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

const maxDigitsIn128Bits, maxDigitsIn256Bits = 38, 76

// Wider is a type that is likely to hold the values of two plain types, or nil. Only
// [Cast] tells whether it does: not every integer is a float.
func Wider(a, b *table.Field) *table.Field {
	wider := *a
	wider.Nullable = true
	switch {
	case wider.Holds(b) && len(a.Children) == 0:
	case a.Kind == table.Null || b.Holds(a) && len(b.Children) == 0:
		wider = *b
		wider.Name = a.Name
		wider.Nullable = true
	case a.Kind == table.Int && b.Kind == table.Int:
		return table.NewNumber(a.Name, table.Int, min(8, 2*max(a.Width, b.Width)))
	case isNumber(a) && isNumber(b):
		return table.NewNumber(a.Name, table.Float, 8)
	case b.Kind == table.Null:
	case a.Kind != b.Kind:
		return nil
	case a.Kind == table.Decimal:
		wider.Scale = max(a.Scale, b.Scale)
		wider.Precision = min(wider.Scale+max(a.Precision-a.Scale, b.Precision-b.Scale), maxDigitsIn256Bits)
		wider.Width = 16
		if wider.Precision > maxDigitsIn128Bits {
			wider.Width = 32
		}
	case hasUnit(a) && a.HasZone() == b.HasZone():
		wider.Unit = max(a.Unit, b.Unit)
		wider.Width = max(a.Width, b.Width)
	case a.Kind == table.Struct:
		wider.Children = widerFields(a.Children, b.Children)
	case a.Layout() == table.LayoutList || a.Kind == table.FixedList && a.Size == b.Size:
		wider.Children = []*table.Field{Wider(a.Children[0], b.Children[0])}
		if a.Kind == table.Map && wider.Children[0] != nil {
			// Arrow has no null entries or keys.
			wider.Children[0].Nullable = false
			wider.Children[0].Children[0].Nullable = false
		}
	case a.Type() != b.Type():
		return nil
	}
	if slices.Contains(wider.Children, nil) {
		return nil
	}
	if wider.Type() != a.Type() && wider.Type() != b.Type() {
		// It may describe the old type.
		wider.Metadata = nil
	}
	return &wider
}

func isNumber(f *table.Field) bool { return f.Kind == table.Int || f.Kind == table.Float }

func hasUnit(f *table.Field) bool {
	return f.Kind == table.Timestamp || f.Kind == table.Duration || f.Kind == table.Time
}

// widerFields has those of both structs.
func widerFields(a, b []*table.Field) (fields []*table.Field) {
	null := table.NewField("", table.Null)
	for _, f := range a {
		if at := indexOf(b, f.Name); at >= 0 {
			fields = append(fields, Wider(f, b[at]))
		} else {
			fields = append(fields, Wider(f, null))
		}
	}
	for _, f := range b {
		if indexOf(a, f.Name) < 0 {
			fields = append(fields, Wider(f, null))
		}
	}
	return fields
}

func indexOf(fields []*table.Field, name string) int {
	if at := slices.IndexFunc(fields, func(f *table.Field) bool { return f.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(fields, func(f *table.Field) bool { return table.FoldName(f.Name) == table.FoldName(name) })
}

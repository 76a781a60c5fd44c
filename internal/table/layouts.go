package table

import (
	"math"
	"slices"
)

const extensionKey = "ARROW:extension:name"

// Plain returns the field in the layouts that every reader has: no views, large
// offsets, runs or narrow decimals. [Convert] can copy its values to that.
// Dictionaries stay if asked, with indices wide enough to merge any two.
func Plain(f *Field, keepDictionaries bool) *Field {
	plain := *f
	switch {
	case f.Kind == Dictionary && keepDictionaries:
		plain.Width = 4
		plain.Signed = true
		plain.Ordered = false
		plain.Values = Plain(f.Values, false)
		return &plain
	case f.Kind == Dictionary || f.Kind == RunEnd:
		values := *Plain(f.Decoded(), false)
		values.Name = f.Name
		values.Nullable = true
		values.Metadata = f.Metadata
		return &values
	case f.IsText():
		plain.Kind = Utf8
		plain.Width = 4
	case f.IsBinary() && f.Kind != FixedBinary:
		plain.Kind = Binary
		plain.Width = 4
	case f.IsList() && (f.Kind != FixedList || f.Meta(extensionKey) == ""):
		// Parquet readers fail on a null list of fixed size.
		plain.Kind = List
		plain.Width = 4
		plain.Size = 0
	case f.Kind == Decimal:
		plain.Width = max(f.Width, 16)
	}
	plain.Children = make([]*Field, len(f.Children))
	for i, child := range f.Children {
		plain.Children[i] = Plain(child, keepDictionaries)
	}
	return &plain
}

// Bare returns the field without its metadata, and with durations as the
// integers that hold them.
func Bare(f *Field) *Field {
	bare := *f
	bare.Metadata = nil
	bare.Children = slices.Clone(f.Children)
	if f.Kind == Duration {
		bare.Kind = Int
		bare.Signed = true
	}
	for i, child := range f.Children {
		bare.Children[i] = Bare(child)
	}
	return &bare
}

// Holds reports whether [Convert] can copy values of type from to type f
// without changing them.
func (f *Field) Holds(from *Field) bool {
	if f.Kind == Dictionary || f.Kind == RunEnd || f.Kind == Union {
		return f.Type() == from.Type()
	}
	from = from.Decoded()
	switch {
	case from.Kind == Null:
		return f.Nullable
	case f.IsText() || f.IsBinary() && f.Kind != FixedBinary:
		return f.IsText() == from.IsText() && f.IsBinary() == from.IsBinary()
	case f.IsList() && f.Kind != FixedList:
		return from.IsList() && f.Children[0].Holds(from.Children[0])
	case f.Kind != from.Kind:
		return false
	case f.Kind == Int && f.Signed != from.Signed:
		return f.Signed && f.Width > from.Width
	case f.Kind == Int, f.Kind == Float && f.Width == 8:
		return f.Width >= from.Width
	case f.Kind == Decimal:
		return f.Width >= from.Width && f.Scale == from.Scale && f.Precision >= from.Precision
	case len(f.Children) > 0:
		return f.Size == from.Size && slices.EqualFunc(f.Children, from.Children, func(a, b *Field) bool {
			return a.Holds(b) && (f.Kind != Struct || FoldName(a.Name) == FoldName(b.Name))
		})
	}
	return f.Type() == from.Type()
}

// widen copies numbers into a wider type.
func widen(dst []byte, s span, to *Field) {
	from := s.array.Field
	for i := s.from; i < s.to; i, dst = i+1, dst[to.Width:] {
		if to.Kind == Float {
			le.PutUint64(dst, math.Float64bits(s.array.Float(i)))
			continue
		}
		value := s.array.Bytes(i)
		negative := (from.Signed || from.Kind == Decimal) && value[from.Width-1] >= 0x80
		for at := copy(dst, value); negative && at < to.Width; at++ {
			dst[at] = 0xFF
		}
	}
}

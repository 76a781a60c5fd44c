package table

import "github.com/volley-inference/volley/internal/wire"

// Traits say where a field's values have come from. They are never stored or sent, so
// no producer can claim them.
type Traits uint8

const (
	// FromJSON marks a key of a JSON message. Its type is only that of this message's values.
	FromJSON Traits = 1 << iota
	// RawJSON marks text that holds each value as valid JSON, on one line.
	RawJSON
	// Inner marks a struct of the objects in a RawJSON column. Only its fields can be named.
	Inner
	// LookedUp marks a column that a store has added.
	LookedUp
	// KeysMayLack, on the error column, says that a column which the table lacks is null.
	KeysMayLack
	// AllMayLack says besides that this is no fault even if a row lacks every feature.
	AllMayLack
)

// Is reports whether the field has any of the traits.
func (f *Field) Is(traits Traits) bool { return f.Traits&traits != 0 }

// KeysTraits gives those of KeysMayLack and AllMayLack that hold for a table of these fields.
func KeysTraits(fields []*Field) Traits {
	if len(fields) == 0 {
		return 0
	}
	last := fields[len(fields)-1]
	if last.Name == wire.ErrorColumn && last.Meta(wire.KeysKey) == wire.KeysMayLack {
		return KeysMayLack
	}
	return last.Traits & (KeysMayLack | AllMayLack)
}

// MarkAbsent says that the null at i stands for a key that the row does not have.
func (a *Array) MarkAbsent(i int) {
	for len(a.Absent) <= i/8 {
		a.Absent = append(a.Absent, 0)
	}
	a.Absent[i/8] |= 1 << (i % 8)
}

// IsAbsent tells a key that a row does not have from one that is null.
func (a *Array) IsAbsent(i int) bool { return i/8 < len(a.Absent) && bit(a.Absent, i) }

// CountAbsent counts the rows that do not have the key.
func (a *Array) CountAbsent() int { return CountBits(a.Absent, 8*len(a.Absent)) }

// AllAbsent makes an array of a key that no row has.
func AllAbsent(f *Field, count int) (a Array) {
	a.Reset(f)
	a.AppendNulls(count)
	a.Absent = appendBits(nil, 0, count, true)
	return a
}

// Package schema says what names and types mean, for every reader, stage and model alike: the
// one list of types, how two of them widen, how a name finds its key, and how a key is spelt.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// Type is what a value is, or what it is to be read as.
type Type uint8

// The types.
const (
	// Unknown is the type of a null, and of a column that nobody has asked a type of.
	Unknown Type = iota
	Boolean
	// NullableBoolean is held as objects by pandas, with gaps or without.
	NullableBoolean
	// Integer has 64 bits.
	Integer
	// Unsigned has 64 bits too.
	Unsigned
	// Number is a float of 64 bits.
	Number
	Text
	DateTime
	Bytes
	// JSON is a value of any type.
	JSON

	// Exact is an Integer where it can be, and else a Number.
	Exact
	// Category is a text, spelt as the model spells it.
	Category
	List
	Object
	// Sparse is a map from integers to numbers.
	Sparse
)

// names has those that a user may give, and the Python host reads.
var names = []string{"", "boolean", "nullable_boolean", "integer", "unsigned", "number", "text", "datetime", "bytes",
	"json"}

// ParseType reads a name. The empty one is Unknown.
func ParseType(name string) (Type, error) {
	at := slices.Index(names, name)
	if at < 0 {
		return Unknown, fmt.Errorf("type %q is not one of %s", name, strings.Join(names[1:], ", "))
	}
	return Type(at), nil
}

func (t Type) String() string { return names[min(t, JSON)] }

// IsNested holds for a value with others inside it.
func (t Type) IsNested() bool { return t == List || t == Object || t == Sparse }

// Widen gives the type that holds the values of both.
func (t Type) Widen(other Type) Type {
	switch {
	case t == other || other == Unknown:
		return t
	case t == Unknown:
		return other
	case min(t, other) == Integer && max(t, other) == Number:
		return Number
	}
	return JSON
}

// TypeOf is that of a column's values.
func TypeOf(f *table.Field) Type {
	switch f = f.Decoded(); {
	case f.Kind == table.Null:
		return Unknown
	case f.Kind == table.Bool:
		return Boolean
	case f.Kind == table.Int:
		return Integer
	case f.Kind == table.Float, f.Kind == table.Decimal:
		return Number
	case f.Kind == table.Date, f.Kind == table.Timestamp:
		return DateTime
	case f.IsBinary():
		return Bytes
	case f.IsText() && !f.Is(table.RawJSON):
		return Text
	}
	return JSON
}

var tensorTypes = []model.DataType{
	Unknown: model.Arrow, Boolean: model.Bool, NullableBoolean: model.Bool, Integer: model.Int64,
	Unsigned: model.Uint64, Number: model.Float64, Text: model.Text, DateTime: model.DateTime, Bytes: model.Bytes,
	JSON: model.JSON,
}

// InTensor is how a model's Spec says the type.
func (t Type) InTensor() model.DataType { return tensorTypes[min(t, JSON)] }

// OfTensor is the reverse of InTensor, for numbers of any width.
func OfTensor(t model.DataType) Type {
	switch {
	case model.Int8 <= t && t < model.Uint64:
		return Integer
	case model.Float16 <= t && t <= model.Float64:
		return Number
	}
	return Type(max(0, slices.Index(tensorTypes, t)))
}

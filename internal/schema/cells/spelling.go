package cells

import (
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Spelling is how one column of a file writes its values.
type Spelling struct {
	// Decimal is the mark that its numbers show. IsStated says that the user has
	// given it, so that a cell with the other mark is no number.
	Decimal  string
	IsStated bool
	// HasLetters says that it is booleans as PostgreSQL writes them, t and f.
	HasLetters bool
}

// Field is a column of text whose type is for the model to say.
func Field(name string, spelling Spelling) *table.Field {
	f := table.NewField(name, table.Utf8)
	add := func(key, value string) { f.Metadata = append(f.Metadata, table.KeyValue{Key: key, Value: value}) }
	add(wire.CellsKey, wire.CellsValue)
	if spelling.Decimal != "" {
		add(wire.DecimalKey, spelling.Decimal)
	}
	if spelling.IsStated {
		add(wire.OnlyDecimalKey, "true")
	}
	if spelling.HasLetters {
		add(wire.LettersKey, "true")
	}
	return f
}

// SpellingOf is the one that Field was given.
func SpellingOf(f *table.Field) Spelling {
	return Spelling{
		Decimal:    f.Meta(wire.DecimalKey),
		IsStated:   f.Meta(wire.OnlyDecimalKey) == "true",
		HasLetters: f.Meta(wire.LettersKey) == "true",
	}
}

// Untyped reports whether a column holds cells.
func Untyped(f *table.Field) bool { return f.IsText() && f.Meta(wire.CellsKey) == wire.CellsValue }

// Quoted reports whether a column holds JSON strings. They are cells only to a
// model that does not want text.
func Quoted(f *table.Field) bool { return f.IsText() && f.Meta(wire.CellsKey) == wire.CellsQuoted }

package table

// Traits say where a field's values have come from. They are never stored or sent, so
// no producer can claim them.
type Traits uint8

const (
	// FromJSON marks a column that has only the type of the JSON values at hand.
	FromJSON Traits = 1 << iota
	// RawJSON marks text that holds each value as JSON.
	RawJSON
	// Objects marks RawJSON of which each value is a whole row. It stands for as many columns as it has
	// keys. If the rows are a file's, the field's Values is a struct of the keys that the file has.
	Objects
	// LookedUp marks a column that a store has added.
	LookedUp
	// Derived marks a column that an expression has added, and Windowed one that holds an aggregate for it.
	Derived
	Windowed
)

// Is reports whether the field has any of the traits.
func (f *Field) Is(traits Traits) bool { return f.Traits&traits != 0 }

// NewJSON makes a nullable field of text that says, as Arrow and Parquet can, that it is JSON.
func NewJSON(name string) *Field {
	f := NewField(name, Utf8)
	f.Metadata = []KeyValue{{Key: extensionKey, Value: "arrow.json"}}
	return f
}

// IsJSON holds for such a field. Unless it is RawJSON, nobody has checked its values.
func (f *Field) IsJSON() bool { return f.IsText() && f.Meta(extensionKey) == "arrow.json" }

// NewRawJSON makes a nullable field of RawJSON, with further traits.
func NewRawJSON(name string, traits Traits) *Field {
	f := NewJSON(name)
	f.Traits = RawJSON | traits
	return f
}

// AppendAbsent appends a null that stands for a key that the row does not have.
func (a *Array) AppendAbsent() {
	a.AppendNulls(1)
	a.MarkAbsent(a.Len - 1)
}

// MarkAbsent says that of a null which is there already.
func (a *Array) MarkAbsent(i int) {
	for len(a.Absent) <= i/8 {
		a.Absent = append(a.Absent, 0)
	}
	a.Absent[i/8] |= 1 << (i % 8)
}

// IsAbsent tells a key that a row does not have from one that is null.
func (a *Array) IsAbsent(i int) bool { return i/8 < len(a.Absent) && bit(a.Absent, i) }

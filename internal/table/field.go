package table

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of an Arrow type. The numbers are those on the wire.
type Kind uint8

// The kinds. Dictionary is no type on the wire, but is one here.
const (
	Null Kind = iota + 1
	Int
	Float
	Binary
	Utf8
	Bool
	Decimal
	Date
	Time
	Timestamp
	Interval
	List
	Struct
	Union
	FixedBinary
	FixedList
	Map
	Duration
	LargeBinary
	LargeUtf8
	LargeList
	RunEnd
	BinaryView
	Utf8View
	ListView
	LargeListView
	Dictionary
)

// Layout is how a kind's values lie in buffers.
type Layout uint8

// The layouts.
const (
	LayoutNull Layout = iota
	LayoutBits
	LayoutFixed
	LayoutBytes
	LayoutViews
	LayoutList
	LayoutListView
	LayoutFixedList
	LayoutStruct
	LayoutUnion
	LayoutRunEnd
	LayoutDictionary
)

const anyChildren = -1

var kinds = [...]struct {
	name     string
	layout   Layout
	width    int
	children int
}{
	Null:          {"null", LayoutNull, 0, 0},
	Int:           {"int", LayoutFixed, 0, 0},
	Float:         {"float", LayoutFixed, 0, 0},
	Binary:        {"binary", LayoutBytes, 4, 0},
	Utf8:          {"string", LayoutBytes, 4, 0},
	Bool:          {"bool", LayoutBits, 0, 0},
	Decimal:       {"decimal", LayoutFixed, 0, 0},
	Date:          {"date", LayoutFixed, 0, 0},
	Time:          {"time", LayoutFixed, 0, 0},
	Timestamp:     {"timestamp", LayoutFixed, 8, 0},
	Interval:      {"interval", LayoutFixed, 0, 0},
	List:          {"list", LayoutList, 4, 1},
	Struct:        {"struct", LayoutStruct, 0, anyChildren},
	Union:         {"union", LayoutUnion, 0, anyChildren},
	FixedBinary:   {"fixed_size_binary", LayoutFixed, 0, 0},
	FixedList:     {"fixed_size_list", LayoutFixedList, 0, 1},
	Map:           {"map", LayoutList, 4, 1},
	Duration:      {"duration", LayoutFixed, 8, 0},
	LargeBinary:   {"large_binary", LayoutBytes, 8, 0},
	LargeUtf8:     {"large_string", LayoutBytes, 8, 0},
	LargeList:     {"large_list", LayoutList, 8, 1},
	RunEnd:        {"run_end_encoded", LayoutRunEnd, 0, 2},
	BinaryView:    {"binary_view", LayoutViews, viewSize, 0},
	Utf8View:      {"string_view", LayoutViews, viewSize, 0},
	ListView:      {"list_view", LayoutListView, 4, 1},
	LargeListView: {"large_list_view", LayoutListView, 8, 1},
	Dictionary:    {"dictionary", LayoutDictionary, 0, 0},
}

func (k Kind) String() string { return kinds[k].name }

// TakesChildren reports whether a type of this kind may have so many child types.
func (k Kind) TakesChildren(count int) bool {
	return kinds[k].children == anyChildren || kinds[k].children == count
}

var timeUnits = [...]string{"s", "ms", "us", "ns"}

// KeyValue is one entry of a schema's or a field's metadata.
type KeyValue struct{ Key, Value string }

// Field is a name and a type. Fields are shared, and never changed once made.
type Field struct {
	Name     string
	Nullable bool
	Metadata []KeyValue
	Traits   Traits

	Kind Kind
	// Width is the bytes of a value, an offset or a dictionary index.
	Width  int
	Signed bool
	// Size is the length of a fixed-size list.
	Size     int
	Children []*Field
	// Values is the type of a dictionary's values, or of a file's Objects.
	Values *Field
	// Given is how many rows of a JSON file have the key.
	Given int
	// IsFeature marks kept cells that the model has read too. It has taken their gaps for nulls, but for these Words.
	IsFeature bool
	Words     []string

	// Unit and Zone belong to times, and Precision and Scale to decimals.
	Unit             int
	Zone             string
	Precision, Scale int
	// Ordered is a dictionary's order, or a map's sorted keys.
	Ordered bool
	// Dense and TypeIDs belong to unions.
	Dense   bool
	TypeIDs []byte
	// DictionaryID is the id under which the field was read.
	DictionaryID int
}

// NewMoment makes a nullable field of timestamps in microseconds, in UTC.
func NewMoment(name string) *Field {
	f := NewField(name, Timestamp)
	f.Unit = slices.Index(timeUnits[:], "us")
	f.Zone = "UTC"
	return f
}

// NewNumber makes a nullable field of floats, or of signed integers, of so many bytes.
func NewNumber(name string, kind Kind, width int) *Field {
	return &Field{Name: name, Nullable: true, Kind: kind, Width: width, Signed: kind == Int}
}

// NewUnion makes a dense union of these types.
func NewUnion(members ...*Field) *Field {
	f := NewField("", Union, members...)
	f.Dense = true
	for id := range members {
		f.TypeIDs = append(f.TypeIDs, byte(id))
	}
	return f
}

// NewField makes a nullable field of a kind that needs no other parameter.
func NewField(name string, kind Kind, children ...*Field) *Field {
	return &Field{Name: name, Nullable: true, Kind: kind, Width: kinds[kind].width, Children: children}
}

// Layout is how the values lie in buffers.
func (f *Field) Layout() Layout { return kinds[f.Kind].layout }

// IsText reports whether the values are strings, in any layout.
func (f *Field) IsText() bool { return f.Kind == Utf8 || f.Kind == LargeUtf8 || f.Kind == Utf8View }

// IsBinary reports whether the values are opaque bytes, in any layout.
func (f *Field) IsBinary() bool {
	return f.Kind == Binary || f.Kind == LargeBinary || f.Kind == BinaryView || f.Kind == FixedBinary
}

// IsList reports whether the values are lists, in any layout. A map is not one.
func (f *Field) IsList() bool {
	l := f.Layout()
	return f.Kind != Map && (l == LayoutList || l == LayoutListView || l == LayoutFixedList)
}

// Decoded returns the type of the values behind dictionary and run-end encoding.
func (f *Field) Decoded() *Field {
	switch f.Kind {
	case Dictionary:
		return f.Values.Decoded()
	case RunEnd:
		return f.Children[1].Decoded()
	default:
		return f
	}
}

// Meta returns the field's metadata under a key, or "".
func (f *Field) Meta(key string) string {
	for _, entry := range f.Metadata {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// Type describes the type. Types with one description hold values alike.
func (f *Field) Type() string {
	name := kinds[f.Kind].name
	switch f.Kind {
	case Int:
		return f.integerType()
	case Float, Date:
		return fmt.Sprintf("%s%d", name, 8*f.Width)
	case Decimal:
		return fmt.Sprintf("%s%d(%d, %d)", name, 8*f.Width, f.Precision, f.Scale)
	case Time, Timestamp, Duration:
		return fmt.Sprintf("%s[%s]", name, strings.TrimSuffix(timeUnits[f.Unit]+", "+f.Zone, ", "))
	case Interval, FixedBinary:
		return fmt.Sprintf("%s[%d]", name, f.Width)
	case Dictionary:
		return fmt.Sprintf("%s<%s, %s>", name, f.integerType(), f.Values.Type())
	case FixedList:
		return fmt.Sprintf("%s<%s, %d>", name, f.Children[0].Type(), f.Size)
	case Union:
		name = "sparse_union"
		if f.Dense {
			name = "dense_union"
		}
		name += fmt.Sprintf("%d", f.TypeIDs)
	}
	if kinds[f.Kind].children == 0 {
		return name
	}
	children := make([]string, len(f.Children))
	for i, child := range f.Children {
		children[i] = child.Type()
		if f.Kind == Struct {
			children[i] = fmt.Sprintf("%q: %s", child.Name, children[i])
		}
	}
	return name + "<" + strings.Join(children, ", ") + ">"
}

func (f *Field) integerType() string {
	if f.Signed {
		return fmt.Sprintf("int%d", 8*f.Width)
	}
	return fmt.Sprintf("uint%d", 8*f.Width)
}

// Schema is the columns of a table.
type Schema struct {
	Fields []*Field
	// Dictionaries lists, by id, the fields that were read as sharing each dictionary.
	Dictionaries map[int][]*Field
}

// FoldName removes the differences that are ignored wherever a column is found by
// its name: case, spaces around it, and space against underscore.
func FoldName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_")
}

package arrowipc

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

// layout is how a kind's values lie in buffers.
type layout uint8

const (
	layoutNull layout = iota
	layoutBits
	layoutFixed
	layoutBytes
	layoutViews
	layoutList
	layoutListView
	layoutFixedList
	layoutStruct
	layoutUnion
	layoutRunEnd
	layoutDictionary
)

const anyChildren = -1

var kinds = [...]struct {
	name     string
	layout   layout
	width    int
	children int
}{
	Null:          {"null", layoutNull, 0, 0},
	Int:           {"int", layoutFixed, 0, 0},
	Float:         {"float", layoutFixed, 0, 0},
	Binary:        {"binary", layoutBytes, 4, 0},
	Utf8:          {"string", layoutBytes, 4, 0},
	Bool:          {"bool", layoutBits, 0, 0},
	Decimal:       {"decimal", layoutFixed, 0, 0},
	Date:          {"date", layoutFixed, 0, 0},
	Time:          {"time", layoutFixed, 0, 0},
	Timestamp:     {"timestamp", layoutFixed, 8, 0},
	Interval:      {"interval", layoutFixed, 0, 0},
	List:          {"list", layoutList, 4, 1},
	Struct:        {"struct", layoutStruct, 0, anyChildren},
	Union:         {"union", layoutUnion, 0, anyChildren},
	FixedBinary:   {"fixed_size_binary", layoutFixed, 0, 0},
	FixedList:     {"fixed_size_list", layoutFixedList, 0, 1},
	Map:           {"map", layoutList, 4, 1},
	Duration:      {"duration", layoutFixed, 8, 0},
	LargeBinary:   {"large_binary", layoutBytes, 8, 0},
	LargeUtf8:     {"large_string", layoutBytes, 8, 0},
	LargeList:     {"large_list", layoutList, 8, 1},
	RunEnd:        {"run_end_encoded", layoutRunEnd, 0, 2},
	BinaryView:    {"binary_view", layoutViews, viewSize, 0},
	Utf8View:      {"string_view", layoutViews, viewSize, 0},
	ListView:      {"list_view", layoutListView, 4, 1},
	LargeListView: {"large_list_view", layoutListView, 8, 1},
	Dictionary:    {"dictionary", layoutDictionary, 0, 0},
}

var timeUnits = [...]string{"s", "ms", "us", "ns"}

// KeyValue is one entry of a schema's or a field's metadata.
type KeyValue struct{ Key, Value string }

// Field is a name and a type. Fields are shared, and never changed once made.
type Field struct {
	Name     string
	Nullable bool
	Metadata []KeyValue

	Kind Kind
	// Width is the bytes of a value, an offset or a dictionary index.
	Width  int
	Signed bool
	// Size is the length of a fixed-size list.
	Size     int
	Children []*Field
	// Values is the type of a dictionary's values.
	Values *Field

	unit             int
	zone             string
	precision, scale int
	// ordered is a dictionary's order, or a map's sorted keys.
	ordered bool
	dense   bool
	typeIDs []byte
	// dictionaryID is the id under which the field was read.
	dictionaryID int
}

// NewMoment makes a nullable field of timestamps in microseconds, in UTC.
func NewMoment(name string) *Field {
	f := NewField(name, Timestamp)
	f.unit, f.zone = slices.Index(timeUnits[:], "us"), "UTC"
	return f
}

// NewField makes a nullable field of a kind that needs no other parameter.
func NewField(name string, kind Kind, children ...*Field) *Field {
	return &Field{Name: name, Nullable: true, Kind: kind, Width: kinds[kind].width, Children: children}
}

func (f *Field) layout() layout { return kinds[f.Kind].layout }

// IsText reports whether the values are strings, in any layout.
func (f *Field) IsText() bool { return f.Kind == Utf8 || f.Kind == LargeUtf8 || f.Kind == Utf8View }

// IsBinary reports whether the values are opaque bytes, in any layout.
func (f *Field) IsBinary() bool {
	return f.Kind == Binary || f.Kind == LargeBinary || f.Kind == BinaryView || f.Kind == FixedBinary
}

// IsList reports whether the values are lists, in any layout. A map is not one.
func (f *Field) IsList() bool {
	l := f.layout()
	return f.Kind != Map && (l == layoutList || l == layoutListView || l == layoutFixedList)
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
		return fmt.Sprintf("%s%d(%d, %d)", name, 8*f.Width, f.precision, f.scale)
	case Time, Timestamp, Duration:
		return fmt.Sprintf("%s[%s]", name, strings.TrimSuffix(timeUnits[f.unit]+", "+f.zone, ", "))
	case Interval, FixedBinary:
		return fmt.Sprintf("%s[%d]", name, f.Width)
	case Dictionary:
		return fmt.Sprintf("%s<%s, %s>", name, f.integerType(), f.Values.Type())
	case FixedList:
		return fmt.Sprintf("%s<%s, %d>", name, f.Children[0].Type(), f.Size)
	case Union:
		if name = "sparse_union"; f.dense {
			name = "dense_union"
		}
		name += fmt.Sprintf("%d", f.typeIDs)
	}
	if kinds[f.Kind].children == 0 {
		return name
	}
	children := make([]string, len(f.Children))
	for i, child := range f.Children {
		if children[i] = child.Type(); f.Kind == Struct {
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

// Schema is the columns of a stream.
type Schema struct {
	Fields []*Field
	// dictionaries lists, by id, the fields that share each dictionary.
	dictionaries map[int][]*Field
}

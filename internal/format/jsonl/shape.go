package jsonl

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	maxKeys      = 10000
	maxJSONDepth = 12
)

type shapeKind uint8

const (
	nullShape shapeKind = iota
	boolShape
	intShape
	floatShape
	textShape
	listShape
	objectShape
	// sparseShape is an object whose keys are integers.
	sparseShape
	// mixedShape has no one type, and is kept as untyped cells.
	mixedShape
	// longIntShape is that of a value, never of a column: an integer that a float may round.
	longIntShape
)

// shape is the type that the values of one JSON key have in common.
type shape struct {
	kind shapeKind
	// isRow marks the object of a whole line.
	isRow bool
	// inMessage makes a mixed shape raw JSON, and has absent keys told from nulls.
	inMessage bool
	// hasObjects says that some value was one.
	hasObjects bool
	// inexact marks integers that a float would round.
	inexact bool
	item    *shape
	names   []string
	fields  []*shape
	index   map[string]int
	// marks are the names as they are most likely written, with quotes and colon.
	marks [][]byte
}

func kindOf(value gjson.Result) shapeKind {
	switch {
	case value.Type == gjson.Null:
		return nullShape
	case value.IsBool():
		return boolShape
	case value.Type == gjson.String:
		return textShape
	case value.IsArray():
		return listShape
	case value.IsObject():
		return objectShape
	case strings.ContainsAny(value.Raw, ".eEIN"):
		return floatShape
	}
	if _, err := strconv.ParseInt(value.Raw, 10, 64); err != nil {
		return mixedShape
	}
	return intShape
}

func hasIntegerKeys(object gjson.Result) (all, some bool) {
	all = true
	object.ForEach(func(key, _ gjson.Result) bool {
		_, err := strconv.ParseInt(key.Str, 10, 64)
		all = err == nil
		some = true
		return all
	})
	return all, some
}

// learn widens the shape to hold the value, and reports false for a row with too many keys.
func (s *shape) learn(value gjson.Result, depth int) bool {
	kind := kindOf(value)
	s.hasObjects = s.hasObjects || kind == objectShape
	if kind == objectShape && !s.isRow && len(s.names) == 0 {
		if all, some := hasIntegerKeys(value); all && (some || s.kind != objectShape) {
			kind = sparseShape
		}
		if s.kind == sparseShape && s.item.kind == nullShape {
			// Only empty objects came before.
			s.kind = nullShape
		}
	}
	s.inexact = s.inexact || kind == intShape && math.Abs(value.Num) >= 1<<53
	switch {
	case kind == nullShape:
		return true
	case s.kind == nullShape || s.kind == kind:
		s.kind = kind
	case min(s.kind, kind) == intShape && max(s.kind, kind) == floatShape:
		s.kind = floatShape
	default:
		s.kind = mixedShape
	}
	if s.kind == floatShape && s.inexact || depth >= maxJSONDepth {
		s.kind = mixedShape
	}
	switch s.kind {
	case listShape, sparseShape:
		s.item = cmp.Or(s.item, &shape{inMessage: s.inMessage})
		value.ForEach(func(_, item gjson.Result) bool { return s.item.learn(item, depth+1) })
	case objectShape:
		value.ForEach(func(key, item gjson.Result) bool { return s.learnField(key.Str, item, depth) })
	}
	return !s.isRow || s.kind == objectShape
}

func (s *shape) learnField(name string, value gjson.Result, depth int) bool {
	if s.isRow && name == wire.ErrorColumn {
		return true
	}
	if at, known := s.index[name]; known {
		return s.fields[at].learn(value, depth+1)
	}
	if len(s.names) == maxKeys {
		s.kind = mixedShape
		return false
	}
	return s.addField(strings.Clone(name)).learn(value, depth+1)
}

func (s *shape) addField(name string) *shape {
	if s.index == nil {
		s.index = map[string]int{}
	}
	field := &shape{inMessage: s.inMessage}
	s.index[name] = len(s.names)
	s.names = append(s.names, name)
	s.fields = append(s.fields, field)
	s.marks = append(s.marks, append(gjson.AppendJSONString(nil, name), ':'))
	return field
}

func (s *shape) field(name string) *table.Field {
	f := s.fieldInFile(name)
	if s.inMessage && s.kind == mixedShape {
		f.Metadata = []table.KeyValue{{Key: "ARROW:extension:name", Value: "arrow.json"}}
		f.Traits = table.RawJSON
	}
	if s.inMessage {
		f.Traits |= table.FromJSON
	}
	return f
}

func (s *shape) fieldInFile(name string) *table.Field {
	f := table.NewField(name, table.Null)
	switch s.kind {
	case nullShape:
	case boolShape:
		f.Kind = table.Bool
	case intShape:
		f.Kind = table.Int
		f.Width = 8
		f.Signed = true
	case floatShape:
		f.Kind = table.Float
		f.Width = 8
	case textShape:
		// Numbers are often quoted, and a missing one is often "" or "NA".
		f = table.NewField(name, table.Utf8)
		f.Metadata = []table.KeyValue{{Key: wire.CellsKey, Value: wire.CellsQuoted}}
	case listShape:
		return table.NewField(name, table.List, s.item.field("item"))
	case sparseShape:
		key := (&shape{kind: intShape}).field("key")
		entries := table.NewField("entries", table.Struct, key, s.item.field("value"))
		key.Nullable = false
		entries.Nullable = false
		return table.NewField(name, table.Map, entries)
	case objectShape:
		f.Kind = table.Struct
		for i, field := range s.fields {
			f.Children = append(f.Children, field.field(s.names[i]))
		}
	case mixedShape:
		return cells.Field(name, cells.Spelling{})
	}
	return f
}

// append appends exactly one value. The fault is for what a pipe brings after
// its types were learnt.
func (s *shape) append(a *table.Array, value gjson.Result) (fault string) {
	var word [8]byte
	switch kind := kindOf(value); {
	case kind == nullShape:
		a.AppendNulls(1)
	case s.kind == mixedShape && s.inMessage:
		a.AppendBytes(laxjson.AppendStrict(nil, []byte(laxjson.Raw(value))))
	case kind == textShape && (s.kind == textShape || s.kind == mixedShape):
		a.AppendBytes([]byte(value.Str))
	case s.kind == mixedShape || s.kind == textShape:
		a.AppendBytes([]byte(laxjson.Raw(value)))
	case s.kind == floatShape && (kind == floatShape || kind == intShape):
		a.AppendFixed(binary.LittleEndian.AppendUint64(word[:0], math.Float64bits(laxjson.Float(value))))
	case s.kind == sparseShape && kind == objectShape:
		return s.appendEntries(a, value)
	case s.kind != kind:
		a.AppendNulls(1)
		return fmt.Sprintf(
			"%s is not of the type that the first lines gave its key; read the lines from a file, not a pipe",
			errtext.Quote(laxjson.Raw(value)))
	case kind == boolShape:
		if value.Bool() {
			word[0] = 1
		}
		a.AppendFixed(word[:1])
	case kind == intShape:
		a.AppendFixed(binary.LittleEndian.AppendUint64(word[:0], uint64(value.Int())))
	case kind == listShape:
		value.ForEach(func(_, item gjson.Result) bool {
			fault = cmp.Or(fault, s.item.append(&a.Children[0], item))
			return true
		})
		a.EndList()
	default:
		fault = s.appendFields(a.Children, value)
		a.EndStruct()
	}
	return fault
}

func (s *shape) appendEntries(a *table.Array, object gjson.Result) (fault string) {
	entries := &a.Children[0]
	object.ForEach(func(key, value gjson.Result) bool {
		number, err := strconv.ParseInt(key.Str, 10, 64)
		if err != nil {
			fault = fmt.Sprintf("key %s is no integer, as those before it were", errtext.Quote(key.Str))
			return false
		}
		entries.Children[0].AppendFixed(binary.LittleEndian.AppendUint64(nil, uint64(number)))
		fault = cmp.Or(fault, s.item.append(&entries.Children[1], value))
		entries.EndStruct()
		return true
	})
	a.EndList()
	return fault
}

// appendObject appends a whole row, or nulls for one that has a fault already.
func (s *shape) appendObject(columns []table.Array, object gjson.Result, text []byte, fault string) string {
	fault = cmp.Or(fault, s.appendFields(columns, object))
	if fault == "" && bytes.Contains(text, []byte(wire.ErrorColumn)) {
		return object.Get(wire.ErrorColumn).String()
	}
	return fault
}

func (s *shape) appendFields(columns []table.Array, object gjson.Result) (fault string) {
	length := 0
	if len(columns) > 0 {
		length = columns[0].Len
	}
	object.ForEach(func(key, value gjson.Result) bool {
		switch at, known := s.index[key.Str]; {
		case s.isRow && key.Str == wire.ErrorColumn, !known && value.Type == gjson.Null:
		case !known:
			fault = fmt.Sprintf("key %s is not in the first lines; read the lines from a file, not a pipe",
				errtext.Quote(key.Str))
		case columns[at].Len > length:
			fault = fmt.Sprintf("key %s is given twice", errtext.Quote(key.Str))
		default:
			fault = cmp.Or(fault, s.fields[at].append(&columns[at], value))
		}
		return true
	})
	for i := range columns {
		if s.inMessage && columns[i].Len == length {
			columns[i].MarkAbsent(length)
		}
		columns[i].AppendNulls(length + 1 - columns[i].Len)
	}
	return fault
}

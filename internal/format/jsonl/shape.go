package jsonl

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxKeys bounds those of one object, in all rows together.
const maxKeys = 10000

// shape is the type that the values of one key have in common.
type shape struct {
	kind schema.Type
	// inexact marks integers that a float would round.
	inexact bool
	// given counts the values, nulls included.
	given int
	item  *shape
	names []string
	// fields go with the names, and index has the place of each.
	fields []*shape
	index  map[string]int
	// ofMembers has the field of each member of the last row, or nil.
	ofMembers []*shape
}

func newRowShape() *shape { return &shape{kind: schema.Object} }

// learnRow takes the members at the top, of each Scan of one Row that has found any.
func (s *shape) learnRow(row *Row) {
	s.given++
	if !row.HasSameKeys {
		s.findFields(row.Members)
	}
	for i, field := range s.ofMembers {
		switch m := &row.Members[i]; {
		case field == nil:
		case m.Type == schema.Number && field.kind == schema.Number:
			field.given++
		default:
			field.learn(m, 0)
		}
	}
}

func (s *shape) findFields(members []Member) {
	s.ofMembers = s.ofMembers[:0]
	for likely := range members {
		var field *shape
		if key := members[likely].Key; likely < len(s.names) && s.names[likely] == string(key) {
			field = s.fields[likely]
		} else if string(key) != wire.ErrorColumn {
			field = s.fieldFor(string(key))
		}
		s.ofMembers = append(s.ofMembers, field)
	}
}

// learn widens the shape to hold the value.
func (s *shape) learn(m *Member, depth int) {
	s.given++
	s.inexact = s.inexact || m.Type == schema.Integer && math.Abs(m.Number) >= 1<<53
	if !m.Type.IsNested() {
		s.widen(m.Type)
		return
	}
	value := laxjson.ParseValid(m.Value)
	switch {
	case depth >= maxDepth:
		s.widen(schema.JSON)
	case m.Type == schema.Object && len(s.names) == 0 && hasIntegerKeys(value):
		s.widen(schema.Sparse)
	default:
		s.widen(m.Type)
	}
	value.ForEach(func(key, item gjson.Result) bool {
		if inner := s.inner(key.Str); inner != nil {
			inner.learn(new(memberOf(item)), depth+1)
		}
		return s.kind != schema.JSON
	})
}

func hasIntegerKeys(object gjson.Result) bool {
	all := true
	object.ForEach(func(key, _ gjson.Result) bool {
		_, err := strconv.ParseInt(key.Str, 10, 64)
		all = err == nil
		return all
	})
	return all
}

func (s *shape) widen(kind schema.Type) {
	// An empty object passes for a sparse one until a key shows otherwise.
	isEmpty := s.kind == schema.Sparse && (s.item == nil || s.item.given == 0)
	if isEmpty && kind == schema.Object {
		s.kind = kind
	}
	s.kind = s.kind.Widen(kind)
	if s.kind == schema.Number && s.inexact {
		s.kind = schema.JSON
	}
}

// inner is the shape of a value inside, or nil if those have no type in common.
func (s *shape) inner(key string) *shape {
	switch s.kind {
	case schema.Object:
		return s.fieldFor(key)
	case schema.List, schema.Sparse:
		s.item = cmp.Or(s.item, &shape{})
		return s.item
	}
	return nil
}

// fieldFor is nil past maxKeys.
func (s *shape) fieldFor(name string) *shape {
	if at, isKnown := s.index[name]; isKnown {
		return s.fields[at]
	}
	if len(s.names) == maxKeys {
		s.kind = schema.JSON
		return nil
	}
	if s.index == nil {
		s.index = map[string]int{}
	}
	name = strings.Clone(name)
	s.index[name] = len(s.names)
	s.names = append(s.names, name)
	s.fields = append(s.fields, &shape{})
	return s.fields[len(s.fields)-1]
}

// merge takes in what other rows have shown.
func (s *shape) merge(other *shape) {
	s.given += other.given
	s.inexact = s.inexact || other.inexact
	if isEmpty := other.kind == schema.Sparse && other.item == nil; !isEmpty || s.kind != schema.Object {
		s.widen(other.kind)
	}
	if other.item != nil && (s.kind == schema.List || s.kind == schema.Sparse) {
		s.inner("").merge(other.item)
	}
	for i, name := range other.names {
		if field := s.inner(name); field != nil {
			field.merge(other.fields[i])
		}
	}
}

// field is the column that holds the values. Those of no one type are RawJSON or, for a file, cells.
func (s *shape) field(name string, isFile bool) (f *table.Field) {
	item := cmp.Or(s.item, &shape{})
	switch s.kind {
	case schema.Unknown:
		f = table.NewField(name, table.Null)
	case schema.Boolean:
		f = table.NewField(name, table.Bool)
	case schema.Integer:
		f = table.NewNumber(name, table.Int, 8)
	case schema.Number:
		f = table.NewNumber(name, table.Float, 8)
	case schema.Text:
		// Numbers are often quoted, and a missing one is often "" or "NA".
		f = table.NewField(name, table.Utf8)
		f.Metadata = []table.KeyValue{{Key: wire.CellsKey, Value: wire.CellsQuoted}}
	case schema.List:
		f = table.NewField(name, table.List, item.field("item", isFile))
	case schema.Sparse:
		key := table.NewNumber("key", table.Int, 8)
		entries := table.NewField("entries", table.Struct, key, item.field("value", isFile))
		key.Nullable = false
		entries.Nullable = false
		f = table.NewField(name, table.Map, entries)
	case schema.Object:
		f = table.NewField(name, table.Struct)
		for i, field := range s.fields {
			f.Children = append(f.Children, field.field(s.names[i], isFile))
		}
	default:
		f = table.NewRawJSON(name, 0)
		if isFile {
			f = cells.Field(name, cells.Spelling{})
		}
	}
	f.Given = s.given
	if !isFile {
		f.Traits |= table.FromJSON
	}
	return f
}

// FieldOf is the type of one value by itself.
func FieldOf(name string, m Member) *table.Field {
	var s shape
	s.learn(&m, 0)
	return s.field(name, false)
}

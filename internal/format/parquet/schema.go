package parquet

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

const maxSchemaNodes, maxSchemaDepth = 1 << 16, 60

// node is a field, and how the levels of the leaves below it tell its values.
type node struct {
	field    *table.Field
	children []*node
	levels
	// leaf is nil for a list, a map or a struct.
	leaf *leaf
}

// levels place a node in Parquet's repetition and definition levels.
type levels struct {
	// A value of the node, null or not, starts at each entry whose repetition is at
	// most repetition and whose definition is at least exists.
	repetition, exists byte
	// present is the definition from which that value is not null.
	present byte
}

func (l levels) optional() levels { return levels{l.repetition, l.exists, l.present + 1} }

// items are the levels inside a list.
func (l levels) items() levels { return levels{l.repetition + 1, l.present + 1, l.present + 1} }

// element is one of the footer's schema, with those that it holds.
type element struct {
	format.SchemaElement
	children []*element
}

var errSchema = fmt.Errorf("its schema is damaged, or has more than %d columns or %d levels",
	maxSchemaNodes, maxSchemaDepth)

// nest takes one element and all below it from a list that is in depth-first order.
func nest(list []format.SchemaElement, depth int) (e *element, rest []format.SchemaElement, err error) {
	if len(list) == 0 || len(list) > maxSchemaNodes || depth > maxSchemaDepth {
		return nil, nil, errSchema
	}
	e = &element{SchemaElement: list[0]}
	rest = list[1:]
	for range e.NumChildren.V {
		var child *element
		child, rest, err = nest(rest, depth+1)
		if err != nil {
			return nil, nil, err
		}
		e.children = append(e.children, child)
	}
	return e, rest, nil
}

func (e *element) isRepeated() bool { return e.RepetitionType.V == format.Repeated }

func (e *element) isConverted(to deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == to
}

func (e *element) wrapsRepeated() bool { return len(e.children) == 1 && e.children[0].isRepeated() }

func (e *element) isList() bool {
	_, isList := e.LogicalType.Value.(*format.ListType)
	return (isList || e.isConverted(deprecated.List)) && e.wrapsRepeated()
}

func (e *element) isMap() bool {
	_, isMap := e.LogicalType.Value.(*format.MapType)
	return (isMap || e.isConverted(deprecated.Map) || e.isConverted(deprecated.MapKeyValue)) && e.wrapsRepeated()
}

// schema is the columns of a file, and their leaves in the order of a row group.
type schema struct {
	columns []*node
	leaves  []*leaf
}

func readSchema(elements []format.SchemaElement) (*schema, error) {
	root, rest, err := nest(elements, 0)
	if err != nil || len(rest) > 0 {
		return nil, errSchema
	}
	s := &schema{}
	for _, e := range root.children {
		column, err := s.member(e, levels{})
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", e.Name, err)
		}
		s.columns = append(s.columns, column)
	}
	return s, nil
}

// member makes the node of a struct's field. One that is repeated is a list.
func (s *schema) member(e *element, at levels) (*node, error) {
	if e.isRepeated() {
		item, err := s.value(e, at.items())
		return newNode(e.Name, table.List, at, item), err
	}
	isOptional := e.RepetitionType.V == format.Optional
	if isOptional {
		at = at.optional()
	}
	n, err := s.value(e, at)
	if err != nil {
		return nil, err
	}
	n.field.Nullable = isOptional || n.field.Kind == table.Null
	return n, nil
}

// value makes a node that is not null, whatever the element's repetition.
func (s *schema) value(e *element, at levels) (*node, error) {
	switch {
	case len(e.children) == 0 && e.Type.Valid:
		return s.newLeaf(e, at)
	case len(e.children) == 0:
		return nil, errors.New("it is a struct with no fields")
	case e.isList():
		return s.list(e, at)
	case e.isMap() && len(e.children[0].children) == 2:
		entries, err := s.structOf(e.children[0], at.items())
		if err != nil {
			return nil, err
		}
		return newNode(e.Name, table.Map, at, entries), nil
	case e.isMap():
		// It has keys only.
		return s.list(e, at)
	}
	return s.structOf(e, at)
}

// list also reads the two-level form of old writers, by the rules of Parquet's LogicalTypes.md.
func (s *schema) list(e *element, at levels) (_ *node, err error) {
	repeated := e.children[0]
	isOldName := repeated.Name == "array" || strings.HasSuffix(repeated.Name, "_tuple")
	var item *node
	if len(repeated.children) != 1 || isOldName || repeated.wrapsRepeated() {
		item, err = s.value(repeated, at.items())
	} else {
		item, err = s.member(repeated.children[0], at.items())
	}
	return newNode(e.Name, table.List, at, item), err
}

func (s *schema) structOf(e *element, at levels) (*node, error) {
	var members []*node
	for _, child := range e.children {
		member, err := s.member(child, at)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	n := newNode(e.Name, table.Struct, at, members...)
	if _, isVariant := e.LogicalType.Value.(*format.VariantType); isVariant {
		keepAnnotation(n.field, e)
	}
	return n, nil
}

// newNode returns nil if a child is nil.
func newNode(name string, kind table.Kind, at levels, children ...*node) *node {
	n := &node{field: table.NewField(name, kind), children: children, levels: at}
	n.field.Nullable = false
	for _, child := range children {
		if child == nil {
			return nil
		}
		n.field.Children = append(n.field.Children, child.field)
	}
	return n
}

func (s *schema) newLeaf(e *element, at levels) (*node, error) {
	field, err := fieldOf(e)
	if err != nil {
		return nil, err
	}
	field.Name = e.Name
	field.Nullable = field.Kind == table.Null
	l := &leaf{field: field, levels: at, index: len(s.leaves), physical: e.Type.V, fixedWidth: int(e.TypeLength.V)}
	s.leaves = append(s.leaves, l)
	return &node{field: field, levels: at, leaf: l}, nil
}

func (n *node) firstLeaf() *leaf {
	if n.leaf != nil {
		return n.leaf
	}
	return n.children[0].firstLeaf()
}

func (n *node) leaves() iter.Seq[*leaf] {
	return func(yield func(*leaf) bool) { n.yieldLeaves(yield) }
}

func (n *node) yieldLeaves(yield func(*leaf) bool) bool {
	for _, child := range n.children {
		if !child.yieldLeaves(yield) {
			return false
		}
	}
	return n.leaf == nil || yield(n.leaf)
}

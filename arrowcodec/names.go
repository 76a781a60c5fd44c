package arrowcodec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
)

// column is a column of a message, or a field of a struct column.
type column struct {
	// name is dotted for a field of a struct.
	name   string
	field  *table.Field
	path   path
	fields []*column
	// reserved marks a column that some slot asks for by its exact name.
	reserved bool
	consumed bool
}

// path is a column's index, then that of each field on the way down.
type path []int

// at finds the value in a row. The array is nil for a null.
func (p path) at(batch *table.Batch, row int) (*table.Array, int) {
	return batch.At(p, row)
}

// fullyConsumed is also true of a struct whose fields all feed the model.
func (c *column) fullyConsumed() bool {
	isLeft := func(f *column) bool { return !f.fullyConsumed() }
	return c.consumed || len(c.fields) > 0 && !slices.ContainsFunc(c.fields, isLeft)
}

// columnIndex finds columns by name, exactly or nearly.
type columnIndex struct {
	top, all                 []*column
	exact, folded, fieldName map[string][]*column
}

func newColumnIndex(fields []*table.Field) *columnIndex {
	x := &columnIndex{exact: map[string][]*column{}, folded: map[string][]*column{}, fieldName: map[string][]*column{}}
	x.top = x.add(fields, "", nil)
	return x
}

// maxPrefix keeps one long struct name from being copied for every field.
const maxPrefix = 256

func (x *columnIndex) add(fields []*table.Field, prefix string, parent path) []*column {
	added := make([]*column, len(fields))
	for i, field := range fields {
		c := &column{name: prefix + field.Name, field: field, path: append(slices.Clip(parent), i)}
		added[i] = c
		if field.Is(table.Inner) {
			c.fields = x.add(field.Children, c.name+".", c.path)
			continue
		}
		x.all = append(x.all, c)
		x.exact[c.name] = append(x.exact[c.name], c)
		x.folded[table.FoldName(c.name)] = append(x.folded[table.FoldName(c.name)], c)
		if len(parent) > 0 {
			x.fieldName[table.FoldName(field.Name)] = append(x.fieldName[table.FoldName(field.Name)], c)
		}
		if field.Kind == table.Struct && len(c.name) < maxPrefix {
			c.fields = x.add(field.Children, c.name+".", c.path)
		}
	}
	return added
}

var pytorchSuffix = regexp.MustCompile(`__\d+$`)

// find returns the one column that answers to a slot, or nil if none does. A
// near match never takes a column that another slot has.
func (x *columnIndex) find(s *slot) (*column, error) {
	tiers := [][]*column{x.exact[s.column], x.folded[table.FoldName(s.column)], x.fieldName[table.FoldName(s.column)]}
	if s.ofTensor {
		tiers = append(tiers, x.folded[table.FoldName(pytorchSuffix.ReplaceAllString(s.column, ""))])
	}
	for tier, matches := range tiers {
		if tier > 0 {
			matches = slices.DeleteFunc(slices.Clone(matches), func(c *column) bool { return c.reserved || c.consumed })
		}
		if len(matches) > 0 {
			return only(s.column, matches)
		}
	}
	return nil, nil
}

// keepAll stands for every column.
const keepAll = "*"

// expand spells out keepAll, unless a column has that name.
func (x *columnIndex) expand(keep []string) []string {
	at := slices.Index(keep, keepAll)
	if at < 0 || len(x.exact[keepAll]) > 0 {
		return keep
	}
	return slices.Concat(keep[:at], namesOf(x.own()), keep[at+1:])
}

// own lists the whole columns that came with the rows.
func (x *columnIndex) own() []*column {
	isAdded := func(c *column) bool { return c.field.Is(table.LookedUp | table.Inner) }
	return slices.DeleteFunc(slices.Clone(x.top), isAdded)
}

var errMissing = errors.New("missing")

// findKept looks among whole columns only.
func (x *columnIndex) findKept(name string) (*column, error) {
	for _, matches := range [][]*column{x.exact[name], x.folded[table.FoldName(name)]} {
		matches = slices.DeleteFunc(slices.Clone(matches), func(c *column) bool { return len(c.path) > 1 })
		if len(matches) > 0 {
			return only(name, matches)
		}
	}
	return nil, fmt.Errorf("%s names column %q, which is %w%s",
		setting.Keep, name, errMissing, errtext.Nearest(name, namesOf(x.top)))
}

func only(name string, matches []*column) (*column, error) {
	if len(matches) > 1 {
		return nil, fmt.Errorf("%q matches %d columns (%s); rename all but one",
			name, len(matches), errtext.List(namesOf(matches)))
	}
	return matches[0], nil
}

// unused names the columns that no slot has, which a misspelt one is among.
func (x *columnIndex) unused() []string {
	return namesOf(slices.DeleteFunc(slices.Clone(x.all), func(c *column) bool { return c.reserved || c.consumed }))
}

func namesOf(columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}

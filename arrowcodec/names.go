package arrowcodec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
)

// column is a column of a message, or a field of a struct column.
type column struct {
	// name is dotted for a field of a struct.
	name  string
	field *arrowipc.Field
	// path is the column's index, then that of each field on the way down.
	path   []int
	fields []*column
	// reserved marks a column that some slot asks for by its exact name.
	reserved bool
	consumed bool
}

// fullyConsumed is also true of a struct whose fields all feed the model.
func (c *column) fullyConsumed() bool {
	return c.consumed || len(c.fields) > 0 && !slices.ContainsFunc(c.fields, func(f *column) bool { return !f.fullyConsumed() })
}

// columnIndex finds columns by name, exactly or nearly.
type columnIndex struct {
	top, all                 []*column
	exact, folded, fieldName map[string][]*column
}

func newColumnIndex(fields []*arrowipc.Field) *columnIndex {
	x := &columnIndex{exact: map[string][]*column{}, folded: map[string][]*column{}, fieldName: map[string][]*column{}}
	x.top = x.add(fields, "", nil)
	return x
}

// maxPrefix keeps one long struct name from being copied for every field.
const maxPrefix = 256

func (x *columnIndex) add(fields []*arrowipc.Field, prefix string, path []int) []*column {
	added := make([]*column, len(fields))
	for i, field := range fields {
		c := &column{name: prefix + field.Name, field: field, path: append(slices.Clip(path), i)}
		added[i], x.all = c, append(x.all, c)
		x.exact[c.name] = append(x.exact[c.name], c)
		x.folded[fold(c.name)] = append(x.folded[fold(c.name)], c)
		if len(path) > 0 {
			x.fieldName[fold(field.Name)] = append(x.fieldName[fold(field.Name)], c)
		}
		if field.Kind == arrowipc.Struct && len(c.name) < maxPrefix {
			c.fields = x.add(field.Children, c.name+".", c.path)
		}
	}
	return added
}

// fold removes the differences that binding ignores.
func fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), " ", "_")
}

var pytorchSuffix = regexp.MustCompile(`__\d+$`)

// find returns the one column that answers to a slot, or nil if none does. A
// near match never takes a column that another slot has.
func (x *columnIndex) find(s *slot) (*column, error) {
	tiers := [][]*column{x.exact[s.column], x.folded[fold(s.column)], x.fieldName[fold(s.column)]}
	if s.ofTensor {
		tiers = append(tiers, x.folded[fold(pytorchSuffix.ReplaceAllString(s.column, ""))])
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

// findKept looks among whole columns only.
func (x *columnIndex) findKept(name string) (*column, error) {
	for _, matches := range [][]*column{x.exact[name], x.folded[fold(name)]} {
		if matches = slices.DeleteFunc(slices.Clone(matches), func(c *column) bool { return len(c.path) > 1 }); len(matches) > 0 {
			return only(name, matches)
		}
	}
	return nil, fmt.Errorf("--keep names column %q, which is missing%s", name, errtext.Nearest(name, namesOf(x.top)))
}

func only(name string, matches []*column) (*column, error) {
	if len(matches) > 1 {
		return nil, fmt.Errorf("%q matches %d columns (%s); rename all but one", name, len(matches), errtext.List(namesOf(matches)))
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

package cells

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// maxDepth bounds how far the nesting of a list is measured.
const maxDepth = 32

// listsOf is a union whose member n has the values in lists that are nested n deep.
func listsOf(values *table.Field, depth int) *table.Field {
	members := []*table.Field{values}
	for n := range depth {
		members = append(members, table.NewField("", table.List, members[n]))
	}
	return table.NewUnion(members...)
}

// toJSON rewrites a list of numbers as PostgreSQL, DuckDB and Python print it.
var toJSON = strings.NewReplacer(
	"{", "[", "}", "]", "NULL", "null", "None", "null", "nan", "NaN", "Infinity", "Infinity", "inf", "Infinity")

// appendValueOrList appends to an array of listsOf.
func (r *Reader) appendValueOrList(out *table.Array, cell []byte) error {
	trimmed := bytes.TrimSpace(cell)
	if IsMissing(trimmed) {
		out.AppendNulls(1)
		return nil
	}
	// A text may start with a bracket and yet be no list.
	mayBeText := r.Want == schema.Text || r.Want == schema.JSON
	isList := bytes.HasPrefix(trimmed, []byte("["))
	switch {
	case isList && laxjson.Valid(cell):
		return r.appendList(out, cell)
	case !mayBeText && (isList || bytes.HasPrefix(trimmed, []byte("{")) && !bytes.Contains(cell, []byte(":"))):
		return r.appendList(out, []byte(toJSON.Replace(string(cell))))
	}
	if r.NeedsList {
		out.AppendNulls(1)
		return fmt.Errorf("%s is one value, and the model takes %v; write a list as JSON, as in [1, 2]",
			errtext.Quote(cell), r.Shape)
	}
	err := r.appendCell(&out.Children[0], cell)
	out.EndMember(0)
	return err
}

func (r *Reader) appendList(out *table.Array, cell []byte) error {
	list, depth, err := parseList(cell)
	if err == nil && depth > r.ListDepth {
		err = fmt.Errorf("its lists are nested %d deep, and the model takes shape %v", depth, r.Shape)
	}
	if err != nil {
		out.AppendNulls(1)
		return err
	}
	// JSON has its own decimal mark, and a string in it is what it says.
	inJSON := *r
	inJSON.Spelling = Spelling{}
	appendItem := inJSON.appendCell
	if r.Want == schema.Text {
		appendItem = inJSON.appendValue
	}
	err = appendJSON(&out.Children[depth], list, appendItem)
	out.EndMember(depth)
	return err
}

func parseList(cell []byte) (list gjson.Result, depth int, err error) {
	list, valid := laxjson.Parse(cell)
	if !valid {
		return list, 0, fmt.Errorf("%s is not a list in JSON, such as [1, 2.5, null]", errtext.Quote(cell))
	}
	for inner := list; inner.IsArray() && depth < maxDepth; inner = inner.Get("0") {
		depth++
	}
	return list, depth, nil
}

// appendJSON appends one value, even if it fails. So must appendItem.
func appendJSON(out *table.Array, value gjson.Result, appendItem func(*table.Array, []byte) error) (err error) {
	switch {
	case value.Type == gjson.Null:
		out.AppendNulls(1)
	case value.IsArray() != out.Field.IsList() || value.IsObject():
		out.AppendNulls(1)
		err = errors.New("its lists are not nested evenly")
	case value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool {
			err = appendJSON(&out.Children[0], item, appendItem)
			return err == nil
		})
		out.EndList()
	case value.Type == gjson.String:
		err = appendItem(out, []byte(value.Str))
	default:
		err = appendItem(out, []byte(laxjson.Raw(value)))
	}
	return err
}

package jsonl

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/schema"
)

// maxNesting bounds the objects and lists of a row, and maxDepth those that are looked into.
const maxNesting, maxDepth = 64, 12

// Member is a key of a row, and its value as it was written.
type Member struct {
	Key, Value []byte
	// Type is JSON for an integer of more than 64 bits.
	Type schema.Type
	// Number is the value of a number, rounded.
	Number float64
	// Parent is the place of the member that holds it, or schema.Top.
	Parent int
}

// Row is one JSON object. It keeps its memory from one Scan to the next.
type Row struct {
	// Members hold until the next Scan.
	Members []Member
	// HasSameKeys, if set, says that the last Scan found the same keys in the same order.
	HasSameKeys bool
	// OnlyTypes is for a caller that needs only the Type of a number, unless it is a long integer.
	OnlyTypes bool

	flat flatScan
}

// Scan lists the members at the top, or says why the text is no row.
func (r *Row) Scan(text []byte) (fault string) {
	if r.scanFlat(text) {
		return ""
	}
	r.Members = r.Members[:0]
	r.HasSameKeys = false
	r.flat.leads = r.flat.leads[:0]
	if !utf8.Valid(text) {
		return "it is not UTF-8"
	}
	if laxjson.Depth(text) > maxNesting {
		return fmt.Sprintf("it is nested more than %d deep", maxNesting)
	}
	object, _ := laxjson.Parse(text)
	if !object.IsObject() {
		return "it is not one whole JSON object"
	}
	r.addMembers(object, schema.Top)
	return ""
}

// Descend adds the members of the objects within, and reports whether there were any.
func (r *Row) Descend() bool {
	own := len(r.Members)
	from := 0
	for range maxDepth {
		to := len(r.Members)
		for at := from; at < to; at++ {
			if m := r.Members[at]; m.Type == schema.Object {
				r.addMembers(laxjson.ParseValid(m.Value), at)
			}
		}
		from = to
	}
	return len(r.Members) > own
}

func (r *Row) addMembers(object gjson.Result, parent int) {
	object.ForEach(func(key, value gjson.Result) bool {
		m := memberOf(value)
		m.Key = []byte(key.Str)
		m.Parent = parent
		r.Members = append(r.Members, m)
		return true
	})
}

// Value reads one that is known to be valid.
func Value(text []byte) Member { return memberOf(laxjson.ParseValid(text)) }

// TypeOf is that of a Value.
func TypeOf(text []byte) schema.Type {
	switch text[0] {
	case '[':
		return schema.List
	case '{':
		return schema.Object
	case '"':
		return schema.Text
	}
	return Value(text).Type
}

func memberOf(value gjson.Result) Member {
	return Member{Value: []byte(laxjson.Raw(value)), Type: typeOf(value), Number: laxjson.Float(value)}
}

func typeOf(value gjson.Result) schema.Type {
	switch {
	case value.Type == gjson.Null:
		return schema.Unknown
	case value.IsBool():
		return schema.Boolean
	case value.Type == gjson.String:
		return schema.Text
	case value.IsArray():
		return schema.List
	case value.IsObject():
		return schema.Object
	case strings.ContainsAny(value.Raw, ".eEIN"):
		return schema.Number
	}
	if _, err := strconv.ParseInt(value.Raw, 10, 64); err != nil {
		return schema.JSON
	}
	return schema.Integer
}

// IsObject reports whether a row's text can be read.
func IsObject(text []byte) bool {
	row := spareRows.Get().(*Row)
	defer spareRows.Put(row)
	return row.Scan(text) == ""
}

var spareRows = sync.Pool{New: func() any { return &Row{OnlyTypes: true} }}

// Keys lists those of the members, with a prefix before each at the top.
func (r *Row) Keys(prefix string) (keys schema.Keys) {
	for _, m := range r.Members {
		if m.Parent == schema.Top {
			keys = keys.With(prefix+string(m.Key), m.Parent)
		} else {
			keys = keys.With(string(m.Key), m.Parent)
		}
	}
	return keys
}

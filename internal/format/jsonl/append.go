package jsonl

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// NotInFirstLines is the advice for what a pipe brings after its keys and types were learnt.
const NotInFirstLines = "read the lines from a file, not a pipe"

// AppendStrict appends the value as any reader takes it, on one line and safe to print.
func (m *Member) AppendStrict(dst []byte) []byte {
	// NaN and Infinity end in letters.
	isPlain := m.Type != schema.Number || m.Value[len(m.Value)-1] <= '9'
	isBeyondASCII := func(c byte) bool { return c > '~' }
	if isPlain && !m.Type.IsNested() && !slices.ContainsFunc(m.Value, isBeyondASCII) {
		return append(dst, m.Value...)
	}
	return laxjson.AppendStrict(dst, m.Value)
}

// Text is a string without its quotes and escapes, and any other value as it was written.
func (m *Member) Text() []byte {
	switch {
	case m.Type != schema.Text:
		return m.Value
	case bytes.IndexByte(m.Value, '\\') < 0:
		return m.Value[1 : len(m.Value)-1]
	}
	return []byte(gjson.ParseBytes(m.Value).Str)
}

// AppendTo appends exactly one value to a column. The fault says why that is not the member's.
func (m *Member) AppendTo(a *table.Array) (fault string) {
	switch f := a.Field; {
	case m.Type == schema.Unknown:
		a.AppendNulls(1)
	case f.Is(table.RawJSON):
		a.Values = m.AppendStrict(a.Values)
		a.AppendBytes(nil)
	case f.IsText():
		a.AppendBytes(m.Text())
	case f.Kind == table.Float && (m.Type == schema.Number || m.Type == schema.Integer):
		a.AppendWord(math.Float64bits(m.Number))
	case f.Kind == table.Int && m.Type == schema.Integer:
		value, _ := strconv.ParseInt(string(m.Value), 10, 64)
		a.AppendWord(uint64(value))
	case f.Kind == table.Bool && string(m.Value) == "true":
		a.AppendFixed([]byte{1})
	case f.Kind == table.Bool && string(m.Value) == "false":
		a.AppendFixed([]byte{0})
	case f.IsList() && m.Type == schema.List, f.Kind == table.Map && m.Type == schema.Object:
		return m.appendItems(a)
	case f.Kind == table.Struct && m.Type == schema.Object:
		var inner Row
		inner.addMembers(laxjson.ParseValid(m.Value), schema.Top)
		defer a.EndStruct()
		return appendMembers(a.Children, nil, inner.Members)
	default:
		a.AppendNulls(1)
		return fmt.Sprintf("%s is not of the type that the first lines gave its key; %s",
			errtext.Quote(m.Value), NotInFirstLines)
	}
	return ""
}

func (m *Member) appendItems(a *table.Array) (fault string) {
	items := &a.Children[0]
	laxjson.ParseValid(m.Value).ForEach(func(key, value gjson.Result) bool {
		item := memberOf(value)
		if a.Field.Kind != table.Map {
			fault = cmp.Or(fault, item.AppendTo(items))
			return true
		}
		number, err := strconv.ParseInt(key.Str, 10, 64)
		if err != nil {
			fault = fmt.Sprintf("key %s is no integer, as those before it were", errtext.Quote(key.Str))
			return false
		}
		items.Children[0].AppendWord(uint64(number))
		fault = cmp.Or(fault, item.AppendTo(&items.Children[1]))
		items.EndStruct()
		return true
	})
	a.EndList()
	return fault
}

// appendMembers appends one value to each column. Without an index of their names, it searches them.
func appendMembers(columns []table.Array, index map[string]int, members []Member) (fault string) {
	length := 0
	if len(columns) > 0 {
		length = columns[0].Len
	}
	for i := range members {
		m := &members[i]
		at, isKnown := index[string(m.Key)]
		if index == nil {
			at = slices.IndexFunc(columns, func(a table.Array) bool { return a.Field.Name == string(m.Key) })
			isKnown = at >= 0
		}
		switch {
		case !isKnown && m.Type == schema.Unknown:
		case !isKnown && string(m.Key) == wire.ErrorColumn:
			fault = string(m.Text())
		case !isKnown:
			fault = fmt.Sprintf("key %s is not in the first lines; %s", errtext.Quote(m.Key), NotInFirstLines)
		case columns[at].Len > length:
			fault = fmt.Sprintf("key %s is given twice", errtext.Quote(m.Key))
		default:
			fault = cmp.Or(fault, m.AppendTo(&columns[at]))
		}
	}
	for i := range columns {
		if columns[i].Len == length {
			columns[i].AppendAbsent()
		}
	}
	return fault
}

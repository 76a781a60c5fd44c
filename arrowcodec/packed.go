package arrowcodec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

var (
	byteField = &arrowipc.Field{Kind: arrowipc.Int, Width: 1}
	cellField = &arrowipc.Field{Kind: arrowipc.Utf8, Width: 4, Metadata: []arrowipc.KeyValue{{Key: wire.CellsKey, Value: wire.CellsValue}}}
)

// putPacked unpacks a value into lists of its own, and writes those like any others.
func (s *source) putPacked(m *Message, a *arrowipc.Array, i, row, at int) error {
	unpacked := *s
	unpacked.packed, unpacked.decimal = false, ""
	var list *arrowipc.Array
	switch {
	case a == nil || s.cells && cells.IsMissing(bytes.TrimSpace(a.Bytes(i))):
		unpacked.lengths = s.input.Shape
	case !s.cells:
		list = &arrowipc.Array{}
		list.Reset(arrowipc.NewField("", arrowipc.List, byteField))
		list.Children[0].AppendFixed(a.Bytes(i))
		list.EndList()
		unpacked.lengths = []int{anyLength}
	case !bytes.HasPrefix(bytes.TrimSpace(a.Bytes(i)), []byte("[")) || isText(s.input.Type) && !laxjson.Valid(a.Bytes(i)):
		if unpacked.decimal = s.decimal; !unpacked.fit(s.input.Shape) {
			return fmt.Errorf("%s is one value, and the model takes %v; write a list as JSON, as in [1, 2]", errtext.Quote(a.Bytes(i)), s.input.Shape)
		}
		return unpacked.putRow(m, a, i, row, at)
	default:
		var depth int
		var err error
		if list, depth, err = listFromJSON(a.Bytes(i)); err != nil {
			return err
		}
		// A string inside JSON is what it says.
		unpacked.lengths, unpacked.cells = slices.Repeat([]int{anyLength}, depth), s.input.Type != model.Text && s.input.Type != model.Bytes
	}
	if list != nil && !unpacked.fit(s.input.Shape) {
		return fmt.Errorf("its lists are nested %d deep, and the model takes shape %v", unpacked.depth(), s.input.Shape)
	}
	return unpacked.putRow(m, list, 0, row, at)
}

const maxJSONDepth = 8

func listFromJSON(cell []byte) (list *arrowipc.Array, depth int, err error) {
	value, valid := laxjson.Parse(cell)
	if !valid {
		return nil, 0, fmt.Errorf("%s is not a list in JSON, such as [1, 2.5, null]", errtext.Quote(cell))
	}
	field := cellField
	for inner := value; inner.IsArray() && depth < maxJSONDepth; inner = inner.Get("0") {
		field, depth = arrowipc.NewField("", arrowipc.List, field), depth+1
	}
	list = &arrowipc.Array{}
	list.Reset(field)
	if !appendJSON(list, value) {
		return nil, 0, errors.New("its lists are not nested evenly")
	}
	return list, depth, nil
}

func appendJSON(a *arrowipc.Array, value gjson.Result) (ok bool) {
	switch ok = true; {
	case value.Type == gjson.Null:
		a.AppendNulls(1)
	case value.IsArray() != a.Field.IsList() || value.IsObject():
		return false
	case value.IsArray():
		value.ForEach(func(_, item gjson.Result) bool { ok = appendJSON(&a.Children[0], item); return ok })
		a.EndList()
	case value.Type == gjson.String:
		a.AppendBytes([]byte(value.Str))
	default:
		a.AppendBytes([]byte(laxjson.Raw(value)))
	}
	return ok
}

// Package tensors turns a model's tensors into Arrow arrays, and back.
package tensors

import (
	"errors"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// Field is the type of a row of that shape, or nil if there is none. It uses lists
// of open length, since Parquet readers fail on a null one of fixed size.
func Field(t model.DataType, shape []int) *table.Field {
	f := table.NewField("item", table.Int)
	switch {
	case t == model.Bool:
		f.Kind = table.Bool
	case t == model.Bytes:
		f = table.NewField(f.Name, table.Binary)
	case IsText(t):
		f = table.NewField(f.Name, table.Utf8)
	case t == model.BFloat16:
		f.Kind = table.Float
		f.Width = 4
	case number.IsFloatType(t):
		f.Kind = table.Float
		f.Width = t.Size()
	case t.Size() > 0:
		f.Width = t.Size()
		f.Signed = number.IsSignedType(t)
	default:
		return nil
	}
	if slices.ContainsFunc(shape, func(size int) bool { return size != 1 }) {
		for range shape {
			f = table.NewField(f.Name, table.List, f)
		}
	}
	return f
}

// Append appends count items of t, each of the given shape, from item first on.
func Append(a *table.Array, t *model.Tensor, shape []int, first, count int) {
	size := t.Type.Size()
	if a.Field.Kind != table.List && size > 0 && t.Valid == nil && t.Type != model.BFloat16 {
		a.AppendFixed(t.Data[first*size : (first+count)*size])
		return
	}
	for i := first; i < first+count; i++ {
		switch {
		case a.Field.Kind == table.List:
			Append(&a.Children[0], t, shape[1:], i*shape[0], shape[0])
			a.EndList()
		case t.Valid != nil && !t.Valid[i]:
			a.AppendNulls(1)
		case size == 0:
			a.AppendBytes(t.Bytes(i))
		case t.Type == model.BFloat16:
			a.AppendFixed([]byte{0, 0, t.Data[2*i], t.Data[2*i+1]})
		default:
			a.AppendFixed(t.Data[i*size:][:size])
		}
	}
}

// ToArray takes a tensor whose data fits its shape. The array has a value for each row.
func ToArray(t model.Tensor) (*table.Array, error) {
	if t.Type == model.Arrow {
		return parseColumn(t)
	}
	field := Field(t.Type, t.Shape[1:])
	if field == nil {
		return nil, fmt.Errorf("is %s", t.Type)
	}
	a := &table.Array{}
	a.Reset(field)
	Append(a, &t, t.Shape[1:], 0, t.Shape[0])
	return a, nil
}

func parseColumn(t model.Tensor) (*table.Array, error) {
	parsed, err := ipc.ParseOwn(t.Data)
	if err != nil {
		return nil, fmt.Errorf("is no Arrow stream: %w", err)
	}
	if len(parsed.Batches) != 1 || len(parsed.Schema.Fields) != 1 || parsed.Rows() != t.Shape[0] {
		return nil, errors.New("is not one batch of one column, with a value for each row")
	}
	return &parsed.Batches[0].Columns[0], nil
}

// AsArrow wraps any array in a tensor.
func AsArrow(name string, a table.Array) model.Tensor {
	batch := table.Batch{Rows: a.Len, Columns: []table.Array{a}}
	data := ipc.AppendStream(nil, table.New([]*table.Field{a.Field}, nil, batch))
	return model.Tensor{Name: name, Type: model.Arrow, Shape: []int{a.Len}, Data: data}
}

// ArrowSpec declares an output that AsArrow makes of such an array.
func ArrowSpec(f *table.Field) model.TensorSpec {
	schema := ipc.AppendStream(nil, table.New([]*table.Field{f}, nil))
	return model.TensorSpec{Name: f.Name, Type: model.Arrow, Schema: schema}
}

// FromArray gives a plain tensor for numbers, booleans and texts, and for lists of them
// that have one length. Any other array becomes a tensor of type Arrow.
func FromArray(name string, a *table.Array) model.Tensor {
	t := model.Tensor{Name: name, Shape: []int{a.Len}}
	values := a
	for values.Field.Kind == table.FixedList && values.Nulls == 0 {
		t.Shape = append(t.Shape, values.Field.Size)
		values = &values.Children[0]
	}
	t.Type = typeOf(values.Field)
	switch t.Type {
	case model.Arrow:
		return AsArrow(name, *a)
	case model.Text:
		t.Offsets = []int{0}
		for i := range values.Len {
			t.Data = append(t.Data, values.Bytes(i)...)
			t.Offsets = append(t.Offsets, len(t.Data))
		}
	case model.Bool:
		for i := range values.Len {
			t.Data, _ = number.Bool(values.Bool(i)).Append(t.Data, model.Bool)
		}
	default:
		t.Data = values.Values[:values.Len*t.Type.Size()]
	}
	if values.Nulls > 0 {
		t.Valid = make([]bool, values.Len)
		for i := range t.Valid {
			t.Valid[i] = values.Marked(i)
		}
	}
	return t
}

func typeOf(f *table.Field) model.DataType {
	if f.IsText() {
		return model.Text
	}
	for t := model.Bool; t <= model.Float64; t++ {
		if t != model.BFloat16 && Field(t, nil).Type() == f.Type() {
			return t
		}
	}
	return model.Arrow
}

// Package jsonvalues makes a column of the JSON values in a model's reply.
package jsonvalues

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// maxDepth is that of lists. Deeper ones are kept as JSON text.
const maxDepth = 8

const item = "item"

// Boolean is the first of the types that a value may have.
func Boolean() *table.Field { return table.NewField(item, table.Bool) }

// Integer has 64 bits.
func Integer() *table.Field { return table.NewNumber(item, table.Int, 8) }

// Number is a float of 64 bits.
func Number() *table.Field { return table.NewNumber(item, table.Float, 8) }

// Text also holds an object, as JSON.
func Text() *table.Field { return table.NewField(item, table.Utf8) }

// List has any length.
func List(of *table.Field) *table.Field { return table.NewField(item, table.List, of) }

// TypeOf holds all the values, or is nil if they are of several kinds.
func TypeOf(values []gjson.Result) *table.Field { return typeOfAll(values, 0) }

func typeOfAll(values []gjson.Result, depth int) *table.Field {
	var items []gjson.Result
	var hasBoolean, hasInteger, hasFloat, hasText, hasList bool
	for _, value := range values {
		switch {
		case value.Type == gjson.Null:
		case value.IsBool():
			hasBoolean = true
		case value.Type == gjson.Number:
			_, err := strconv.ParseInt(value.Raw, 10, 64)
			hasInteger = hasInteger || err == nil
			hasFloat = hasFloat || err != nil
		case value.IsArray() && depth < maxDepth:
			hasList = true
			items = append(items, value.Array()...)
		default:
			hasText = true
		}
	}
	hasNumber := hasInteger || hasFloat
	kinds := slices.DeleteFunc([]bool{hasBoolean, hasNumber, hasText, hasList}, func(has bool) bool { return !has })
	switch {
	case len(kinds) > 1:
		return nil
	case hasBoolean:
		return Boolean()
	case hasFloat:
		return Number()
	case hasInteger:
		return Integer()
	case hasText:
		return Text()
	case !hasList:
		return table.NewField(item, table.Null)
	}
	if of := typeOfAll(items, depth+1); of != nil {
		return List(of)
	}
	return nil
}

// Tensor takes values of the field's kind. One that does not exist is a null.
func Tensor(name string, f *table.Field, values []gjson.Result) (model.Tensor, error) {
	var column table.Array
	column.Reset(f)
	for _, value := range values {
		if err := appendValue(&column, value); err != nil {
			return model.Tensor{}, err
		}
	}
	return tensors.FromArray(name, &column), nil
}

func appendValue(a *table.Array, value gjson.Result) error {
	switch kind := a.Field.Kind; {
	case value.Type == gjson.Null:
		a.AppendNulls(1)
	case kind == table.Bool:
		encoded, _ := number.Bool(value.Bool()).Append(nil, model.Bool)
		a.AppendFixed(encoded)
	case kind == table.Int:
		return appendInteger(a, value)
	case kind == table.Float:
		return appendFloat(a, value)
	case kind == table.List:
		for _, one := range value.Array() {
			if err := appendValue(&a.Children[0], one); err != nil {
				return err
			}
		}
		a.EndList()
	case value.Type == gjson.String:
		a.AppendBytes([]byte(value.Str))
	default:
		a.AppendBytes([]byte(laxjson.Raw(value)))
	}
	return nil
}

// appendFloat rounds no integer, which may be an id.
func appendFloat(a *table.Array, value gjson.Result) error {
	isLongInteger := math.Abs(value.Num) >= 1<<53 && strings.Trim(value.Raw, "-0123456789") == ""
	if isLongInteger && strconv.FormatFloat(value.Num, 'f', -1, 64) != value.Raw {
		return fmt.Errorf("%s would be rounded in a column of floats", errtext.Quote(value.Raw))
	}
	a.AppendWord(math.Float64bits(laxjson.Float(value)))
	return nil
}

// appendInteger also takes 3.0, as JSON Schema does.
func appendInteger(a *table.Array, value gjson.Result) error {
	whole, err := strconv.ParseInt(value.Raw, 10, 64)
	if err != nil && value.Num == math.Trunc(value.Num) && math.Abs(value.Num) <= 1<<53 {
		whole, err = int64(value.Num), nil
	}
	if err != nil {
		return fmt.Errorf("%s is no integer of 64 bits", errtext.Quote(value.Raw))
	}
	a.AppendWord(uint64(whole))
	return nil
}

// Spec declares the output that Tensor makes for the field.
func Spec(name string, f *table.Field) model.TensorSpec {
	empty, _ := Tensor(name, f, nil)
	spec := model.TensorSpec{Name: name, Type: empty.Type}
	if empty.Type == model.Arrow {
		spec.Schema = empty.Data
	}
	return spec
}

package expr

import (
	"math"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// This file turns columns into vectors, and back.

func typeOf(f *table.Field) Type {
	switch f = f.Decoded(); {
	case f.Kind == table.Null:
		return Null
	case f.Kind == table.Bool:
		return Boolean
	case f.Kind == table.Int, f.Kind == table.Decimal && f.Scale == 0:
		return Integer
	case f.Kind == table.Float, f.Kind == table.Decimal:
		return Double
	case f.Kind == table.Timestamp:
		return Moment
	case f.Kind == table.Date:
		return Date
	case f.IsText():
		return Untyped
	}
	return Other
}

func read(out *Vector, t Type, column *table.Array, fail func(int, error)) {
	switch f := column.Field; {
	case f.Kind == table.Float && f.Width == 8:
		copy(out.Floats, model.Values[float64](model.Tensor{Type: model.Float64, Data: column.Values}))
	case f.Kind == table.Float && f.Width == 4:
		singles := model.Values[float32](model.Tensor{Type: model.Float32, Data: column.Values})
		for row := range out.Floats {
			out.Floats[row] = float64(singles[row])
		}
	case f.Width == 8 && (f.Kind == table.Int && f.Signed || f.Kind == table.Timestamp && f.Unit == microseconds):
		copy(out.Ints, model.Values[int64](model.Tensor{Type: model.Int64, Data: column.Values}))
	case f.Kind == table.Int && f.Signed:
		for row := range out.Ints {
			out.Ints[row] = column.Int(row)
		}
	default:
		for row := range out.states {
			value, err := looseAt(column, row)
			if err == nil {
				err = out.set(t, row, value)
			}
			if err != nil {
				fail(row, err)
			}
		}
	}
	for row := range column.Unmarked(0, len(out.states)) {
		out.states[row] = null
	}
}

// set takes a value of that type.
func (v *Vector) set(t Type, row int, value loose) (err error) {
	switch t {
	case Untyped, Other:
		v.loose[row] = value
	case Double:
		n, _ := number.At(value.Array, value.at)
		v.Floats[row] = n.Float64()
	case Moment, Date:
		v.Ints[row], err = microsOf(value)
	default:
		n, _ := number.At(value.Array, value.at)
		v.Ints[row], err = rounded(n, math.Round)
	}
	return err
}

// microseconds is a Field's Unit.
const microseconds = 2

func microsOf(value loose) (int64, error) {
	count, f := value.Int(value.at), value.Field
	switch {
	case f.Kind == table.Date && f.Width == 4:
		return multiply(count, day)
	case f.Kind == table.Date:
		return multiply(count, 1000)
	case f.Unit == microseconds:
		return count, nil
	case f.Unit > microseconds:
		return floorDiv(count, 1000), nil
	}
	return multiply(count, int64(math.Pow10(3*(microseconds-f.Unit))))
}

// unwrapping reads the items of a list as their type.
func unwrapping(t Type) overload {
	return overload{[]Type{Other}, t, func(out *Vector, in []*Vector, fail func(int, error)) {
		out.takeWorst(in[0])
		for row, value := range in[0].loose {
			if out.states[row] != present {
				continue
			}
			if err := out.set(t, row, value); err != nil {
				fail(row, err)
			}
		}
	}}
}

// looseField is the type that holds the Untyped values of all the steps, and leaves them as untyped as they are.
func looseField(steps []*step) *table.Field {
	field := plainText
	for _, s := range steps {
		switch {
		case s.gives != Untyped || s.field == nil:
		case s.field.Is(table.RawJSON):
			return jsonItem
		case cells.Untyped(s.field.Decoded()):
			field = s.field.Decoded()
		}
	}
	return field
}

// Passes is the input that a root only names, or -1.
func (b *Bound) Passes(root int) int { return b.roots[root].input }

// Field is the type of a root's column.
func (b *Bound) Field(root int, name string) *table.Field {
	var f table.Field
	switch s := b.roots[root]; {
	case s.input >= 0:
		f = *s.field
	case s.gives == Other:
		f = *table.Plain(s.field, false)
	case s.gives == Untyped:
		f = *looseField([]*step{s})
	default:
		f = *fieldsOfTypes[s.gives]
	}
	f.Name = name
	f.Nullable = true
	f.Traits &^= table.Derived | table.Windowed
	return &f
}

var fieldsOfTypes = map[Type]*table.Field{
	Null:    table.NewField("", table.Null),
	Boolean: table.NewField("", table.Bool),
	Integer: table.NewNumber("", table.Int, 8),
	Double:  table.NewNumber("", table.Float, 8),
	Text:    plainText,
	Moment:  table.NewMoment(""),
	Clock:   {Kind: table.Timestamp, Width: 8, Unit: table.NewMoment("").Unit},
	Date:    {Kind: table.Date, Width: 4},
}

// Column writes a root that does not only pass an input on, in the memory of out. A row that has failed is null.
func (r *Runner) Column(out *table.Array, root int, f *table.Field) (err error) {
	v, t := r.Root(root), r.Type(root)
	if t == Other {
		var pieces table.Pieces
		for row, value := range v.loose {
			if v.IsNull(row) {
				value = loose{}
			}
			pieces.Add(value.Array, value.at, value.at+1)
		}
		*out, err = pieces.Join(f, table.MaxBytes)
		return err
	}
	out.Reset(f)
	if f.Layout() == table.LayoutFixed || f.Layout() == table.LayoutBits {
		v.appendRows(out, t, 0, len(v.states))
		v.markGaps(out)
		return nil
	}
	for row, own := range v.states {
		if own == present {
			v.appendRows(out, t, row, row+1)
		} else {
			out.AppendNulls(1)
		}
	}
	if len(out.Values) > table.MaxBytes {
		return table.ErrTooLarge
	}
	return nil
}

// markGaps also clears their values, which may be those of an earlier table.
func (v *Vector) markGaps(out *table.Array) {
	for _, gap := range []state{null, failed} {
		for row := v.next(gap, 0); row >= 0; row = v.next(gap, row+1) {
			out.SetNull(row)
		}
	}
}

// appendRows takes an empty array for booleans.
func (v *Vector) appendRows(out *table.Array, t Type, from, to int) {
	switch t {
	case Double:
		out.AppendFixed(model.NewTensor("", v.Floats[from:to], 1).Data)
		return
	case Integer, Moment, Clock:
		out.AppendFixed(model.NewTensor("", v.Ints[from:to], 1).Data)
		return
	case Boolean:
		out.Len = to - from
		out.Values = append(out.Values, make([]byte, table.BitmapSize(out.Len))...)
		for i, value := range v.Ints[from:to] {
			out.Values[i/8] |= byte(value&1) << (i % 8)
		}
		return
	}
	for row := from; row < to; row++ {
		switch {
		case t == Date:
			days := v.Ints[row] / day
			out.AppendFixed([]byte{byte(days), byte(days >> 8), byte(days >> 16), byte(days >> 24)})
		case t == Text:
			out.AppendBytes(v.Texts[row])
		case out.Field.Is(table.RawJSON) && !v.loose[row].isJSON():
			out.AppendBytes(table.AppendJSONString(nil, v.loose[row].text()))
		default:
			out.AppendBytes(v.loose[row].Bytes(v.loose[row].at))
		}
	}
}

// AppendKey spells a root's value so that equal ones are equal texts, whatever their type and format.
func (r *Runner) AppendKey(key []byte, root, row int) []byte {
	v := r.Root(root)
	switch t := r.Type(root); t {
	case Untyped, Other:
		return schema.AppendValue(key, v.loose[row].Array, v.loose[row].at)
	case Text:
		return append(key, v.Texts[row]...)
	case Integer:
		return number.Int(v.Ints[row]).AppendText(key)
	}
	var one table.Array
	one.Reset(fieldsOfTypes[r.Type(root)])
	v.appendRows(&one, r.Type(root), row, row+1)
	return schema.AppendValue(key, &one, 0)
}

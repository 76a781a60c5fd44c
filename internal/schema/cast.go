package schema

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// Cast copies an array to a plain type. It fails at the first value that would change.
// A column of only nulls can have any type.
func Cast(a *table.Array, to *table.Field) (out table.Array, err error) {
	defer table.Catch(&err)
	if a.Nulls == a.Len {
		return table.Nulls(to, a.Len), nil
	}
	if !isBuildable(to) {
		return out, fmt.Errorf("it is %s, which cannot become %s", a.Field.Type(), to.Type())
	}
	out.Reset(to)
	for i := range a.Len {
		if !appendValue(&out, a, i) {
			return out, fmt.Errorf("%s is %s, and %s does not hold it",
				errtext.Quote(table.AppendText(nil, a, i)), a.Field.Type(), to.Type())
		}
	}
	return out, nil
}

func isBuildable(f *table.Field) bool {
	isOther := func(child *table.Field) bool { return !isBuildable(child) }
	switch f.Layout() {
	case table.LayoutNull, table.LayoutBits, table.LayoutFixed, table.LayoutBytes, table.LayoutList, table.LayoutStruct:
		return !slices.ContainsFunc(f.Children, isOther)
	default:
		return false
	}
}

func appendValue(out, a *table.Array, i int) bool {
	a, i = a.At(i)
	if a == nil {
		out.AppendNulls(1)
		return true
	}
	switch from, to := a.Field, out.Field; {
	case isNumber(from) && isNumber(to):
		return appendNumber(out, a, i)
	case from.IsText() && to.IsText(), from.IsBinary() && to.Kind == table.Binary:
		out.AppendBytes(a.Bytes(i))
	case from.IsList() && to.IsList(), from.Kind == table.Map && to.Kind == table.Map:
		return appendItems(out, a, i)
	case from.Kind != to.Kind:
		return false
	case to.Kind == table.Struct:
		return appendFields(out, a, i)
	case to.Kind == table.Bool:
		out.AppendFixed([]byte{a.Values[i/8] >> (i % 8) & 1})
	case to.Kind == table.Decimal:
		return appendScaled(out, a.Bytes(i), to.Scale-from.Scale, powerOfTen(to.Precision))
	case hasUnit(to) && from.HasZone() == to.HasZone():
		return appendScaled(out, a.Bytes(i), 3*(to.Unit-from.Unit), new(big.Int).Lsh(big.NewInt(1), uint(8*to.Width-1)))
	case from.Type() == to.Type():
		out.AppendFixed(a.Bytes(i))
	default:
		return false
	}
	return true
}

func appendNumber(out, a *table.Array, i int) bool {
	value, _ := number.At(a, i)
	whole, isWhole := value.Whole()
	bits := whole.Magnitude
	switch f := out.Field; {
	case f.Kind == table.Float && f.Width == 8:
		bits = math.Float64bits(value.Float64())
	case f.Kind == table.Float && f.Width == 4:
		bits = uint64(math.Float32bits(float32(value.Float64())))
	case f.Kind == table.Float || !isWhole:
		return false
	case whole.Negative:
		bits = -bits
	}
	var word [8]byte
	out.AppendFixed(binary.LittleEndian.AppendUint64(word[:0], bits)[:out.Field.Width])
	stored, _ := number.At(out, out.Len-1)
	return stored.Canonical() == value.Canonical() || stored.IsNaN() && value.IsNaN()
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// appendScaled moves the point of a little-endian integer by so many digits. Its size has to stay below limit.
func appendScaled(out *table.Array, stored []byte, digits int, limit *big.Int) bool {
	bigEndian := slices.Clone(stored)
	slices.Reverse(bigEndian)
	value := new(big.Int).SetBytes(bigEndian)
	if bigEndian[0] >= 0x80 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
	}
	value.Mul(value, powerOfTen(max(digits, 0)))
	_, lost := value.QuoRem(value, powerOfTen(max(-digits, 0)), new(big.Int))
	if lost.Sign() != 0 || value.CmpAbs(limit) >= 0 {
		return false
	}
	width := out.Field.Width
	scaled := value.Mod(value, new(big.Int).Lsh(big.NewInt(1), uint(8*width))).FillBytes(make([]byte, width))
	slices.Reverse(scaled)
	out.AppendFixed(scaled)
	return true
}

func appendItems(out, a *table.Array, i int) bool {
	from, to := a.Items(i)
	for item := from; item < to; item++ {
		if !appendValue(&out.Children[0], &a.Children[0], item) {
			return false
		}
	}
	out.EndList()
	return true
}

func appendFields(out, a *table.Array, i int) bool {
	found := 0
	for c, f := range out.Field.Children {
		at := indexOf(a.Field.Children, f.Name)
		if at < 0 {
			out.Children[c].AppendNulls(1)
			continue
		}
		found++
		if !appendValue(&out.Children[c], &a.Children[at], i) {
			return false
		}
	}
	out.EndStruct()
	return found == len(a.Children)
}

// Conform is table.Conform, which also casts where no value changes.
func Conform(from []*table.Field, batch table.Batch, to []*table.Field) (table.Batch, error) {
	from = slices.Clone(from)
	batch.Columns = slices.Clone(batch.Columns)
	for i, at := range table.Places(from, to) {
		if at < 0 || to[at].Holds(from[i]) {
			continue
		}
		if cast, err := Cast(&batch.Columns[i], to[at]); err == nil {
			from[i] = to[at]
			batch.Columns[i] = cast
		}
	}
	return table.Conform(from, batch, to)
}

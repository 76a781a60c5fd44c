package cells

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// Reader turns cells into values. A missing cell becomes a null.
type Reader struct {
	Want schema.Type
	Spelling
	// AsPandas takes for missing all that read_csv does, in texts too.
	AsPandas bool
	// Categories are the model's, by name. AreNumbers says that it matches them by value.
	Categories map[string]int
	AreNumbers bool
	// Advice, if set, is added to the error for text that is not a number.
	Advice string

	// ListDepth, if not zero, lets a cell hold a JSON list that is nested up to so deep.
	ListDepth int
	// NeedsList says that one value is not enough.
	NeedsList bool
	// TakesAnyText lets a JSON value of any type stand for its text.
	TakesAnyText bool
	// Shape is the model's, for errors.
	Shape []int
}

// JSON is the type of a cell that holds a JSON list or object, for a model that takes any value.
var JSON = table.NewField("json", table.Utf8)

var (
	floatField = table.NewNumber("", table.Float, 8)
	boolField  = table.NewField("", table.Bool)
	textField  = table.NewField("", table.Utf8)
	intField   = table.NewNumber("", table.Int, 8)
	uintField  = &table.Field{Kind: table.Int, Width: 8}

	numberField   = table.NewUnion(floatField, intField, uintField)
	anythingField = table.NewUnion(floatField, intField, uintField, boolField, textField, JSON)
)

// The members of numberField and anythingField.
const (
	floatMember = iota
	intMember
	uintMember
	boolMember
	textMember
	jsonMember
)

// Field is the type that a column becomes whose cells lie in lists of that depth.
func (r *Reader) Field(depth int) *table.Field {
	if depth > 0 {
		return table.NewField("", table.List, r.Field(depth-1))
	}
	switch {
	case r.Want == schema.Sparse:
		return sparseField
	case r.ListDepth > 0:
		return listsOf(r.valueField(), r.ListDepth)
	}
	return r.valueField()
}

func (r *Reader) valueField() *table.Field {
	switch r.Want {
	case schema.Number:
		return floatField
	case schema.Exact:
		return numberField
	case schema.Integer:
		return intField
	case schema.Unsigned:
		return uintField
	case schema.Boolean, schema.NullableBoolean:
		return boolField
	case schema.JSON:
		return anythingField
	}
	return textField
}

// Append reads value i of a: a cell, a list of them, a number for a text, or for a nil array a null.
// It appends one value to out, an array of the Reader's Field, even if it fails.
func (r *Reader) Append(out, a *table.Array, i int) (err error) {
	switch {
	case a == nil:
		out.AppendNulls(1)
	case a.Field.Is(table.RawJSON):
		err = r.appendJSONValue(out, a, i)
	case a.Field.IsList():
		from, to := a.Items(i)
		for item := from; item < to && err == nil; item++ {
			cells, at := a.Children[0].At(item)
			err = r.Append(&out.Children[0], cells, at)
		}
		out.EndList()
	case a.Field.Kind == table.Float && math.IsNaN(a.Float(i)):
		out.AppendNulls(1)
	case a.Field.Kind == table.Int, a.Field.Kind == table.Float, a.Field.Kind == table.Decimal:
		out.AppendBytes(schema.AppendValue(nil, a, i))
	default:
		err = r.appendText(out, a.Bytes(i))
	}
	return err
}

func (r *Reader) appendText(out *table.Array, cell []byte) error {
	switch {
	case r.Want == schema.Sparse:
		return appendSparse(out, cell)
	case r.ListDepth > 0:
		return r.appendValueOrList(out, cell)
	}
	return r.appendCell(out, cell)
}

// Parse reads a value that a person gave as a setting, which is never missing.
func (r *Reader) Parse(text string) (*table.Array, int, error) {
	out := &table.Array{}
	out.Reset(r.valueField())
	if err := r.appendValue(out, []byte(text)); err != nil {
		return nil, 0, err
	}
	value, at := out.At(0)
	return value, at, nil
}

func (r *Reader) appendCell(out *table.Array, cell []byte) error {
	if r.isMissing(cell) {
		out.AppendNulls(1)
		return nil
	}
	err := r.appendValue(out, cell)
	if err != nil {
		r.appendFailed(out)
	}
	return err
}

// appendFailed fills the place of a row that fails. Among floats, a null would be counted as one of the column's.
func (r *Reader) appendFailed(out *table.Array) {
	if r.Want == schema.Number {
		appendFloat(out, 0)
	} else {
		out.AppendNulls(1)
	}
}

func (r *Reader) isMissing(cell []byte) bool {
	switch r.Want {
	case schema.Text, schema.JSON:
		isGap := IsMissing(cell) || r.AsPandas && IsMissingNumber(cell) && len(bytes.TrimSpace(cell)) == len(cell)
		return isGap && !r.isCategory(cell)
	case schema.Category:
		trimmed := bytes.TrimSpace(cell)
		isGap := IsMissing(trimmed) || (r.AsPandas || r.AreNumbers) && IsMissingNumber(trimmed)
		return isGap && !r.isCategory(cell) && !r.isCategory(trimmed)
	}
	return IsMissingNumber(cell)
}

// appendValue appends nothing if it fails.
func (r *Reader) appendValue(out *table.Array, cell []byte) error {
	switch r.Want {
	case schema.Text:
		out.AppendBytes(cell)
	case schema.Category:
		name, err := r.category(cell)
		if err != nil {
			return err
		}
		out.AppendBytes(name)
	case schema.Boolean, schema.NullableBoolean:
		return appendBoolean(out, cell)
	case schema.JSON:
		return r.appendGuess(out, cell)
	default:
		return r.appendNumber(out, cell)
	}
	return nil
}

func (r *Reader) isCategory(name []byte) bool {
	_, known := r.Categories[string(name)]
	return known
}

// category is the model's spelling of the cell, if it has one.
func (r *Reader) category(cell []byte) ([]byte, error) {
	if r.AreNumbers {
		return r.plainNumber(cell)
	}
	trimmed := bytes.TrimSpace(cell)
	// pandas writes the integers of a column with gaps as "3.0".
	for _, spelling := range [...][]byte{cell, trimmed, bytes.TrimSuffix(trimmed, []byte(".0"))} {
		if r.isCategory(spelling) {
			return spelling, nil
		}
	}
	if Guess(cell) == schema.Boolean {
		oneOrZero, _ := number.Parse(trimmed)
		if digit := oneOrZero.AppendText(nil); r.isCategory(digit) {
			return digit, nil
		}
	}
	return cell, nil
}

// plainNumber spells a number as number.Parse reads it.
func (r *Reader) plainNumber(cell []byte) ([]byte, error) {
	switch {
	case r.HasLetters && string(cell) == "t":
		return []byte("true"), nil
	case r.HasLetters && string(cell) == "f":
		return []byte("false"), nil
	case r.IsStated && (r.Decimal == Comma || !isPlain(cell)):
		if mark := Mark(cell); mark != "" && mark != r.Decimal {
			return nil, fmt.Errorf("%s is not a number with the decimal mark %q", errtext.Quote(cell), r.Decimal)
		}
	}
	return Number(cell, r.Decimal)
}

func (r *Reader) appendNumber(out *table.Array, cell []byte) error {
	plain, err := r.plainNumber(cell)
	if err != nil {
		return err
	}
	value, isNumber := number.Parse(plain)
	switch {
	case !isNumber && r.Advice != "":
		return fmt.Errorf("%s is text, and %s", errtext.Quote(cell), r.Advice)
	case !isNumber:
		return fmt.Errorf("%s is not a number", errtext.Quote(cell))
	case r.Want == schema.Number:
		appendFloat(out, value.Float64())
	case r.Want == schema.Integer, r.Want == schema.Unsigned:
		var word [8]byte
		if !value.Store(r.Want.InTensor(), word[:]) {
			return fmt.Errorf("%s is not an integer that fits %s", errtext.Quote(cell), r.Want.InTensor())
		}
		out.AppendFixed(word[:])
	default:
		appendExact(out, value)
	}
	return nil
}

func appendFloat(out *table.Array, value float64) {
	var word [8]byte
	out.AppendFixed(binary.LittleEndian.AppendUint64(word[:0], math.Float64bits(value)))
}

// appendExact appends to a union that starts as numberField does.
func appendExact(out *table.Array, value number.Number) {
	var word [8]byte
	member := floatMember
	switch {
	case !value.IsFloat && value.Store(model.Int64, word[:]):
		member = intMember
	case !value.IsFloat && value.Store(model.Uint64, word[:]):
		member = uintMember
	default:
		value.Store(model.Float64, word[:])
	}
	out.Children[member].AppendFixed(word[:])
	out.EndMember(member)
}

func appendBoolean(out *table.Array, cell []byte) error {
	value, err := strconv.ParseBool(string(bytes.TrimSpace(cell)))
	if err != nil {
		return fmt.Errorf("%s is not bool", errtext.Quote(cell))
	}
	var one [1]byte
	number.Bool(value).Store(model.Bool, one[:])
	out.AppendFixed(one[:])
	return nil
}

func (r *Reader) appendGuess(out *table.Array, cell []byte) error {
	switch Guess(cell) {
	case schema.Text:
		out.Children[textMember].AppendBytes(cell)
		out.EndMember(textMember)
	case schema.JSON:
		out.Children[jsonMember].AppendBytes(bytes.TrimSpace(cell))
		out.EndMember(jsonMember)
	case schema.Boolean:
		if err := appendBoolean(&out.Children[boolMember], cell); err != nil {
			return err
		}
		out.EndMember(boolMember)
	default:
		return r.appendNumber(out, cell)
	}
	return nil
}

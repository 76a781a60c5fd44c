package cells

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// Guess tells the type of a cell from its text alone: Boolean, Integer, Number, JSON or Text.
func Guess(cell []byte) schema.Type {
	cell = bytes.TrimSpace(cell)
	if _, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
		return schema.Integer
	}
	plain, _ := Number(cell, Point)
	_, isNumber := number.Parse(plain)
	switch {
	case bytes.EqualFold(cell, []byte("true")) || bytes.EqualFold(cell, []byte("false")):
		return schema.Boolean
	case isNumber:
		return schema.Number
	case len(cell) > 0 && (cell[0] == '[' || cell[0] == '{') && laxjson.Valid(cell):
		return schema.JSON
	}
	return schema.Text
}

// HasLeadingZero holds for a cell such as 007, which may be a number or a code.
func HasLeadingZero(cell []byte) bool {
	cell = bytes.TrimSpace(cell)
	return len(cell) > 1 && cell[0] == '0' && Guess(cell) == schema.Integer
}

// IsHuge holds for an integer that int64 cannot hold, and that a float would round.
func IsHuge(cell []byte) bool {
	const digitsThatFit = 18
	if len(cell) <= digitsThatFit {
		return false
	}
	_, err := strconv.ParseInt(string(cell), 10, 64)
	return err != nil && len(bytes.TrimLeft(bytes.TrimPrefix(cell, []byte("-")), "0123456789")) == 0
}

// Votes counts the values of a column by their types.
type Votes [schema.Sparse + 1]int

// Count takes a column of cells.
func (v *Votes) Count(column *table.Array) {
	for row := range column.Len {
		if a, i := column.At(row); a == nil || IsMissingNumber(a.Bytes(i)) {
			v[schema.Unknown]++
		} else {
			v[Guess(a.Bytes(i))]++
		}
	}
}

// Winner goes by most of the values, so that a few bad ones fail their own rows. It is Unknown if all are missing.
func (v *Votes) Winner() schema.Type {
	winner, most := schema.Unknown, 0
	for _, t := range []schema.Type{schema.Boolean, schema.Integer, schema.JSON, schema.List, schema.Object} {
		votes := v[t]
		if t == schema.Integer {
			votes += v[schema.Number]
		}
		if votes > most {
			winner, most = t, votes
		}
	}
	switch {
	case v[schema.Text] > most/4:
		return schema.Text
	case winner == schema.Integer && v[schema.Number] > 0:
		return schema.Number
	}
	return winner
}

// ErrLeadingZero is for such a cell in a column whose type nobody has said.
func ErrLeadingZero(cell []byte) error {
	return fmt.Errorf("%s could be a number or a code; give the column type: integer or type: text under %s",
		errtext.Quote(cell), setting.Inputs)
}

package arrowcodec

import (
	"bytes"
	"slices"

	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// standIns are the values that a user's data has in place of nulls, such as -999 or "?".
type standIns struct {
	texts   []string
	numbers []number.Number
}

// newStandIns returns nil for none.
func newStandIns(texts []string) *standIns {
	if len(texts) == 0 {
		return nil
	}
	s := &standIns{texts: texts}
	for _, text := range texts {
		if value, isNumber := number.Parse([]byte(text)); isNumber {
			s.numbers = append(s.numbers, value.Canonical())
		}
	}
	return s
}

// standsForNull never holds for one of the model's categories.
func (r *rule) standsForNull(a *table.Array, i int) bool {
	if r.standIns == nil {
		return false
	}
	value, isNumber := number.At(a, i)
	isEqual := func(standIn number.Number) bool {
		// Where a value has 32 bits, -999.9 is not quite -999.9.
		isRounded := r.dataType == model.Float32 || a.Field.Kind == table.Float && a.Field.Width == 4
		return standIn == value.Canonical() || isRounded && float32(standIn.Float64()) == float32(value.Float64())
	}
	switch {
	case isNumber && slices.ContainsFunc(r.standIns.numbers, isEqual):
	case a.Field.IsText() && slices.Contains(r.standIns.texts, string(bytes.TrimSpace(a.Bytes(i)))):
	default:
		return false
	}
	if r.categories == nil {
		return true
	}
	_, isCategory := r.categories.codeOf(a, i)
	return !isCategory
}

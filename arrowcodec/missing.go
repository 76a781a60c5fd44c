package arrowcodec

import (
	"bytes"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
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

// has takes a value that is not null. isRounded says that the model has only 32 bits of it.
func (s *standIns) has(a *table.Array, i int, isRounded bool) bool {
	if s == nil {
		return false
	}
	if a.Field.IsText() {
		return slices.Contains(s.texts, string(bytes.TrimSpace(table.AppendText(nil, a, i))))
	}
	value, isNumber := number.At(a, i)
	// Where a value has 32 bits, -999.9 is not quite -999.9.
	isRounded = isRounded || a.Field.Kind == table.Float && a.Field.Width == 4
	return isNumber && slices.ContainsFunc(s.numbers, func(standIn number.Number) bool {
		return standIn == value.Canonical() || isRounded && float32(standIn.Float64()) == float32(value.Float64())
	})
}

// standsForNull never holds for one of the model's categories.
func (r *rule) standsForNull(a *table.Array, i int) bool {
	isStandIn := r.standIns.has(a, i, r.dataType == model.Float32)
	if !isStandIn || r.categories == nil {
		return isStandIn
	}
	_, isCategory := r.categories.codes[string(table.AppendText(nil, a, i))]
	if !isCategory {
		_, isCategory = r.categories.codeOf(a, i)
	}
	return !isCategory
}

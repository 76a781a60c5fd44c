package arrowcodec

import (
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// These stand where a dictionary's value has no code.
const notLookedUp, noCode = -2, -1

// dictionaryCodes has the model's code for each value of a column's dictionary.
type dictionaryCodes struct {
	dictionary *table.Array
	codes      []int32
}

// encodeCodes is the quick way for a plain column of categories. It leaves nulls and
// unknown categories to encodeRow, and reports false for a column that it does not take.
func (s *source) encodeCodes(p *part, batch *table.Batch, from, to int) bool {
	r, in := s.rule, s.input
	isFloat := r.dataType == model.Float32 || r.dataType == model.Float64
	hasOwnNulls := r.mask != nil || r.standIns != nil
	if !s.isPlain() || r.categories == nil || hasOwnNulls || !isFloat || len(r.categories.names) > 1<<24 {
		return false
	}
	column, out := &batch.Columns[s.at], &p.tensors[in.index]
	codes := p.codesOf(s, column)
	for i := from; i < to; i++ {
		code := int32(noCode)
		switch {
		case codes == nil:
			code = r.lookUp(column.At(i))
		case column.Marked(i):
			index := column.Index(i)
			if codes[index] == notLookedUp {
				codes[index] = r.lookUp(column.Dictionary.At(index))
			}
			code = codes[index]
		}
		switch at := i*in.width + s.offset; {
		case code == noCode:
			s.encodeRow(p, batch, i)
		case out.size == 4:
			le.PutUint32(out.data[4*at:], math.Float32bits(float32(code)))
		default:
			le.PutUint64(out.data[8*at:], math.Float64bits(float64(code)))
		}
	}
	return true
}

func (r *rule) lookUp(a *table.Array, i int) int32 {
	if a == nil {
		return noCode
	}
	if code, isKnown := r.categories.codeOf(a, i); isKnown {
		return int32(code)
	}
	return noCode
}

// codesOf is nil unless the column has a dictionary that is not much longer than itself.
func (p *part) codesOf(s *source, column *table.Array) []int32 {
	if column.Field.Kind != table.Dictionary || column.Dictionary.Len > 16*column.Len {
		return nil
	}
	if p.codes[s].dictionary != column.Dictionary {
		if p.codes == nil {
			p.codes = map[*source]dictionaryCodes{}
		}
		p.codes[s] = dictionaryCodes{column.Dictionary, slices.Repeat([]int32{notLookedUp}, column.Dictionary.Len)}
	}
	return p.codes[s].codes
}

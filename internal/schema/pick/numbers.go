package pick

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// Most features of JSON are read straight into floats. Their columns share one buffer, and have their
// full length from the start.

var rawCell = table.NewRawJSON("", 0)

func (l *Layout) startNumbers(into *Picked) {
	size := 8 * into.Rows
	into.numbers = table.Resize(into.numbers, size*len(l.numbers))
	into.Size += len(into.numbers)
	for i, w := range l.numbers {
		into.Features[w].SetPlain(l.Features[w], into.Rows, into.numbers[i*size:][:size:size])
	}
}

func (l *Layout) setNumbers(r *jsonRow, features []table.Array, row int) {
	for _, w := range l.numbers {
		if m := r.values[w]; m != nil && (m.Type == schema.Number || m.Type == schema.Integer) {
			setFloat(&features[w], row, m.Number)
		} else {
			l.setOther(r, w, &features[w], row)
		}
	}
}

func setFloat(to *table.Array, row int, value float64) {
	binary.LittleEndian.PutUint64(to.Values[8*row:], math.Float64bits(value))
}

// setOther is for a row that has no plain number where one is wanted.
func (l *Layout) setOther(r *jsonRow, w int, to *table.Array, row int) {
	switch m := r.values[w]; {
	case m == nil && r.fault != "":
		// The row has failed. A null would be counted as one of the column's.
		setFloat(to, row, 0)
	case m == nil:
		to.SetNull(row)
		to.MarkAbsent(row)
	case m.Type == schema.Unknown:
		to.SetNull(row)
	default:
		r.cell.Reset(rawCell)
		r.cell.AppendBytes(m.Value)
		r.number.Reset(to.Field)
		if err := l.picker.wants[w].Number.Append(&r.number, &r.cell, 0); err != nil {
			r.fail(fmt.Sprintf("column %s: %v", errtext.Quote(to.Field.Name), err))
		}
		setFloat(to, row, r.number.Float(0))
		if r.number.Nulls > 0 {
			to.SetNull(row)
		}
	}
}

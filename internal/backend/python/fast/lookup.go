package fast

import (
	"math"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/lexicon"
	"github.com/volley-inference/volley/internal/table/number"
)

// tablePlan names the features that follow from one column's category.
type tablePlan struct {
	Column   int
	Features []int32
	// StartsUnseen says that the first made-up row has a value that is no category.
	StartsUnseen bool `json:"starts_unseen"`
}

// noEntry is for a value that Python was not asked about.
const noEntry = -1

// lookup has what Python made of each value of one column. An entry is so many slots of features and values.
type lookup struct {
	column, slots int
	features      []int32
	values        []float64

	// texts is nil for a column of numbers.
	texts       *lexicon.Lexicon
	numbers     map[float64]int32
	unseen, gap int32
}

func newLookup(plan tablePlan, column *table.Array, wanted *Matrix) *lookup {
	l := &lookup{column: plan.Column, numbers: map[float64]int32{}, unseen: noEntry, gap: noEntry}
	if plan.StartsUnseen {
		l.unseen = 0
	}
	isOwn := map[int32]bool{}
	for _, feature := range plan.Features {
		isOwn[feature] = true
	}
	// Each made-up row is an entry, and has the places of its values in the matrix.
	entries := make([][]int32, column.Len)
	for row := range entries {
		for at := wanted.starts[row]; at < wanted.starts[row+1]; at++ {
			if isOwn[wanted.features[at]] && wanted.values[at] != 0 {
				entries[row] = append(entries[row], at)
			}
		}
		l.slots = max(l.slots, len(entries[row]))
	}
	for _, places := range entries {
		for range l.slots - len(places) {
			l.features = append(l.features, plan.Features[0])
			l.values = append(l.values, 0)
		}
		for _, at := range places {
			l.features = append(l.features, wanted.features[at])
			l.values = append(l.values, wanted.values[at])
		}
	}
	l.index(column)
	return l
}

// index gives each value the first row that has it.
func (l *lookup) index(column *table.Array) {
	texts := map[string]int{}
	for row := column.Len - 1; row >= 0; row-- {
		switch a, i := column.At(row); {
		case a == nil:
			l.gap = int32(row)
		case a.Field.IsText():
			texts[string(a.Bytes(i))] = row
		default:
			value, _ := number.At(a, i)
			l.numbers[value.Float64()] = int32(row)
		}
	}
	if len(texts) > 0 {
		l.texts = lexicon.New(texts)
	}
}

// find fills entries with those of the column's values, from that row on.
func (l *lookup) find(entries []int32, column *table.Array, from int) {
	if l.texts == nil {
		for i := range entries {
			entries[i] = l.ofNumber(column.At(from + i))
		}
		return
	}
	l.texts.Find(entries, column, from)
	for i, entry := range entries {
		switch entry {
		case lexicon.Unknown:
			entries[i] = l.unseen
		case lexicon.Null:
			entries[i] = l.gap
		}
	}
}

func (l *lookup) ofNumber(a *table.Array, i int) int32 {
	if a == nil {
		return l.gap
	}
	value, _ := number.At(a, i)
	switch entry, isKnown := l.numbers[value.Float64()]; {
	case isKnown:
		return entry
	case value.IsNaN():
		return l.gap
	case math.IsInf(value.Value, 0):
		// Encoders refuse it.
		return noEntry
	}
	return l.unseen
}

// put gives each row's entry the slots from first on.
func (l *lookup) put(m *Matrix, entries []int32, first, stride int) {
	for slot := range l.slots {
		features, values := m.features[first+slot:], m.values[first+slot:]
		for row, entry := range entries {
			at := int(max(entry, 0))*l.slots + slot
			features[row*stride] = l.features[at]
			values[row*stride] = l.values[at]
		}
	}
}

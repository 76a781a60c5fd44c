package expr

import (
	"bytes"
	"cmp"
	"slices"
)

// These functions look at nulls. A row fails only if its value depends on an argument that has failed.

var logicFunctions = map[string][]overload{
	"not": {unary(booleans, booleans, sure(func(a int64) int64 { return 1 - a }))},
	"and": {decidedBy(0)},
	"or":  {decidedBy(1)},
	"=":   comparisons(0, 1, 0),
	"<>":  comparisons(1, 0, 1),
	"<":   comparisons(1, 0, 0),
	"<=":  comparisons(1, 1, 0),
	">":   comparisons(0, 0, 1),
	">=":  comparisons(0, 1, 1),
}

// decidedBy is AND for false, and OR for true.
func decidedBy(value int64) overload {
	return overload{[]Type{Boolean, Boolean}, Boolean, func(out *Vector, in []*Vector, _ func(int, error)) {
		a, b := in[0], in[1]
		out.takeWorst(a)
		out.takeWorst(b)
		for row := range out.Ints {
			out.Ints[row] = 1 - value
			if a.states[row] == present && a.Ints[row] == value || b.states[row] == present && b.Ints[row] == value {
				out.Ints[row] = value
				out.states[row] = present
			}
		}
	}}
}

func comparison[T any](k kind[T], compare func(a, b T) int, holds [3]int64) overload {
	return overload{[]Type{k.Type, k.Type}, Boolean, func(out *Vector, in []*Vector, _ func(int, error)) {
		out.takeWorst(in[0])
		out.takeWorst(in[1])
		ys := k.of(in[1])
		for row, x := range k.of(in[0]) {
			if out.states[row] == present {
				out.Ints[row] = holds[1+compare(x, ys[row])]
			}
		}
	}}
}

// comparisons take the truth for less, equal and greater.
func comparisons(less, equal, greater int64) []overload {
	holds := [3]int64{less, equal, greater}
	return []overload{
		comparison(untyped, compareLoose, holds),
		comparison(integers, cmp.Compare, holds),
		comparison(doubles, CompareDoubles, holds),
		comparison(texts, bytes.Compare, holds),
		comparison(booleans, cmp.Compare, holds),
		comparison(moments, cmp.Compare, holds),
	}
}

func isNull(t Type) overload {
	return overload{[]Type{t}, Boolean, func(out *Vector, in []*Vector, _ func(int, error)) {
		for row, own := range in[0].states {
			out.Ints[row] = truth(own == null)
			if own == failed {
				out.takeState(row, in[0])
			}
		}
	}}
}

// choosing makes a function whose value is that of one argument, which pick names.
func choosing(takes []Type, gives Type, pick func(in []*Vector, row int) int) overload {
	return overload{takes, gives, func(out *Vector, in []*Vector, _ func(int, error)) {
		for row := range out.states {
			if from := pick(in, row); takes[from] == gives {
				out.take(gives, row, in[from])
			} else {
				out.takeState(row, in[from])
			}
		}
	}}
}

func coalesce(t Type, count int) overload {
	return choosing(slices.Repeat([]Type{t}, count), t, func(in []*Vector, row int) (at int) {
		for at < count-1 && in[at].states[row] == null {
			at++
		}
		return at
	})
}

// caseOf takes each condition and its result, and last what is left.
func caseOf(t Type, count int) overload {
	takes := append(slices.Repeat([]Type{Boolean, t}, count/2), t)
	return choosing(takes, t, func(in []*Vector, row int) int {
		for at := 0; at < count-1; at += 2 {
			if own := in[at].states[row]; own == failed {
				return at
			} else if own == present && in[at].Ints[row] != 0 {
				return at + 1
			}
		}
		return count - 1
	})
}

// extreme is least for a sign of -1, and greatest for 1. It passes over nulls.
func extreme(t Type, count, sign int) overload {
	compare := func(a, b *Vector, row int) int {
		switch t {
		case Double:
			return CompareDoubles(a.Floats[row], b.Floats[row])
		case Untyped:
			return compareLoose(a.loose[row], b.loose[row])
		case Text:
			return bytes.Compare(a.Texts[row], b.Texts[row])
		}
		return cmp.Compare(a.Ints[row], b.Ints[row])
	}
	return choosing(slices.Repeat([]Type{t}, count), t, func(in []*Vector, row int) (best int) {
		for at, v := range in {
			if v.states[row] == failed {
				return at
			}
			if v.states[row] == present && (in[best].states[row] == null || sign*compare(v, in[best], row) > 0) {
				best = at
			}
		}
		return best
	})
}

package expr

import (
	"bytes"
	"errors"

	"github.com/volley-inference/volley/internal/table"
)

// Type is that of an expression's values.
type Type uint8

// The types. All times are microseconds since 1970.
const (
	Null Type = iota
	Boolean
	Integer
	Double
	Text
	// Moment is SQL's TIMESTAMPTZ, and Clock its TIMESTAMP.
	Moment
	Clock
	Date
	// Untyped is a cell, a JSON value, a column of text or a literal in quotes. It becomes what its use asks for.
	Untyped
	// Other is a column of lists, or of anything else that can only be passed on.
	Other
)

var typeNames = [...]string{
	"null", "a boolean", "an integer", "a number", "a text", "a time", "a time", "a date", "a text",
	"a list or the like",
}

func (t Type) String() string { return typeNames[t] }

func (t Type) isTime() bool { return t == Moment || t == Clock || t == Date }

// state says whether a row has a value. Of several, the greatest holds.
type state = uint8

const (
	present state = iota
	null
	failed
)

// errNull is returned by a function whose value is null.
var errNull = errors.New("null")

// Vector is an expression's value for each row. Only the slice of its type is in use.
type Vector struct {
	// Ints also has booleans, as 0 and 1, and times.
	Ints   []int64
	Floats []float64
	Texts  [][]byte
	// loose has the values of Untyped and of Other.
	loose []loose

	states []state
	// faults has why each row has failed, and is as long as the last such row needs.
	faults []error
}

// loose is value at of an array.
type loose struct {
	*table.Array
	at int
}

// IsNull also holds for a row that has failed.
func (v *Vector) IsNull(row int) bool { return v.states[row] != present }

// Fault is why the row has failed, or nil.
func (v *Vector) Fault(row int) error {
	if v.states[row] != failed {
		return nil
	}
	return v.faults[row]
}

// MayHaveFaults is false if no row has one.
func (v *Vector) MayHaveFaults() bool { return len(v.faults) > 0 }

// reset leaves all rows present, with any values.
func (v *Vector) reset(t Type, rows int) {
	switch t {
	case Double:
		v.Floats = table.Resize(v.Floats, rows)
	case Text:
		v.Texts = table.Resize(v.Texts, rows)
	case Untyped, Other:
		v.loose = table.Resize(v.loose, rows)
	default:
		v.Ints = table.Resize(v.Ints, rows)
	}
	v.states = table.Resize(v.states, rows)
	clear(v.states)
	v.faults = v.faults[:0]
}

func (v *Vector) fail(row int, err error) {
	v.states[row] = failed
	if row >= len(v.faults) {
		v.faults = table.Resize(v.faults, len(v.states))
	}
	v.faults[row] = err
}

// takeState gives a row that of another vector's.
func (v *Vector) takeState(row int, from *Vector) {
	v.states[row] = from.states[row]
	if from.states[row] == failed {
		v.fail(row, from.faults[row])
	}
}

// takeWorst makes each row null or failed that is so in the argument. It goes from one to the next, as they are few.
func (v *Vector) takeWorst(argument *Vector) {
	for row := argument.next(null, 0); row >= 0; row = argument.next(null, row+1) {
		v.states[row] = max(v.states[row], null)
	}
	for row := 0; row < len(v.states) && argument.MayHaveFaults(); row++ {
		if argument.states[row] > v.states[row] {
			v.takeState(row, argument)
		}
	}
}

// next is the first row from one on that has the state, or -1.
func (v *Vector) next(wanted state, from int) int {
	if at := bytes.IndexByte(v.states[from:], wanted); at >= 0 {
		return from + at
	}
	return -1
}

// take copies one row.
func (v *Vector) take(t Type, row int, from *Vector) {
	v.takeState(row, from)
	switch t {
	case Double:
		v.Floats[row] = from.Floats[row]
	case Text:
		v.Texts[row] = from.Texts[row]
	case Untyped, Other:
		v.loose[row] = from.loose[row]
	default:
		v.Ints[row] = from.Ints[row]
	}
}

// kind ties a Type to the Go type of its values.
type kind[T any] struct {
	Type
	of func(*Vector) []T
}

func intsOf(v *Vector) []int64 { return v.Ints }

var (
	booleans = kind[int64]{Boolean, intsOf}
	integers = kind[int64]{Integer, intsOf}
	moments  = kind[int64]{Moment, intsOf}
	clocks   = kind[int64]{Clock, intsOf}
	dates    = kind[int64]{Date, intsOf}
	doubles  = kind[float64]{Double, func(v *Vector) []float64 { return v.Floats }}
	texts    = kind[[]byte]{Text, func(v *Vector) [][]byte { return v.Texts }}
	untyped  = kind[loose]{Untyped, func(v *Vector) []loose { return v.loose }}
	others   = kind[loose]{Other, untyped.of}
)

// overload is one function for arguments of certain types. It calls fail for a row that has no value.
type overload struct {
	takes []Type
	gives Type
	run   func(out *Vector, in []*Vector, fail func(row int, err error))
}

// unary and its kin make a function that is null where any argument is.
func unary[A, R any](a kind[A], r kind[R], f func(A) (R, error)) overload {
	return overload{[]Type{a.Type}, r.Type, func(out *Vector, in []*Vector, fail func(int, error)) {
		out.takeWorst(in[0])
		results := r.of(out)
		for row, x := range a.of(in[0]) {
			var err error
			if out.states[row] == present {
				results[row], err = f(x)
			}
			if err != nil {
				fail(row, err)
			}
		}
	}}
}

func binary[A, B, R any](a kind[A], b kind[B], r kind[R], f func(A, B) (R, error)) overload {
	return overload{[]Type{a.Type, b.Type}, r.Type, func(out *Vector, in []*Vector, fail func(int, error)) {
		out.takeWorst(in[0])
		out.takeWorst(in[1])
		ys, results := b.of(in[1]), r.of(out)
		for row, x := range a.of(in[0]) {
			var err error
			if out.states[row] == present {
				results[row], err = f(x, ys[row])
			}
			if err != nil {
				fail(row, err)
			}
		}
	}}
}

func ternary[A, B, C, R any](a kind[A], b kind[B], c kind[C], r kind[R], f func(A, B, C) (R, error)) overload {
	return overload{[]Type{a.Type, b.Type, c.Type}, r.Type, func(out *Vector, in []*Vector, fail func(int, error)) {
		for _, argument := range in {
			out.takeWorst(argument)
		}
		for row, x := range a.of(in[0]) {
			var err error
			if out.states[row] == present {
				r.of(out)[row], err = f(x, b.of(in[1])[row], c.of(in[2])[row])
			}
			if err != nil {
				fail(row, err)
			}
		}
	}}
}

// sure is for a function that cannot fail.
func sure[A, R any](f func(A) R) func(A) (R, error) {
	return func(x A) (R, error) { return f(x), nil }
}

func same[T any](x T) (T, error) { return x, nil }

func truth(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

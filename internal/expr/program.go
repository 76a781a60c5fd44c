// Package expr runs SQL expressions over columns. They mean what they do in DuckDB, where all integers
// are BIGINT, all other numbers DOUBLE, and a column of times is TIMESTAMPTZ in UTC.
package expr

import (
	"slices"

	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// Program is some expressions that are computed together. It never changes.
type Program struct {
	Roots []*syntax.Node
	// Inputs are the columns and the aggregates that they need, each once.
	Inputs  []*syntax.Node
	inputOf map[*syntax.Node]int
}

// NewProgram finds the mistakes that show whatever the types of the columns, but for those that are known.
func NewProgram(roots []*syntax.Node, known ...*table.Field) (*Program, error) {
	p := &Program{Roots: roots, inputOf: map[*syntax.Node]int{}}
	seen := map[*syntax.Node]bool{}
	for _, root := range roots {
		p.findInputs(root, seen)
	}
	fields := make([]*table.Field, len(p.Inputs))
	for i, input := range p.Inputs {
		fields[i] = jsonItem
		if input.Kind == syntax.Aggregate {
			fields[i] = FieldOfAggregate(input.Name)
		} else if at := schema.Place(input.Name, table.Names(known)); at >= 0 {
			fields[i] = known[at]
		}
	}
	_, err := p.Bind(fields)
	return p, err
}

// FieldOfAggregate has the type of a window function's values.
func FieldOfAggregate(function string) *table.Field {
	if slices.Contains([]string{"count", "count *", "count distinct"}, function) {
		return table.NewNumber(function, table.Int, 8)
	}
	return table.NewNumber(function, table.Float, 8)
}

func (p *Program) findInputs(n *syntax.Node, seen map[*syntax.Node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	if n.Kind != syntax.Column && n.Kind != syntax.Aggregate {
		for _, argument := range n.Arguments {
			p.findInputs(argument, seen)
		}
		return
	}
	at := slices.IndexFunc(p.Inputs, func(known *syntax.Node) bool {
		return n.Kind == syntax.Column && known.Kind == n.Kind && known.Name == n.Name
	})
	if at < 0 {
		at = len(p.Inputs)
		p.Inputs = append(p.Inputs, n)
	}
	p.inputOf[n] = at
}

// Input is the values of one, and why some rows have none.
type Input struct {
	*table.Array
	Faults []Fault
}

// Fault is why one row has no value.
type Fault struct {
	Row int
	Err error
}

// Bound is a Program for inputs of certain types. It is safe for concurrent use.
type Bound struct {
	steps []*step
	roots []*step
}

// Type is that of a root.
func (b *Bound) Type(root int) Type { return b.roots[root].gives }

// step computes one vector.
type step struct {
	overload
	index     int
	arguments []*step
	// input is the place of the one that it reads, or -1.
	input int
	// field is the type of a step that only passes values on.
	field *table.Field
	// setting names its expression in errors, and column the one whose values it has, if any.
	setting, column string
	isConstant      bool
	// mayBeWhole marks a Double that would be an Integer if the Untyped values behind it were.
	mayBeWhole bool
}

// Runner is the memory for running a Bound. It is for one goroutine at a time.
type Runner struct {
	*Bound
	vectors   []Vector
	arguments [][]*Vector
	fails     []func(row int, err error)
	// rows is those of the last run, for which the constants are there.
	rows int
}

// NewRunner has run nothing.
func (b *Bound) NewRunner() *Runner {
	r := &Runner{Bound: b, vectors: make([]Vector, len(b.steps)), rows: -1}
	for i, s := range b.steps {
		var arguments []*Vector
		for _, argument := range s.arguments {
			arguments = append(arguments, &r.vectors[argument.index])
		}
		r.arguments = append(r.arguments, arguments)
		r.fails = append(r.fails, func(row int, err error) {
			if err == errNull { //nolint:errorlint // It is never wrapped.
				r.vectors[i].states[row] = null
			} else {
				r.vectors[i].fail(row, &rowError{s.setting, err})
			}
		})
	}
	return r
}

type rowError struct {
	setting string
	err     error
}

func (e *rowError) Error() string { return e.setting + ": " + e.err.Error() }

// Run computes all roots. Their values may point into the inputs.
func (r *Runner) Run(inputs []Input, rows int) {
	for i, s := range r.steps {
		if s.isConstant && rows == r.rows {
			continue
		}
		out := &r.vectors[i]
		out.reset(s.gives, rows)
		if s.input < 0 {
			s.run(out, r.arguments[i], r.fails[i])
			continue
		}
		read(out, s.gives, inputs[s.input].Array, r.fails[i])
		for _, fault := range inputs[s.input].Faults {
			out.fail(fault.Row, fault.Err)
		}
	}
	r.rows = rows
}

// Root is valid until the next Run.
func (r *Runner) Root(root int) *Vector { return &r.vectors[r.roots[root].index] }

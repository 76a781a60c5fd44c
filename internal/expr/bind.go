package expr

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// binder gives each node its type, and the steps that compute it.
type binder struct {
	*Program
	Bound
	inputs []*step
	done   map[*syntax.Node]*step
	// converted spares reading one column as one type twice.
	converted map[conversion]*step
}

type conversion struct {
	from *step
	to   Type
}

// Bind takes the type of each input.
func (p *Program) Bind(fields []*table.Field) (*Bound, error) {
	b := &binder{Program: p, done: map[*syntax.Node]*step{}, converted: map[conversion]*step{}}
	for i, f := range fields {
		s := b.add(p.Inputs[i], overload{gives: typeOf(f)})
		s.input = i
		s.field = f
		s.column = p.Inputs[i].Name
		s.isConstant = false
		b.inputs = append(b.inputs, s)
	}
	for _, root := range p.Roots {
		s, err := b.bind(root)
		if err != nil {
			return nil, err
		}
		b.roots = append(b.roots, s)
	}
	return &b.Bound, nil
}

// As is the node as a type, which it has to fit without a CAST.
func As(n *syntax.Node, t Type) *syntax.Node {
	return nodeAt(n, syntax.Call, asPrefix+strconv.Itoa(int(t)), n)
}

// ZeroUnlessNull is a number that counts as the node does, whatever its type.
func ZeroUnlessNull(n *syntax.Node) *syntax.Node {
	isNull := nodeAt(n, syntax.Call, "is null", n)
	return nodeAt(n, syntax.Call, "case", isNull, nodeAt(n, syntax.Constant, "null"), nodeAt(n, syntax.Number, "0.0"))
}

// WithoutGaps is the node, but null for a cell such as NA.
func WithoutGaps(n *syntax.Node) *syntax.Node { return nodeAt(n, syntax.Call, withoutGapsName, n) }

// nodeAt makes one whose mistakes are shown at another's place.
func nodeAt(n *syntax.Node, kind syntax.Kind, name string, arguments ...*syntax.Node) *syntax.Node {
	return &syntax.Node{Kind: kind, Name: name, Arguments: arguments, Place: n.Place}
}

// These start names that no one can type.
const asPrefix, withoutGapsName = " as ", " without gaps"

func (b *binder) add(n *syntax.Node, o overload, arguments ...*step) *step {
	s := &step{overload: o, index: len(b.steps), arguments: arguments, input: -1, setting: n.Source.Setting}
	s.isConstant = !slices.ContainsFunc(arguments, func(argument *step) bool { return !argument.isConstant })
	b.steps = append(b.steps, s)
	return s
}

func (b *binder) bind(n *syntax.Node) (s *step, err error) {
	if s := b.done[n]; s != nil {
		return s, nil
	}
	if n.Kind == syntax.Column || n.Kind == syntax.Aggregate {
		return b.inputs[b.inputOf[n]], nil
	}
	arguments := make([]*step, len(n.Arguments))
	for i, argument := range n.Arguments {
		if arguments[i], err = b.bind(argument); err != nil {
			return nil, err
		}
	}
	switch n.Kind {
	case syntax.Cast:
		s, err = b.cast(n, arguments[0])
	case syntax.Call:
		s, err = b.call(n, arguments)
	default:
		s = b.literal(n)
	}
	b.done[n] = s
	return s, err
}

func constant[T any](k kind[T], value T) overload {
	return overload{gives: k.Type, run: func(out *Vector, _ []*Vector, _ func(int, error)) {
		for row := range k.of(out) {
			k.of(out)[row] = value
		}
	}}
}

// nulls keeps the faults of a column that is missing.
func nulls(t Type) overload {
	return overload{gives: t, run: func(out *Vector, in []*Vector, _ func(int, error)) {
		for row := range out.states {
			out.states[row] = null
		}
		for _, argument := range in {
			out.takeWorst(argument)
		}
	}}
}

var plainText = table.NewField("", table.Utf8)

func (b *binder) literal(n *syntax.Node) *step {
	switch {
	case n.Kind == syntax.String:
		text := &table.Array{}
		text.Reset(plainText)
		text.AppendBytes([]byte(n.Name))
		s := b.add(n, constant(untyped, loose{text, 0}))
		s.field = plainText
		return s
	case n.Name == "null":
		return b.add(n, nulls(Null))
	case n.Kind == syntax.Constant:
		return b.add(n, constant(booleans, truth(n.Name == "true")))
	}
	if integer, err := strconv.ParseInt(n.Name, 10, 64); err == nil {
		return b.add(n, constant(integers, integer))
	}
	value, _ := strconv.ParseFloat(n.Name, 64)
	return b.add(n, constant(doubles, value))
}

const impossible = math.MaxInt32

func findImplicit(s *step, to Type) (cost int, _ overload) {
	from := s.gives
	if from == to || from == Null {
		return 0, nulls(to)
	}
	if s.mayBeWhole && to == Integer {
		return lastResort, unary(doubles, integers, exactInteger)
	}
	for _, c := range implicit {
		if c.takes[0] == from && c.gives == to {
			return c.cost, c.overload
		}
	}
	return impossible, overload{}
}

// convert takes a type that is possible.
func (b *binder) convert(n *syntax.Node, s *step, to Type) *step {
	if s.gives == to {
		return s
	}
	if b.converted[conversion{s, to}] == nil {
		_, o := findImplicit(s, to)
		b.converted[conversion{s, to}] = b.add(n, naming(s, o), s)
	}
	return b.converted[conversion{s, to}]
}

// naming has the errors of a conversion name the column.
func naming(from *step, o overload) overload {
	if from.column == "" {
		return o
	}
	column := "column " + errtext.Quote(from.column)
	run := o.run
	o.run = func(out *Vector, in []*Vector, fail func(int, error)) {
		run(out, in, fail)
		for row := 0; out.MayHaveFaults() && row < len(out.states); row++ {
			if own, isOwn := out.Fault(row).(*rowError); isOwn && in[0].Fault(row) == nil { //nolint:errorlint
				own.err = &rowError{column, own.err}
			}
		}
	}
	return o
}

func (b *binder) cast(n *syntax.Node, s *step) (*step, error) {
	to, isKnown := typesByName[n.Name]
	if !isKnown {
		names := slices.Sorted(maps.Keys(typesByName))
		return nil, n.Mistake("%s is no type%s; the types are BOOLEAN, INTEGER, BIGINT, DOUBLE, VARCHAR, DATE, "+
			"TIMESTAMP and TIMESTAMPTZ", errtext.Quote(n.Name), errtext.Nearest(n.Name, names))
	}
	s, err := b.castTo(n, s, to)
	if err == nil && strings.HasPrefix(n.Name, "int") {
		s = b.add(n, within32Bits, s)
	}
	return s, err
}

func (b *binder) castTo(n *syntax.Node, s *step, to Type) (*step, error) {
	fits := func(o overload) bool { return o.takes[0] == s.gives && o.gives == to }
	if at := slices.IndexFunc(explicit, fits); at >= 0 {
		return b.add(n, naming(s, explicit[at]), s), nil
	}
	if cost, _ := findImplicit(s, to); cost == impossible {
		return nil, n.Mistake("%s cannot become %s", s.gives, to)
	}
	return b.convert(n, s, to), nil
}

// choose takes the overload that fits with the least converting.
func (b *binder) choose(n *syntax.Node, overloads []overload, arguments []*step) (*step, error) {
	best, least := -1, impossible
	for i, o := range overloads {
		total := impossible * int(truth(len(o.takes) != len(arguments)))
		for at := 0; at < len(arguments) && total < impossible; at++ {
			cost, _ := findImplicit(arguments[at], o.takes[at])
			total += cost
		}
		if total < least {
			best, least = i, total
		}
	}
	if best < 0 {
		return nil, errNoFit(n, arguments)
	}
	o := overloads[best]
	converted := make([]*step, len(arguments))
	for at, argument := range arguments {
		converted[at] = b.convert(n, argument, o.takes[at])
	}
	s := b.add(n, o, converted...)
	isFraction := func(argument *step) bool { return argument.gives == Double && !argument.mayBeWhole }
	givesInteger := func(other overload) bool { return other.gives == Integer }
	s.mayBeWhole = o.gives == Double && !slices.ContainsFunc(arguments, isFraction) &&
		slices.ContainsFunc(overloads, givesInteger)
	if o.gives == Untyped {
		s.field = looseField(converted)
	}
	return s, nil
}

func errNoFit(n *syntax.Node, arguments []*step) error {
	var types []string
	advice := ""
	for _, argument := range arguments {
		types = append(types, argument.gives.String())
		if argument.gives.isTime() {
			advice = "; epoch gives a time's seconds"
		}
	}
	given := cmp.Or(strings.Join(types, " and "), "nothing")
	if wanted, isAs := strings.CutPrefix(n.Name, asPrefix); isAs {
		t, _ := strconv.Atoi(wanted)
		return n.Mistake("this is %s, and has to be %s%s", given, Type(t), advice)
	}
	return n.Mistake("%s does not take %s%s", strings.ToUpper(n.Name), given, cmp.Or(advice, "; CAST may help"))
}

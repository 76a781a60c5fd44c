package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// functions are those whose overloads are the same in each call.
var functions = func() map[string][]overload {
	all := map[string][]overload{}
	for _, some := range []map[string][]overload{numberFunctions, textFunctions, timeFunctions, logicFunctions} {
		maps.Copy(all, some)
	}
	return all
}()

// Aggregates are the functions that go over a window.
var Aggregates = []string{"count", "count *", "count distinct", "sum", "avg", "min", "max", "stddev"}

// anything has the types that have an order, each before those that it can become.
var anything = []Type{Untyped, Integer, Double, Text, Boolean, Date, Clock, Moment}

func forEach(types []Type, overloadOf func(Type) overload) (overloads []overload) {
	for _, t := range types {
		overloads = append(overloads, overloadOf(t))
	}
	return overloads
}

func (b *binder) call(n *syntax.Node, arguments []*step) (*step, error) {
	count := len(arguments)
	overloads := functions[n.Name]
	b.makeComparable(n, arguments)
	switch wanted, isAs := strings.CutPrefix(n.Name, asPrefix); {
	case isAs:
		t, _ := strconv.Atoi(wanted)
		s, err := b.choose(n, []overload{coalesce(Type(t), 1)}, arguments)
		if err != nil {
			return nil, err
		}
		b.steps = b.steps[:s.index]
		return s.arguments[0], nil
	case count == 0:
	case n.Name == withoutGapsName:
		return arguments[0], nil
	case n.Name == "is null":
		overloads = []overload{isNull(arguments[0].gives)}
	case n.Name == "coalesce":
		overloads = forEach(anything, func(t Type) overload { return coalesce(t, count) })
	case n.Name == "case":
		overloads = forEach(anything, func(t Type) overload { return caseOf(t, count) })
	case n.Name == "least":
		overloads = forEach(anything, func(t Type) overload { return extreme(t, count, -1) })
	case n.Name == "greatest":
		overloads = forEach(anything, func(t Type) overload { return extreme(t, count, 1) })
	case n.Name == "nullif" && count == 2:
		return b.nullIf(n)
	case n.Name == "||":
		return b.concatenate(n, arguments)
	case n.Name == "[]":
		return b.item(n, arguments)
	case n.Name == "date_diff":
		o, err := dateDiff(literalOf(n.Arguments[0]))
		if err != nil {
			return nil, n.Mistake("%w", err)
		}
		return b.choose(n, []overload{o}, arguments[1:])
	case n.Name == "at time zone":
		o, err := atTimeZone(n.Arguments[1].Name, arguments[0].gives)
		if err != nil {
			return nil, n.Mistake("%w", err)
		}
		return b.choose(n, []overload{o}, arguments[:1])
	}
	if overloads == nil {
		return nil, errNoFunction(n, arguments)
	}
	return b.choose(n, overloads, arguments)
}

func literalOf(n *syntax.Node) string {
	if n.Kind != syntax.String {
		return ""
	}
	return n.Name
}

func errNoFunction(n *syntax.Node, arguments []*step) error {
	known := append(slices.Sorted(maps.Keys(functions)), "coalesce", "least", "greatest", "nullif", "date_diff")
	switch {
	case slices.Contains(Aggregates, n.Name):
		return n.Mistake("this needs a window; put OVER and its name after it")
	case slices.Contains(known, n.Name):
		return errNoFit(n, arguments)
	}
	return n.Mistake("there is no function %s%s", errtext.Quote(n.Name), errtext.Nearest(n.Name, known))
}

func (b *binder) nullIf(n *syntax.Node) (*step, error) {
	areEqual := nodeAt(n, syntax.Call, "=", n.Arguments...)
	return b.bind(nodeAt(n, syntax.Call, "case", areEqual, nodeAt(n, syntax.Constant, "null"), n.Arguments[0]))
}

// concatenate spells whatever it is given.
func (b *binder) concatenate(n *syntax.Node, arguments []*step) (_ *step, err error) {
	for i := 0; i < len(arguments) && err == nil; i++ {
		arguments[i], err = b.castTo(n, arguments[i], Text)
	}
	if err != nil {
		return nil, err
	}
	return b.choose(n, functions["||"], arguments)
}

func (b *binder) item(n *syntax.Node, arguments []*step) (*step, error) {
	list := arguments[0].field
	if arguments[0].gives != Other || !list.Decoded().IsList() {
		s, err := b.choose(n, []overload{binary(untyped, integers, untyped, itemOf)}, arguments)
		if err == nil {
			s.field = jsonItem
		}
		return s, err
	}
	s, err := b.choose(n, []overload{binary(others, integers, others, itemOf)}, arguments)
	if err != nil {
		return nil, err
	}
	field := list.Decoded().Children[0]
	s = b.add(n, unwrapping(typeOf(field)), s)
	s.field = field
	return s, nil
}

package expr

import (
	"slices"

	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
)

var comparing = []string{"=", "<>", "<", "<=", ">", ">="}

// lookingAtNulls are the functions that ask no type of their arguments, beside those that compare.
var lookingAtNulls = []string{"is null", "coalesce", "least", "greatest", withoutGapsName}

// makeComparable replaces the arguments whose plain values would mislead the call.
func (b *binder) makeComparable(n *syntax.Node, arguments []*step) {
	compares := slices.Contains(comparing, n.Name)
	if !compares && !slices.Contains(lookingAtNulls, n.Name) {
		return
	}
	asksForText := slices.ContainsFunc(arguments, (*step).isText)
	hasSingle := slices.ContainsFunc(arguments, (*step).isSingle)
	for i, argument := range arguments {
		switch {
		case argument.isCell() && !asksForText:
			arguments[i] = b.add(n, gapsAsNulls, argument)
			arguments[i].field = argument.field
			arguments[i].column = argument.column
		case argument.isConstant && argument.gives == Double && hasSingle && compares:
			arguments[i] = b.add(n, asSingle, argument)
		}
	}
}

var gapsAsNulls = unary(untyped, untyped, func(v loose) (loose, error) {
	if v.isGap() {
		return v, errNull
	}
	return v, nil
})

// asSingle makes 0.7 equal to the float32 that prints so.
var asSingle = onDouble(func(a float64) float64 { return float64(float32(a)) })

func (s *step) isCell() bool {
	return s.gives == Untyped && s.field != nil && cells.Untyped(s.field.Decoded())
}

func (s *step) isText() bool {
	return s.gives == Text || s.gives == Untyped && s.field != nil && !s.isCell() && !s.field.Is(table.RawJSON)
}

func (s *step) isSingle() bool {
	return s.gives == Double && s.field != nil && s.field.Decoded().Kind == table.Float && s.field.Decoded().Width == 4
}

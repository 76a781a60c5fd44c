package syntax

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// builder turns what the grammar has matched into Nodes, and spells out its short forms.
type builder struct{ source *Source }

func (b builder) at(position lexer.Position) Place { return Place{b.source, position.Offset} }

func (p Place) call(name string, arguments ...*Node) *Node {
	return &Node{Kind: Call, Name: name, Arguments: arguments, Place: p}
}

func (p Place) negatedIf(not bool, n *Node) *Node {
	if not {
		return p.call("not", n)
	}
	return n
}

// chain joins the nodes with one operator.
func chain(name string, nodes []*Node) *Node {
	joined := nodes[0]
	for _, next := range nodes[1:] {
		joined = next.call(name, joined, next)
	}
	return joined
}

func each[T any](items []T, build func(T) *Node) (nodes []*Node) {
	for _, item := range items {
		nodes = append(nodes, build(item))
	}
	return nodes
}

func (b builder) expressions(list []*expression) []*Node { return each(list, b.expression) }

func (b builder) expression(e *expression) *Node {
	return chain("or", each(e.Alternatives, func(c *conjunction) *Node {
		return chain("and", each(c.Conditions, b.condition))
	}))
}

var sameSigns = strings.NewReplacer("==", "=", "!=", "<>")

func (b builder) condition(c *condition) *Node {
	n := b.test(c.Left)
	if c.Comparison != nil {
		n = b.at(c.Comparison.Pos).call(sameSigns.Replace(c.Comparison.Sign), n, b.test(c.Comparison.Right))
	}
	if c.IsNull != nil {
		place := b.at(c.IsNull.Pos)
		n = place.negatedIf(c.IsNull.Not, place.call("is null", n))
	}
	for range c.Nots {
		n = b.at(c.Pos).call("not", n)
	}
	return n
}

func (b builder) test(t *test) *Node {
	n, m := b.arithmetic(t.Value), t.Match
	if m == nil {
		return n
	}
	place := b.at(m.Pos)
	switch {
	case m.Between != nil:
		low, high := b.arithmetic(m.Between[0]), b.arithmetic(m.Between[1])
		n = place.call("and", place.call(">=", n, low), place.call("<=", n, high))
	case m.In != nil:
		n = chain("or", each(m.In, func(e *expression) *Node { return place.call("=", n, b.expression(e)) }))
	case strings.EqualFold(m.Like, "ilike"):
		n = place.call("like", place.call("lower", n), place.call("lower", b.arithmetic(m.Pattern)))
	default:
		n = place.call("like", n, b.arithmetic(m.Pattern))
	}
	return place.negatedIf(m.Not, n)
}

var strength = map[string]int{"||": 1, "+": 2, "-": 2, "*": 3, "/": 3, "//": 3, "%": 3}

func (b builder) arithmetic(a *arithmetic) *Node {
	rest := a.Rest
	// join takes the terms that bind more strongly than so.
	var join func(left *Node, above int) *Node
	join = func(left *Node, above int) *Node {
		for len(rest) > 0 && strength[rest[0].Sign] > above {
			t := rest[0]
			rest = rest[1:]
			left = b.at(t.Pos).call(t.Sign, left, join(b.operand(t.Operand), strength[t.Sign]))
		}
		return left
	}
	return join(b.operand(a.First), 0)
}

func (b builder) operand(o *operand) *Node {
	n := b.value(o.Value)
	for _, s := range o.Suffixes {
		if s.Index != nil {
			n = b.at(s.Pos).call("[]", n, b.expression(s.Index))
		} else {
			n = b.at(s.Pos).cast(n, s.Type)
		}
	}
	place := b.at(o.Pos)
	for _, sign := range slices.Backward(o.Signs) {
		switch {
		case sign == "+":
		case n.Kind == Number && n.Name[0] != '-':
			n = &Node{Kind: Number, Name: "-" + n.Name, Place: place}
		default:
			n = place.call("-", n)
		}
	}
	if o.Zone != nil {
		n = place.call("at time zone", n, &Node{Kind: String, Name: unquote(*o.Zone), Place: place})
	}
	return n
}

func (p Place) cast(n *Node, to string) *Node {
	return &Node{Kind: Cast, Name: strings.ToLower(to), Arguments: []*Node{n}, Place: p}
}

func (b builder) value(v *value) *Node {
	place := b.at(v.Pos)
	switch {
	case v.Number != "":
		return &Node{Kind: Number, Name: v.Number, Place: place}
	case v.String != "":
		return &Node{Kind: String, Name: unquote(v.String), Place: place}
	case v.Constant != "":
		return &Node{Kind: Constant, Name: strings.ToLower(v.Constant), Place: place}
	case v.Inner != nil:
		return b.expression(v.Inner)
	case v.Case != nil:
		return b.choice(v.Case, place)
	case v.Cast != nil:
		return place.cast(b.expression(v.Cast.Value), v.Cast.Type)
	}
	return b.name(v.Name, place)
}

// choice has each condition and its result, and last what is left.
func (b builder) choice(c *choice, place Place) *Node {
	var arguments []*Node
	for _, branch := range c.Branches {
		arguments = append(arguments, b.expression(branch.When), b.expression(branch.Then))
	}
	if c.Subject != nil {
		subject := b.expression(c.Subject)
		for i := 0; i < len(arguments); i += 2 {
			arguments[i] = arguments[i].call("=", subject, arguments[i])
		}
	}
	otherwise := &Node{Kind: Constant, Name: "null", Place: place}
	if c.Else != nil {
		otherwise = b.expression(c.Else)
	}
	return place.call("case", append(arguments, otherwise)...)
}

func (b builder) name(n *name, place Place) *Node {
	var parts []string
	for _, part := range n.Path {
		parts = append(parts, unquote(part))
	}
	path := strings.Join(parts, ".")
	switch {
	case n.Literal != "":
		return place.cast(&Node{Kind: String, Name: unquote(n.Literal), Place: place}, path)
	case n.Call == nil:
		return &Node{Kind: Column, Name: path, Place: place}
	}
	called := place.call(strings.ToLower(path), b.expressions(n.Call.Arguments)...)
	if n.Call.Distinct {
		called.Name += " distinct"
	}
	if n.Call.Star {
		called.Name += " *"
	}
	if n.Call.Window != "" {
		called.Kind = Aggregate
		called.Window = unquote(n.Call.Window)
	}
	return called
}

// unquote leaves a plain word as it is.
func unquote(token string) string {
	if token == "" || token[0] != '"' && token[0] != '\'' {
		return token
	}
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}

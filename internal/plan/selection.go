package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// Selection is computed from a row and the models' outputs. Its first roots go with the Names.
type Selection struct {
	Formulas
	// Names are the result's columns. Without any, the result stays as it is.
	Names  []string
	Routes []Route
}

// Route publishes the rows for which a root is true.
type Route struct {
	// Tokens are those of its subject. A * is filled by the next of the roots that follow the Condition.
	Tokens    []string
	Condition int
}

// Pattern matches all subjects of the route.
func (r Route) Pattern() string { return strings.Join(r.Tokens, ".") }

// RoutePatterns has one for each route.
func (c Computed) RoutePatterns() (patterns []string) {
	if c.Selection != nil {
		for _, route := range c.Selection.Routes {
			patterns = append(patterns, route.Pattern())
		}
	}
	return patterns
}

func (b *planner) planSelection() (_ *Selection, err error) {
	var columns []syntax.Named
	if b.Select != "" {
		columns, err = syntax.ParseList(&syntax.Source{Setting: setting.Select.String(), Text: b.Select})
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		if err = checkNames(setting.Select, columns[:i+1]); err == nil {
			columns[i].Node, err = b.resolve(columns[i].Node, nil)
		}
	}
	s := &Selection{Names: namesOf(columns)}
	roots := nodesOf(columns)
	for i := 0; i < len(b.Routes) && err == nil; i++ {
		route := Route{Condition: len(roots)}
		var own []*syntax.Node
		route.Tokens, own, err = b.parseRoute(b.Routes[i], columns)
		s.Routes = append(s.Routes, route)
		roots = append(roots, own...)
	}
	if err != nil || len(roots) == 0 {
		return nil, err
	}
	s.Formulas, err = b.newFormulas(roots, b.Codec.DeclaredOutputs())
	return s, err
}

var (
	subjectAndCondition = regexp.MustCompile(`(?is)^\s*((?:[^\s{]|\{[^}]*\})+)\s+when\s(.*)$`)
	subjectToken        = regexp.MustCompile(`\{[^{}]+\}|[^.{}*>]+`)
)

// parseRoute gives the condition, and then the columns of the subject. Both may name what is selected.
func (b *planner) parseRoute(text string, selected []syntax.Named) (tokens []string, roots []*syntax.Node, err error) {
	parts := subjectAndCondition.FindStringSubmatch(text)
	if parts == nil {
		return nil, nil, fmt.Errorf("%s %s is not SUBJECT when CONDITION, as in alerts.{country} when score > 0.9",
			setting.Route, errtext.Quote(text))
	}
	source := &syntax.Source{Setting: setting.Route.String() + " " + errtext.Printable(parts[1]), Text: parts[2]}
	tokens = subjectToken.FindAllString(parts[1], -1)
	if strings.Join(tokens, ".") != parts[1] || tokens[0][0] == '{' {
		return nil, nil, fmt.Errorf("%s: write words with dots between them; any but the first may be one {column}",
			source.Setting)
	}
	condition, err := b.parseCondition(source, selected)
	roots = []*syntax.Node{condition}
	for i, token := range slices.Clone(tokens) {
		if token[0] != '{' || err != nil {
			continue
		}
		tokens[i] = "*"
		place := syntax.Place{Source: &syntax.Source{Setting: source.Setting, Text: token}, Offset: 1}
		column := &syntax.Node{Kind: syntax.Column, Name: strings.Trim(token, "{}"), Place: place}
		column, err = b.resolve(column, selected)
		roots = append(roots, column)
	}
	return tokens, roots, err
}

package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/expr"
	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// Expressions are the settings that are written in SQL.
type Expressions struct {
	Windows, Derive []string
	Where, Select   string
	Routes          []string
	Late            time.Duration
}

// HasExpressions holds if there is any.
func (e Expressions) HasExpressions() bool {
	return len(e.Windows)+len(e.Derive)+len(e.Where)+len(e.Select)+len(e.Routes) > 0
}

// Derived names the columns that they add.
func (e Expressions) Derived() (names []string) {
	for _, text := range e.Derive {
		name, _, _ := strings.Cut(text, "=")
		names = append(names, unquote(name))
	}
	return names
}

// IsDerived holds for one of those.
func (e Expressions) IsDerived(name string) bool { return schema.Place(name, e.Derived()) >= 0 }

// Computed is what the Expressions have become. A step that has nothing to do is nil.
type Computed struct {
	Windows *Windows
	// Keys has a step for each lookup, which derives its key. Rest comes after the last.
	Keys []*Derivation
	Rest *Derivation
	// Selection comes after the models.
	Selection *Selection
}

// Formulas are the expressions of one step.
type Formulas struct {
	*expr.Program
	// Wants has one for each of the Inputs that is a column.
	Wants []pick.Want
}

// Derivation adds a column for each of its Names. One more root, if it has one, says which rows go on.
type Derivation struct {
	Formulas
	Names []string
}

// Columns names all that the steps take from a row.
func (c Computed) Columns() (names []string) {
	var all []Formulas
	if c.Windows != nil {
		all = append(all, c.Windows.Formulas)
	}
	for _, d := range append(slices.Clone(c.Keys), c.Rest) {
		if d != nil {
			all = append(all, d.Formulas)
		}
	}
	if c.Selection != nil {
		all = append(all, c.Selection.Formulas)
	}
	for _, f := range all {
		for _, want := range f.Wants {
			names = append(names, want.Name)
		}
	}
	return names
}

func (p *Plan) checkExpressions() error {
	spec, columns := p.Spec, p.Columns
	takesAnyColumn := len(spec.Inputs) == 0 && len(columns.Features) == 0 && spec.Takes != model.Nothing
	switch {
	case p.Select != "" && (columns.Keep != nil || len(columns.Rename) > 0):
		return fmt.Errorf("%s takes the place of %s and %s; leave those out",
			setting.Select, setting.Keep, setting.Rename)
	case takesAnyColumn && (len(p.Derive) > 0 || p.Select != ""):
		return fmt.Errorf("the model declares no inputs; beside %s or %s, name those that it takes with %s A,B",
			setting.Derive, setting.Select, setting.Features)
	case spec.Decoupled && (p.Where != "" || p.Select != "" || len(p.Routes) > 0):
		return fmt.Errorf("%s, %s and %s need one result for each row, which a decoupled model does not give",
			setting.Where, setting.Select, setting.Route)
	}
	return nil
}

// planner has what is needed only while the expressions are planned.
type planner struct {
	*Plan
	// derived are those so far. Each has the earlier ones in the place of their names.
	derived []syntax.Named
	windows windowPlanner
}

func (p *Plan) planExpressions() (c Computed, err error) {
	b := &planner{Plan: p}
	if err := b.parseWindows(); err != nil {
		return c, err
	}
	for _, text := range p.Derive {
		if err := b.parseDerived(text); err != nil {
			return c, err
		}
	}
	if c.Keys, c.Rest, err = b.planDerivations(); err != nil {
		return c, err
	}
	if c.Selection, err = b.planSelection(); err != nil {
		return c, err
	}
	c.Windows, err = b.planWindows()
	return c, err
}

func unquote(name string) string { return strings.Trim(strings.TrimSpace(name), `"`) }

// cutName reads NAME=TEXT.
func cutName(of setting.Setting, given, form string) (name string, source *syntax.Source, err error) {
	name, text, hasName := strings.Cut(given, "=")
	name = unquote(name)
	if !hasName || name == "" || strings.ContainsAny(name, "(<>!'") {
		return "", nil, fmt.Errorf("%s %s has no name; write %s", of, errtext.Quote(given), form)
	}
	return name, &syntax.Source{Setting: of.String() + " " + errtext.Printable(name), Text: text}, nil
}

func (b *planner) parseDerived(text string) error {
	name, source, err := cutName(setting.Derive, text, "NAME=EXPRESSION")
	if err != nil {
		return err
	}
	node, err := syntax.Parse(source)
	if err == nil {
		node, err = b.resolve(node, b.derived)
	}
	if err != nil {
		return err
	}
	b.derived = append(b.derived, syntax.Named{Name: name, Node: node})
	return checkNames(setting.Derive, b.derived)
}

// checkNames looks at the last of some columns.
func checkNames(of setting.Setting, columns []syntax.Named) error {
	last := len(columns) - 1
	switch name := columns[last].Name; {
	case name == wire.ErrorColumn:
		return fmt.Errorf("%s: every result ends with %s, which says why a row failed; leave it out", of, name)
	case schema.Place(name, namesOf(columns[:last])) >= 0:
		return fmt.Errorf("%s has two columns called %s; give one another name", of, errtext.Quote(name))
	}
	return nil
}

func namesOf(columns []syntax.Named) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

func nodesOf(columns []syntax.Named) (nodes []*syntax.Node) {
	for _, c := range columns {
		nodes = append(nodes, c.Node)
	}
	return nodes
}

// resolve puts each of the known expressions in the place of its name, and gives each aggregate to its window.
func (b *planner) resolve(root *syntax.Node, known []syntax.Named) (*syntax.Node, error) {
	var errs []error
	names := namesOf(known)
	// Nodes are shared, so that a walk which did not remember them could take for ever.
	resolved := map[*syntax.Node]*syntax.Node{}
	var visit func(n *syntax.Node) *syntax.Node
	visit = func(n *syntax.Node) *syntax.Node {
		if resolved[n] != nil {
			return resolved[n]
		}
		own := new(*n)
		own.Arguments = nil
		resolved[n] = own
		if n.Kind == syntax.Aggregate {
			errs = append(errs, b.addAggregate(own, n.Arguments))
			return own
		}
		if n.Kind == syntax.Column && schema.Place(n.Name, names) >= 0 {
			resolved[n] = known[schema.Place(n.Name, names)].Node
		}
		for _, argument := range n.Arguments {
			own.Arguments = append(own.Arguments, visit(argument))
		}
		return resolved[n]
	}
	root = visit(root)
	return root, errors.Join(errs...)
}

// planDerivations makes each column just before it is needed.
func (b *planner) planDerivations() (keys []*Derivation, rest *Derivation, err error) {
	left := slices.Clone(b.derived)
	for _, store := range b.Stores {
		var own []syntax.Named
		for _, key := range store.Key {
			if at := schema.Place(key.Name, namesOf(left)); at >= 0 {
				own = append(own, left[at])
				left = slices.Delete(left, at, at+1)
			}
		}
		d, err := b.newDerivation(own, nodesOf(own))
		if err != nil {
			return nil, nil, err
		}
		keys = append(keys, d)
	}
	roots := nodesOf(left)
	if b.Where != "" {
		where, err := b.parseCondition(&syntax.Source{Setting: setting.Where.String(), Text: b.Where}, b.derived)
		if err != nil {
			return nil, nil, err
		}
		roots = append(roots, where)
	}
	rest, err = b.newDerivation(left, roots)
	return keys, rest, err
}

func (b *planner) parseCondition(source *syntax.Source, known []syntax.Named) (*syntax.Node, error) {
	node, err := syntax.Parse(source)
	if err != nil {
		return nil, err
	}
	return b.resolve(expr.As(node, expr.Boolean), known)
}

func (b *planner) newDerivation(columns []syntax.Named, roots []*syntax.Node) (*Derivation, error) {
	if len(roots) == 0 {
		return nil, nil
	}
	formulas, err := b.newFormulas(roots, nil)
	return &Derivation{formulas, namesOf(columns)}, err
}

// newFormulas takes the outputs that the roots may name.
func (b *planner) newFormulas(roots []*syntax.Node, outputs []*table.Field) (f Formulas, err error) {
	f.Program, err = expr.NewProgram(roots, outputs...)
	if err != nil {
		return f, err
	}
	var names []string
	for _, input := range f.Inputs {
		if input.Kind == syntax.Column {
			names = append(names, input.Name)
		}
	}
	if slices.Contains(names, wire.ErrorColumn) {
		return f, fmt.Errorf("no expression can use %s, as rows that have failed get no values", wire.ErrorColumn)
	}
	f.Wants, err = arrowcodec.Wants(b.Columns, names)
	for i, want := range f.Wants {
		isOwn := func(name string) bool { return name == want.Name }
		others := slices.DeleteFunc(append(table.Names(outputs), namesOf(b.derived)...), isOwn)
		isAlike := func(name string) bool { return schema.LooksLike(name, want.Name) }
		if at := slices.IndexFunc(others, isAlike); at >= 0 {
			f.Wants[i].Advice = fmt.Sprintf(" (did you mean %q?)", others[at])
		}
		if outputs == nil && schema.Place(want.Name, table.Names(b.Codec.DeclaredOutputs())) >= 0 {
			f.Wants[i].Advice = fmt.Sprintf("; only %s and %s come after the model", setting.Select, setting.Route)
		}
	}
	return f, err
}

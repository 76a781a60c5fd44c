package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/expr"
	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
)

// DefaultLate is what a zero Late stands for.
const DefaultLate = time.Hour

// Windows has what they need of each row. The first root is its time.
type Windows struct {
	Formulas
	All []*Window
	// Functions has that of each aggregate, by its Index.
	Functions []string
}

// Window holds the rows of each key. Keys, Numbers and Distinct are places among the roots.
type Window struct {
	Name        string
	Range       time.Duration
	ExcludesRow bool
	Keys        []int
	// Numbers are summed up, and the values of Distinct are counted.
	Numbers, Distinct []int
	Aggregates        []Aggregate
}

// Aggregate is one of a window's. Its Argument is a place among the Numbers, or for count distinct among
// the Distinct.
type Aggregate struct {
	Function        string
	Index, Argument int
}

// Reach is the longest of the ranges.
func (w *Windows) Reach() (reach time.Duration) {
	for _, window := range w.All {
		reach = max(reach, window.Range)
	}
	return reach
}

type windowPlanner struct {
	Windows
	names  []string
	parsed []syntax.Window
	// used has each that is, by its place among the parsed.
	used  map[int]*Window
	roots []*syntax.Node
	// isInside holds while the parts of an aggregate or its window are resolved.
	isInside bool
}

func (b *planner) parseWindows() error {
	w := &b.windows
	w.used = map[int]*Window{}
	for _, text := range b.Windows {
		name, source, err := cutName(setting.Window, text, "NAME=PARTITION BY ...")
		if err != nil {
			return err
		}
		if schema.Place(name, w.names) >= 0 {
			return fmt.Errorf("%s is given twice", source.Setting)
		}
		parsed, err := syntax.ParseWindow(source)
		if err != nil {
			return err
		}
		if len(w.parsed) > 0 && !syntax.AreAlike(parsed.Time, w.parsed[0].Time) {
			return parsed.Time.Mistake("a row has one time; order this window as %s is", errtext.Quote(w.names[0]))
		}
		w.names = append(w.names, name)
		w.parsed = append(w.parsed, parsed)
	}
	return nil
}

func (b *planner) addAggregate(n *syntax.Node, arguments []*syntax.Node) error {
	w := &b.windows
	at := schema.Place(n.Window, w.names)
	switch {
	case w.isInside:
		return n.Mistake("a window takes only what the row itself has, and no aggregate")
	case !slices.Contains(expr.Aggregates, n.Name):
		return n.Mistake("only count, count(DISTINCT), sum, avg, min, max and stddev go over a window")
	case (len(arguments) == 1) == (n.Name == "count *") || len(arguments) > 1:
		return n.Mistake("this takes one value")
	case at < 0:
		return n.Mistake("there is no window %s%s; define it with %s",
			errtext.Quote(n.Window), errtext.Nearest(n.Window, w.names), setting.Window)
	}
	w.isInside = true
	defer func() { w.isInside = false }()
	window, err := b.useWindow(at)
	if err != nil {
		return err
	}
	n.Index = len(w.Functions)
	w.Functions = append(w.Functions, n.Name)
	aggregate := Aggregate{Function: n.Name, Index: n.Index}
	switch n.Name {
	case "count *":
	case "count distinct":
		aggregate.Argument, err = b.addRoot(&window.Distinct, expr.WithoutGaps(arguments[0]))
	case "count":
		aggregate.Argument, err = b.addRoot(&window.Numbers, expr.ZeroUnlessNull(arguments[0]))
	default:
		aggregate.Argument, err = b.addRoot(&window.Numbers, expr.As(arguments[0], expr.Double))
	}
	window.Aggregates = append(window.Aggregates, aggregate)
	return err
}

// useWindow lets its key and time be any column that has been derived before its first use.
func (b *planner) useWindow(at int) (_ *Window, err error) {
	w := &b.windows
	if w.used[at] != nil {
		return w.used[at], nil
	}
	parsed := w.parsed[at]
	window := &Window{Name: w.names[at], Range: parsed.Range, ExcludesRow: parsed.ExcludesRow}
	if len(w.roots) == 0 {
		_, err = b.addRoot(new([]int), expr.As(parsed.Time, expr.Moment))
	}
	for i := 0; i < len(parsed.Keys) && err == nil; i++ {
		_, err = b.addRoot(&window.Keys, parsed.Keys[i])
	}
	w.used[at] = window
	w.All = append(w.All, window)
	return window, err
}

// addRoot gives its place in the list, where one that is alike may be already.
func (b *planner) addRoot(list *[]int, n *syntax.Node) (int, error) {
	w := &b.windows
	n, err := b.resolve(n, b.derived)
	if at := slices.IndexFunc(*list, func(root int) bool { return syntax.AreAlike(w.roots[root], n) }); at >= 0 {
		return at, err
	}
	*list = append(*list, len(w.roots))
	w.roots = append(w.roots, n)
	return len(*list) - 1, err
}

func (b *planner) planWindows() (_ *Windows, err error) {
	w := &b.windows
	if len(w.All) == 0 {
		return nil, nil
	}
	w.Formulas, err = b.newFormulas(w.roots, nil)
	if err != nil {
		return nil, err
	}
	for _, input := range w.Inputs {
		if input.Kind == syntax.Aggregate {
			return nil, input.Mistake("a window uses this, and takes only what the row itself has")
		}
	}
	return &w.Windows, nil
}

// Package syntax parses the small part of SQL that expressions and windows are written in.
package syntax

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// These bound one text.
const MaxBytes, MaxNesting = 64 << 10, 64

// Kind is what a Node is.
type Kind uint8

// The kinds. A Call is also an operator, and a Cast has its type for a name.
const (
	Column Kind = iota
	Number
	String
	Constant
	Call
	Cast
	Aggregate
)

// Node is one part of an expression.
type Node struct {
	Kind Kind
	// Name is a path, a literal's value, or in lower case a function, an operator or a type.
	Name      string
	Arguments []*Node
	// Window is the one that an Aggregate goes over. Index is for a plan, which numbers all of its own.
	Window string
	Index  int
	Place
}

// Source is a text, and the setting that it was given in.
type Source struct{ Setting, Text string }

// Place is a byte of one.
type Place struct {
	Source *Source
	Offset int
}

// Mistake shows the text around the place.
func (p Place) Mistake(format string, args ...any) error {
	const margin = 60
	before, after := p.Source.Text[:p.Offset], p.Source.Text[p.Offset:]
	before = before[max(len(before)-margin, strings.LastIndex(before, "\n")+1):]
	after, _, _ = strings.Cut(after[:min(len(after), margin)], "\n")
	before = errtext.Printable(strings.ToValidUTF8(before, ""))
	after = errtext.Printable(strings.ToValidUTF8(after, ""))
	return fmt.Errorf("%s: %w\n  %s%s\n  %s^", p.Source.Setting, fmt.Errorf(format, args...),
		before, after, strings.Repeat(" ", utf8.RuneCountInString(before)))
}

var (
	expressionParser = sync.OnceValue(parserOf[expression])
	selectionParser  = sync.OnceValue(parserOf[selection])
	windowParser     = sync.OnceValue(parserOf[window])
)

func parse[T any](parser *participle.Parser[T], source *Source, advice string) (*T, error) {
	if len(source.Text) > MaxBytes {
		return nil, fmt.Errorf("%s: it has %d bytes, and the limit is %d", source.Setting, len(source.Text), MaxBytes)
	}
	if err := checkNesting(source); err != nil {
		return nil, err
	}
	parsed, err := parser.ParseString("", source.Text)
	failure, isFailure := errors.AsType[participle.Error](err)
	if !isFailure {
		return parsed, err
	}
	place := Place{source, min(failure.Position().Offset, len(source.Text))}
	unexpected, isToken := errors.AsType[*participle.UnexpectedTokenError](err)
	switch rest := strings.TrimSpace(source.Text[place.Offset:]); {
	case rest == "":
		return nil, place.Mistake("it ends too soon%s", advice)
	case isToken && slices.Contains(keywords, strings.ToLower(unexpected.Unexpected.Value)):
		return nil, place.Mistake("%s is not expected here; a column of that name needs double quotes%s",
			unexpected.Unexpected.Value, advice)
	case rest[0] == '\'' && !isToken, rest[0] == '"' && !isToken:
		return nil, place.Mistake("this quote is not closed")
	default:
		return nil, place.Mistake("%s is not expected here%s", errtext.Quote(strings.Fields(rest)[0]), advice)
	}
}

// checkNesting comes first, as the parser goes down by recursion.
func checkNesting(source *Source) error {
	stream, err := tokens.LexString("", source.Text)
	for depth := 0; err == nil; {
		token, err := stream.Next()
		if err != nil || token.EOF() {
			break
		}
		switch strings.ToLower(token.Value) {
		case "(", "[", "case":
			depth++
		case ")", "]", "end":
			depth = max(0, depth-1)
		}
		if depth > MaxNesting {
			return Place{source, token.Pos.Offset}.Mistake("it is nested more than %d deep", MaxNesting)
		}
	}
	return nil //nolint:nilerr // The parser reports a text that has no tokens, with its place.
}

// Parse reads one expression.
func Parse(source *Source) (*Node, error) {
	parsed, err := parse(expressionParser(), source, "")
	if err != nil {
		return nil, err
	}
	return builder{source}.expression(parsed), nil
}

// Named is an expression that makes a column.
type Named struct {
	Name string
	*Node
}

// ParseList reads EXPR [AS NAME], and so on. Only a column needs no name.
func ParseList(source *Source) (list []Named, err error) {
	parsed, err := parse(selectionParser(), source, "")
	if err != nil {
		return nil, err
	}
	for _, item := range parsed.Items {
		node := builder{source}.expression(item.Value)
		if item.Name == "" && node.Kind != Column {
			return nil, Place{source, item.Tokens[0].Pos.Offset}.Mistake("this needs a name; put AS NAME after it")
		}
		list = append(list, Named{cmp.Or(unquote(item.Name), node.Name), node})
	}
	return list, nil
}

// Window is the rows of one key in a span of time.
type Window struct {
	Keys  []*Node
	Time  *Node
	Range time.Duration
	// ExcludesRow leaves out the row itself.
	ExcludesRow bool
}

var units = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute, "hour": time.Hour,
	"day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

var amountAndUnit = regexp.MustCompile(`^(\d{1,9}) *([a-z]+?)s?$`)

// ParseWindow reads what SQL has between the brackets of OVER.
func ParseWindow(source *Source) (w Window, err error) {
	const advice = "; write PARTITION BY key ORDER BY time RANGE BETWEEN INTERVAL 10 MINUTES PRECEDING AND CURRENT ROW"
	const longest = 100 * 365 * 24 * time.Hour
	parsed, err := parse(windowParser(), source, advice)
	if err != nil {
		return w, err
	}
	b := builder{source}
	w = Window{Keys: b.expressions(parsed.Keys), Time: b.expression(parsed.Time), ExcludesRow: parsed.Excludes}
	text := strings.TrimSpace(unquote(parsed.Interval.Amount) + " " + parsed.Interval.Unit)
	if found := amountAndUnit.FindStringSubmatch(strings.ToLower(text)); found != nil && units[found[2]] > 0 {
		amount, _ := strconv.Atoi(found[1])
		w.Range = min(time.Duration(amount), longest/units[found[2]]) * units[found[2]]
		return w, nil
	}
	return w, b.at(parsed.Interval.Pos).Mistake("give a whole number of seconds, minutes, hours, days or weeks")
}

// AreAlike holds for two expressions that differ only in where they were written.
func AreAlike(a, b *Node) bool {
	// Nodes are shared, so that a walk which did not remember them could take for ever.
	seen := map[[2]*Node]bool{}
	var areAlike func(a, b *Node) bool
	areAlike = func(a, b *Node) bool {
		if seen[[2]*Node{a, b}] {
			return true
		}
		seen[[2]*Node{a, b}] = true
		isSame := a.Kind == b.Kind && a.Name == b.Name && a.Index == b.Index
		return isSame && slices.EqualFunc(a.Arguments, b.Arguments, areAlike)
	}
	return areAlike(a, b)
}

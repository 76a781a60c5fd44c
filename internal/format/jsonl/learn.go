package jsonl

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
)

// Columns are those of a file, with their types.
type Columns struct {
	root    *shape
	objects int
	isArray bool
}

func newColumns(isArray bool) *Columns {
	return &Columns{root: &shape{kind: objectShape, isRow: true}, isArray: isArray}
}

// Learn reads to the end, since any line may widen a column's type.
func Learn(text io.Reader, isArray bool, bounds textfile.Bounds) (*Columns, error) {
	if isArray {
		return LearnStart(text, isArray, 0)
	}
	c := newColumns(isArray)
	spans := textfile.ReadAhead(text, 0, nil, c, bounds)
	for {
		if _, err := spans.Next(); err != nil {
			return c.endAt(err, "line")
		}
	}
}

// LearnStart reads about so many bytes, or with 0 all.
func LearnStart(text io.Reader, isArray bool, maxBytes int) (*Columns, error) {
	c := newColumns(isArray)
	l := c.Start(c.lines(text))
	l.MaxBytes = maxBytes
	_, err := l.AppendRow(nil)
	c.Accept(l)
	return c.endAt(err, l.Unit)
}

func (c *Columns) lines(text io.Reader) *textfile.Lines {
	if c.isArray {
		return textfile.NewItems(text)
	}
	return textfile.NewLines(text)
}

func (c *Columns) endAt(err error, unit string) (*Columns, error) {
	switch {
	case err != io.EOF: //nolint:errorlint // A wrapped EOF is a file that was cut short.
		return nil, err
	case c.objects == 0:
		return nil, fmt.Errorf("no %s of it is a whole JSON object; %s", unit, recordsAdvice)
	}
	return c, nil
}

// learner widens a copy of the shape that was known when it started.
type learner struct {
	objects
	known, root *shape
	count       int
}

// Start and Accept make Columns a textfile.Format, which learns from spans.
func (c *Columns) Start(lines *textfile.Lines) *learner {
	return &learner{objects: objects{Lines: lines}, known: c.root, root: c.root}
}

func (c *Columns) Accept(l *learner) bool {
	if l.known != c.root {
		return false
	}
	c.root = l.root
	c.objects += l.count
	return true
}

// AppendRow goes through all the lines, and gives no row.
func (l *learner) AppendRow([]table.Array) (textfile.Row, error) {
	for {
		err := l.learnLine()
		if errors.Is(err, io.EOF) && l.root != l.known && reflect.DeepEqual(l.root, l.known) {
			l.root = l.known
		}
		if err != nil {
			return textfile.Row{}, err
		}
	}
}

func (l *learner) learnLine() error {
	line, err := l.nextLine()
	if err != nil {
		return err
	}
	if l.flat.scan(line, l.root) {
		l.count++
		return nil
	}
	object, reason := l.parse(line)
	if reason != "" {
		return nil
	}
	l.count++
	if l.root == l.known {
		l.root = l.known.clone()
	}
	if !l.root.learn(object, 0) {
		return fmt.Errorf("%s %d brings the columns to more than %d", l.Unit, l.Number, maxKeys)
	}
	return nil
}

func (s *shape) clone() *shape {
	if s == nil {
		return nil
	}
	c := *s
	c.item = s.item.clone()
	c.names = slices.Clone(s.names)
	c.marks = slices.Clone(s.marks)
	c.index = maps.Clone(s.index)
	c.fields = slices.Clone(s.fields)
	for i, field := range c.fields {
		c.fields[i] = field.clone()
	}
	return &c
}

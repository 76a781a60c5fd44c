package jsonl

import (
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
)

// Keys are those that the rows of a file have, with their types.
type Keys struct {
	root    *shape
	isArray bool
}

// Learn reads to the end, since any line may bring a key or widen a type.
func Learn(text io.Reader, isArray bool, bounds textfile.Bounds) (*Keys, error) {
	if isArray {
		return LearnStart(text, isArray, 0)
	}
	k := &Keys{root: newRowShape()}
	spans := textfile.ReadAhead(text, 0, nil, k, bounds)
	for {
		if _, err := spans.Next(); err != nil {
			return k.endAt(err, "line")
		}
	}
}

// LearnStart reads about so many bytes, or with 0 all.
func LearnStart(text io.Reader, isArray bool, maxBytes int) (*Keys, error) {
	k := &Keys{root: newRowShape(), isArray: isArray}
	l := k.Start(k.lines(text))
	l.MaxBytes = maxBytes
	_, err := l.AppendRow(nil)
	k.Accept(l)
	return k.endAt(err, l.Unit)
}

func (k *Keys) lines(text io.Reader) *textfile.Lines {
	if k.isArray {
		return textfile.NewItems(text)
	}
	return textfile.NewLines(text)
}

func (k *Keys) endAt(err error, unit string) (*Keys, error) {
	switch {
	case err != io.EOF: //nolint:errorlint // A wrapped EOF is a file that was cut short.
		return nil, err
	case k.root.kind != schema.Object:
		return nil, fmt.Errorf("its rows have more than %d keys", maxKeys)
	case k.root.given == 0:
		return nil, fmt.Errorf("no %s of it is a whole JSON object; %s", unit, recordsAdvice)
	}
	return k, nil
}

// learner finds the shape of one span.
type learner struct {
	objects
	root *shape
}

// Start and Accept make Keys a textfile.Format, which learns from spans.
func (k *Keys) Start(lines *textfile.Lines) *learner {
	return &learner{objects{lines}, newRowShape()}
}

func (k *Keys) Accept(l *learner) bool {
	k.root.merge(l.root)
	return true
}

// AppendRow goes through all the lines, and gives no row.
func (l *learner) AppendRow([]table.Array) (textfile.Row, error) {
	row := Row{OnlyTypes: true}
	for {
		line, err := l.nextLine()
		if err != nil {
			return textfile.Row{}, err
		}
		if row.Scan(line) == "" {
			l.root.learnRow(&row)
		}
	}
}

// LookAlikes gives the paths of the keys of a file that may stand in the place of one: their name is
// much like its own, and the two are rare enough never to be in one row.
func LookAlikes(file *table.Field, name string) (paths []string) {
	keys, fields := schema.KeysOf(file.Children)
	at := keys.Find([]string{name})[0].At
	if at < 0 {
		at = keys.FindFeatures([]string{name})[0].At
	}
	if at < 0 || fields[at].Given >= file.Given {
		return nil
	}
	for other, key := range keys {
		isRare := fields[at].Given+fields[other].Given <= file.Given
		if other != at && isRare && schema.LooksLike(key.Name, keys[at].Name) {
			paths = append(paths, key.Path)
		}
	}
	return paths
}

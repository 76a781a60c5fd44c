// Package prompt puts a row's values into a text for a model.
package prompt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// Template is a text with places for a row's values. Braces are written as in Python's format.
type Template []part

// part is a literal text, or the name of a column.
type part struct {
	text     string
	isColumn bool
}

var braces = regexp.MustCompile(`\{\{|\}\}|\{[^{}"\n]+\}|[{}]`)

// Parse names the flag in its error.
func Parse(text string, flag setting.Setting) (t Template, err error) {
	end := 0
	for _, match := range braces.FindAllStringIndex(text, -1) {
		t = append(t, part{text: text[end:match[0]]})
		end = match[1]
		switch found := text[match[0]:end]; found {
		case "{", "}":
			return nil, fmt.Errorf("%s has a lone %s at %s; write {COLUMN} for a column, and {{ and }} for braces",
				flag, found, errtext.Quote(text[match[0]:]))
		case "{{", "}}":
			t = append(t, part{text: found[1:]})
		default:
			t = append(t, part{text: strings.TrimSpace(found[1 : len(found)-1]), isColumn: true})
		}
	}
	return append(t, part{text: text[end:]}), nil
}

// Of is one column after a prefix, in which braces are only braces.
func Of(prefix, column string) Template {
	return Template{{text: prefix}, {text: column, isColumn: true}}
}

// After has a prefix before it.
func (t Template) After(prefix string) Template { return slices.Concat(Template{{text: prefix}}, t) }

// Inputs has each column of the templates once. There has to be one.
func Inputs(templates ...Template) (inputs []model.TensorSpec, err error) {
	for _, p := range slices.Concat(templates...) {
		if p.isColumn && !slices.ContainsFunc(inputs, func(in model.TensorSpec) bool { return in.Name == p.text }) {
			inputs = append(inputs, model.TensorSpec{Name: p.text, Type: model.Text})
		}
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%s has to name a column in single braces, as in 'Rate this: {review}'", setting.Prompt)
	}
	return inputs, nil
}

// Row has the text of each input by its name.
type Row map[string]string

// Rows spells the values of a batch.
func Rows(inputs []model.Tensor) ([]Row, error) {
	rows := make([]Row, inputs[0].Shape[0])
	for i := range rows {
		rows[i] = Row{}
	}
	for _, t := range inputs {
		column, err := tensors.ToCheckedArray(t, len(rows))
		if err != nil {
			return nil, fmt.Errorf("input %q %w", t.Name, err)
		}
		for i, row := range rows {
			row[t.Name] = string(table.AppendText(nil, column, i))
		}
	}
	return rows, nil
}

// Fill never reads the values for braces.
func (t Template) Fill(row Row) string {
	var text strings.Builder
	for _, p := range t {
		if p.isColumn {
			text.WriteString(row[p.text])
		} else {
			text.WriteString(p.text)
		}
	}
	return text.String()
}

// AroundLast is Fill in three parts, of which the second is the value of the last column.
func (t Template) AroundLast(row Row) (before, value, after string) {
	last := len(t) - 1
	for !t[last].isColumn {
		last--
	}
	return t[:last].Fill(row), row[t[last].text], t[last+1:].Fill(row)
}

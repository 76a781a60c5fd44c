package openai

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
)

// template is a message with places for a row's values. Braces are written as in Python's format.
type template []templatePart

// templatePart is a literal text, or the name of a column.
type templatePart struct {
	text     string
	isColumn bool
}

var braces = regexp.MustCompile(`\{\{|\}\}|\{[^{}"\n]+\}|[{}]`)

func parseTemplate(text string, flag setting.Setting) (t template, err error) {
	end := 0
	for _, match := range braces.FindAllStringIndex(text, -1) {
		t = append(t, templatePart{text: text[end:match[0]]})
		end = match[1]
		switch found := text[match[0]:end]; found {
		case "{", "}":
			return nil, fmt.Errorf("%s has a lone %s at %s; write {COLUMN} for a column, and {{ and }} for braces",
				flag, found, errtext.Quote(text[match[0]:]))
		case "{{", "}}":
			t = append(t, templatePart{text: found[1:]})
		default:
			t = append(t, templatePart{text: strings.TrimSpace(found[1 : len(found)-1]), isColumn: true})
		}
	}
	return append(t, templatePart{text: text[end:]}), nil
}

// appendColumns adds those that are not there yet.
func (t template) appendColumns(columns []string) []string {
	for _, part := range t {
		if part.isColumn && !slices.Contains(columns, part.text) {
			columns = append(columns, part.text)
		}
	}
	return columns
}

// fill never reads the values for braces.
func (t template) fill(values map[string][]byte) (text []byte) {
	for _, part := range t {
		if part.isColumn {
			text = append(text, values[part.text]...)
		} else {
			text = append(text, part.text...)
		}
	}
	return text
}

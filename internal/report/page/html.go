package page

import (
	"fmt"
	"html"
	"strings"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// markup is HTML. html/template would make the linker keep every method of the program, which is 10 MB.
type markup string

// tag takes a start such as `p class="note"`. All content but markup is escaped.
func tag(start string, content ...any) markup {
	name, _, _ := strings.Cut(start, " ")
	return markup("<"+start+">") + join(content...) + markup("</"+name+">")
}

func join(content ...any) markup {
	var text strings.Builder
	for _, part := range content {
		switch part := part.(type) {
		case markup:
			text.WriteString(string(part))
		case []any:
			text.WriteString(string(join(part...)))
		default:
			text.WriteString(html.EscapeString(errtext.Printable(fmt.Sprint(part))))
		}
	}
	return markup(text.String())
}

// grid is a table whose first row has the headings.
func grid(class string, rows ...[]any) markup {
	var lines []any
	for i, row := range rows {
		kind := "td"
		if i == 0 {
			kind = "th"
		}
		var cells []any
		for _, cell := range row {
			cells = append(cells, tag(kind, cell))
		}
		lines = append(lines, tag("tr", cells))
	}
	return tag(`table class="`+class+`"`, lines)
}

// bar is as long as its share of the longest.
func bar(class string, length, longest float64) markup {
	if length == 0 {
		class += " empty"
	}
	return tag(fmt.Sprintf(`i class="%s" style="width:%.1f%%"`, class, 100*length/max(longest, 1e-9)))
}

// percent never rounds to all or to none.
func percent(share float64) string {
	switch {
	case 0 < share && share < 0.001:
		return "<0.1%"
	case 0.999 < share && share < 1-1e-9:
		return ">99.9%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", 100*share), ".0") + "%"
}

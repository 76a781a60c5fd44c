package csv

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// file is a textfile.Format. It has what the header and the spans so far have shown.
type file struct{ known reader }

func (f *file) Start(lines *textfile.Lines) *reader {
	r := f.known
	r.records = records{Lines: lines, delimiter: r.delimiter, escapes: r.escapes}
	r.startEscapes = r.escapes
	r.labels = slices.Clip(r.labels)
	r.startLabels = len(r.labels)
	return &r
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average):?\s*$`)

func (f *file) Accept(r *reader) bool {
	if r.startEscapes != f.known.escapes || r.startLabels != len(f.known.labels) {
		return false
	}
	f.known.escapes = r.escapes
	f.known.labels = r.labels
	return true
}

// checkTotal fails a last row whose first cell calls it a total, unless other rows have that cell too.
func (r *reader) checkTotal() (fault string) {
	cell := r.cell(0)
	mayBeLabel := len(cell) > 2 && strings.IndexByte("TtSsGgAa ", cell[0]) >= 0
	if !mayBeLabel || !totalLabel.Match(cell) || slices.Contains(r.labels, string(cell)) {
		return ""
	}
	if r.IsAtEnd(string(r.delimiter)) {
		return fmt.Sprintf("the last row is labelled %s, and so is taken for a total; "+
			"remove it, or move it up if it is a row like any other", errtext.Quote(cell))
	}
	if len(r.labels) < maxLabels {
		r.labels = append(r.labels, string(cell))
	}
	return ""
}

const maxLabels = 32

package csv

import (
	"regexp"

	"github.com/volley-inference/volley/internal/format/textfile"
)

// file is a textfile.Format. It has what the header and the spans so far have shown.
type file struct{ known reader }

func (f *file) Start(lines *textfile.Lines) *reader {
	r := f.known
	r.records = records{Lines: lines, delimiter: r.delimiter, escapes: r.escapes}
	r.startEscapes = r.escapes
	r.label = nil
	return &r
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average):?\s*$`)

func (f *file) Accept(r *reader) bool {
	if r.startEscapes != f.known.escapes {
		return false
	}
	f.known.escapes = r.escapes
	if r.hasRows {
		f.known.label = r.label
	}
	if !r.HasMore && totalLabel.Match(f.known.label) {
		r.log.Warn("the last row looks like a total, and is scored like any other; remove it if it is one",
			"label", string(f.known.label))
	}
	return true
}

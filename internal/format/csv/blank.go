package csv

import (
	"errors"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/format/textfile"
)

// A line of only separators is what pandas writes for a row with no values, and what a
// spreadsheet leaves between and below its rows. Only its place could tell the first
// from others, so it is a row if the model uses every column.

// nextRecord reads up to a record that is a row. skipped counts the lines of only
// separators before it. A line that is simply empty is none of those.
func (r *reader) nextRecord() (isBlank bool, skipped int, err error) {
	for {
		if len(r.emptyLines) > 0 && r.isHeld {
			return true, skipped, nil
		}
		if r.isHeld {
			r.isHeld = false
			return r.isBlank(), skipped, nil
		}
		err = r.read()
		if errors.Is(err, io.EOF) && r.HasMore && len(r.emptyLines) > 0 {
			return false, skipped, textfile.ErrGoesOn
		}
		if errors.Is(err, io.EOF) {
			skipped += len(r.emptyLines)
			r.emptyLines = nil
		}
		hasCells := len(r.ends) > 1 || slices.Contains(r.isQuoted, true)
		switch {
		case err != nil:
			return false, skipped, err
		case !r.isBlank():
			r.isHeld = true
		case !hasCells && r.width > 1:
		case !r.keepsBlankRows():
			skipped++
		case hasCells:
			r.isHeld = true
		default:
			// In a file of one column this is a null, unless the file ends with it.
			r.emptyLines = append(r.emptyLines, r.line)
		}
	}
}

// takeBlankLine returns the line of the blank row that nextRecord has found.
func (r *reader) takeBlankLine() (line int) {
	if len(r.emptyLines) == 0 {
		return r.line
	}
	line = r.emptyLines[0]
	r.emptyLines = r.emptyLines[1:]
	return line
}

package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/schema/cells"
)

const sampleRows = 1000

// dialect is how a CSV file is written.
type dialect struct {
	delimiter byte
	escapes   Escapes
	// header is the line of the column names.
	header int
	// rows is the start of the table, from the header on.
	rows []sampledRow
}

type sampledRow struct {
	line   int
	cells  []string
	filled int
	// hasEmptyText says that a cell is "", which tells an empty text from a null.
	hasEmptyText bool
}

// sampleWith reads the start of a file with one delimiter.
func sampleWith(sample []byte, delimiter byte, escapes Escapes) dialect {
	r := records{Lines: textfile.NewLines(bytes.NewReader(sample)), delimiter: delimiter, escapes: escapes}
	var rows []sampledRow
	for len(rows) < sampleRows && r.readFilled() == nil {
		row := sampledRow{line: r.line, filled: r.filled()}
		for i := range r.ends {
			row.cells = append(row.cells, string(r.cell(i)))
			row.hasEmptyText = row.hasEmptyText || r.hasQuotes(i) && len(r.cell(i)) == 0
		}
		rows = append(rows, row)
	}
	return dialect{delimiter: delimiter, escapes: r.escapes, rows: rows}
}

// sniff takes the delimiter that splits the most rows as it splits the header.
// Commas go last, as they may be decimal, unless they make more columns.
func sniff(sample []byte, options ReadOptions) dialect {
	escapes := options.Escapes
	if escapes == "" && options.Names != nil && looksEscaped(sample) {
		escapes = Everywhere
	}
	if options.Names != nil {
		return sniffWithoutHeader(sample, escapes, len(options.Names))
	}
	delimiters := []byte("\t;|,")
	first, _, _ := bytes.Cut(sample, []byte("\n"))
	if len(first) > 4 && len(first) < 7 && bytes.HasPrefix(first, []byte("sep=")) {
		delimiters = first[4:5]
	}
	var best, untitled dialect
	bestShare, bestWidth := -1, 0
	for _, delimiter := range delimiters {
		tried := sampleWith(sample, delimiter, escapes)
		rows := tried.rows[findHeader(tried.rows):]
		if len(rows) == 0 || len(rows[0].cells) < 2 {
			continue
		}
		width, even := len(rows[0].cells), 0
		isUneven := func(row sampledRow) bool { return len(row.cells) != width }
		if rows[0].line == 1 && !slices.ContainsFunc(rows, isUneven) {
			untitled = dialect{delimiter, tried.escapes, 1, rows}
		}
		for _, row := range rows {
			if row.filled <= width && len(row.cells) >= rows[0].filled {
				even++
			}
		}
		// In tenths, so that a few ragged rows do not decide.
		share := (10*even + len(rows)/2) / len(rows)
		isBetter := cmp.Or(share-bestShare, width-bestWidth) > 0
		if isBetter && (best.rows == nil || rows[0].line <= best.header || share > bestShare || isNames(rows[0])) {
			best = dialect{delimiter, tried.escapes, rows[0].line, rows}
			bestShare = share
			bestWidth = width
		}
	}
	// A first line that splits as all others do is no title, whatever else their cells hold.
	if untitled.rows != nil && best.header > 1 {
		return untitled
	}
	if best.rows != nil && (isNames(best.rows[0]) || best.header == 1) {
		return best
	}
	// One column, perhaps of numbers with decimal commas.
	best = sampleWith(sample, ';', escapes)
	if options.Tabs {
		best = sampleWith(sample, '\t', escapes)
	}
	if len(best.rows) > 0 {
		best.header = best.rows[0].line
	}
	return best
}

// sniffWithoutHeader takes the delimiter that gives most rows that many cells, and else
// the one that gives the first row the most.
func sniffWithoutHeader(sample []byte, escapes Escapes, width int) (widest dialect) {
	for _, delimiter := range []byte("\t;|,") {
		tried := sampleWith(sample, delimiter, escapes)
		if haveWidth(tried.rows, width) {
			return tried
		}
		if len(widest.rows) == 0 || len(tried.rows) > 0 && len(tried.rows[0].cells) > len(widest.rows[0].cells) {
			widest = tried
		}
	}
	return widest
}

// haveWidth reports whether most of the rows have so many cells.
func haveWidth(rows []sampledRow, width int) bool {
	fitting := 0
	for _, row := range rows {
		if len(row.cells) == width {
			fitting++
		}
	}
	return 2*fitting > len(rows)
}

// isNames reports whether a row is more than numbers.
func isNames(row sampledRow) bool { return slices.ContainsFunc(row.cells, isName) }

func isName(cell string) bool { return strings.Trim(cell, "0123456789+-.,eE ;|\t") != "" }

// findHeader passes over titles and notes, which are narrower than the table.
func findHeader(rows []sampledRow) int {
	if len(rows) == 0 {
		return 0
	}
	widths := make([]int, 0, len(rows))
	for _, row := range rows[len(rows)/2:] {
		widths = append(widths, row.filled)
	}
	slices.Sort(widths)
	usual := widths[(len(widths)-1)/2]
	return max(0, slices.IndexFunc(rows[:min(len(rows), 100)], func(row sampledRow) bool {
		named := 0
		for _, cell := range row.cells {
			if strings.TrimSpace(cell) != "" {
				named++
			}
		}
		// A header that lacks a name or two is still the header.
		isFull := row.filled >= usual-usual/4 && (row.filled > 1 || usual == 1)
		return 2*named >= usual && isFull && !strings.HasPrefix(row.cells[0], "sep=")
	}))
}

// quotesEmptyText passes over the header, in which R writes "" above its row names.
func (d dialect) quotesEmptyText() bool {
	return slices.ContainsFunc(d.rows, func(row sampledRow) bool { return row.hasEmptyText && row.line != d.header })
}

// spellings are learnt from the first rows below the header.
func (d dialect) spellings(rows []sampledRow, columns int) (spellings []cells.Spelling) {
	for i, mark := range d.decimalMarks(rows, columns) {
		spellings = append(spellings, cells.Spelling{Decimal: mark, HasLetters: hasOnlyLetters(rows, i)})
	}
	return spellings
}

// hasOnlyLetters tells booleans from other text, such as the f and m of a column for sex.
func hasOnlyLetters(rows []sampledRow, column int) (found bool) {
	for _, row := range rows {
		if column >= len(row.cells) || cells.IsMissingNumber([]byte(row.cells[column])) {
			continue
		}
		if row.cells[column] != "t" && row.cells[column] != "f" {
			return false
		}
		found = true
	}
	return found
}

// decimalMarks goes by each column's own numbers, and else by the other columns'.
func (d dialect) decimalMarks(rows []sampledRow, columns int) []string {
	merge := func(known, seen string) string {
		if known != "" && seen != "" && known != seen {
			return cells.Unknown
		}
		return cmp.Or(known, seen)
	}
	marks, file := make([]string, columns), ""
	for _, row := range rows {
		for i, cell := range row.cells[:min(columns, len(row.cells))] {
			mark := cells.Mark([]byte(cell))
			marks[i] = merge(marks[i], mark)
			file = merge(file, mark)
		}
	}
	switch {
	case d.delimiter == ',' && file == cells.Unknown:
		// A list such as "1,2" is likelier here than a decimal comma.
		file = ""
	case d.delimiter == ';' && file == "" && columns > 1:
		file = cells.Unknown
	}
	for i := range marks {
		marks[i] = cmp.Or(marks[i], file)
	}
	return marks
}

// Package csv reads and writes CSV and TSV, as people, spreadsheets and databases save them.
package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// reader leaves cells as text: only the model knows what they should be.
type reader struct {
	records
	// width is the number of named columns, and errorAt the place of the file's
	// own error column among them, or -1.
	width, errorAt int
	// quotesEmptyText says that an empty cell without quotes is a null.
	quotesEmptyText bool
	log             *slog.Logger
	// labels are the first cells so far that could also be that of a total.
	labels []string
	// startLabels is how many were known when the reader started.
	startLabels int
	// startEscapes is what was known of them when the reader started.
	startEscapes Escapes

	keepsBlankRows func() bool
	// isHeld says that the record has been read, and waits for the emptyLines before it.
	isHeld     bool
	emptyLines []int
}

// ReadOptions say how to read a file.
type ReadOptions struct {
	textfile.Bounds
	// Tabs says that the file is called TSV, which decides if it has only one column.
	Tabs bool
	// Decimal is cells.Point or cells.Comma. Empty goes by the file's numbers.
	Decimal string
	Escapes Escapes
	// Names, if set, are those of the columns of a file that has no header.
	Names []string
	// KeepsBlankRows is asked at the first line of only separators.
	KeepsBlankRows func() bool
	Log            *slog.Logger
}

// Read learns how the text is written from sample, which is its start.
func Read(text io.Reader, sample []byte, options ReadOptions) (chunks table.Chunks, err error) {
	d := sniff(sample, options)
	switch {
	case d.escapes == "" && mayBeEscaped(sample):
		return chunks, fmt.Errorf(`its backslashes could be read in two ways; if \n and \\ are escapes, `+
			"as databases write them, give %[1]s all, and else %[1]s none", setting.Escapes)
	case d.escapes == Everywhere && options.Escapes == "":
		options.Log.Info(fmt.Sprintf(`the file has \N for nulls, so its backslashes are read as escapes; `+
			"%s none keeps them", setting.Escapes))
	}
	var start bytes.Buffer
	lines := textfile.NewLines(io.TeeReader(text, &start))
	r := &reader{
		records:         records{Lines: lines, delimiter: d.delimiter, escapes: d.escapes},
		errorAt:         -1,
		quotesEmptyText: d.quotesEmptyText(),
		log:             options.Log,
		keepsBlankRows:  sync.OnceValue(options.KeepsBlankRows),
	}
	names, rows := options.Names, d.rows
	if names == nil {
		names, err = r.readHeader(d)
		rows = rows[min(1, len(rows)):]
	} else {
		err = checkNames(names, rows)
	}
	if err != nil {
		return chunks, err
	}
	r.width = len(names)
	var fields []*table.Field
	for i, spelling := range d.spellings(rows, r.width) {
		if options.Decimal != "" {
			spelling.Decimal = options.Decimal
			spelling.IsStated = true
		}
		if names[i] == wire.ErrorColumn && r.errorAt < 0 {
			r.errorAt = i
		} else {
			fields = append(fields, cells.Field(names[i], spelling))
		}
	}
	start.Next(r.Offset)
	chunks = textfile.ReadAhead(io.MultiReader(&start, text), r.Number, fields, &file{*r}, options.Bounds)
	if options.Names == nil && slices.ContainsFunc(names, isValue) {
		chunks.Hint = "if the file has no header, name its columns in order with " + setting.ColumnNames.With("A,B")
	}
	return chunks, nil
}

func (r *reader) readHeader(d dialect) (names []string, err error) {
	for skipped := 0; r.line < max(1, d.header); skipped++ {
		if err := r.readFilled(); errors.Is(err, io.EOF) {
			return nil, errors.New("it has no header")
		} else if err != nil {
			return nil, err
		}
		if r.line >= d.header && skipped > 0 {
			r.log.Info("skipping the lines above the header", "header_line", r.line)
		}
	}
	width := r.filled()
	for _, row := range d.rows {
		// A last column may have values, but no name.
		width = max(width, min(row.filled, len(r.ends)))
	}
	for i := range width {
		names = append(names, string(r.cell(i)))
	}
	return names, nil
}

// checkNames takes the file's first rows.
func checkNames(names []string, rows []sampledRow) error {
	isSame := func(a, b string) bool { return table.FoldName(a) == table.FoldName(b) }
	switch {
	case len(rows) == 0:
	case slices.EqualFunc(names, rows[0].cells, isSame):
		return fmt.Errorf("it has a header of these very names; leave %s out", setting.ColumnNames)
	case !haveWidth(rows, len(names)):
		return fmt.Errorf("%s has %d names, and its first row %d cells",
			setting.ColumnNames, len(names), len(rows[0].cells))
	}
	return nil
}

func isValue(cell string) bool { return cell == `\N` || cell != "" && !isName(cell) }

// AppendRow is a textfile.RowReader.
func (r *reader) AppendRow(columns []table.Array) (textfile.Row, error) {
	isBlank, skipped, err := r.nextRecord()
	if err != nil {
		return textfile.Row{Skipped: skipped}, err
	}
	if isBlank {
		for i := range columns {
			columns[i].AppendNulls(1)
		}
		return textfile.Row{Line: r.takeBlankLine(), IsBlank: true, Skipped: skipped}, nil
	}
	fault := cmp.Or(r.appendCells(columns), r.checkTotal())
	return textfile.Row{Line: r.line, Bytes: len(r.text), Fault: fault, Skipped: skipped}, nil
}

// appendCells returns why the row has failed, or "".
func (r *reader) appendCells(columns []table.Array) (reason string) {
	reason = r.fault
	if count := len(r.ends); reason == "" && (count < r.width || count > r.width && r.filled() > r.width) {
		reason = fmt.Sprintf("the row has %d cells, and the header %d; a cell that holds %q needs quotes around it",
			count, r.width, r.delimiter)
	}
	if r.errorAt < 0 && len(r.ends) >= r.width && !r.quotesEmptyText {
		table.AppendCells(columns, r.text, r.starts, r.ends)
		return reason
	}
	for i := range r.width {
		switch {
		case i == r.errorAt:
			if i < len(r.ends) && !cells.IsMissing(r.cell(i)) {
				reason = cmp.Or(reason, string(r.cell(i)))
			}
			continue
		case i >= len(r.ends), r.quotesEmptyText && len(r.cell(i)) == 0 && !r.hasQuotes(i):
			columns[0].AppendNulls(1)
		default:
			columns[0].AppendBytes(r.cell(i))
		}
		columns = columns[1:]
	}
	return reason
}

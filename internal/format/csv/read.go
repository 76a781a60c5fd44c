// Package csv reads and writes CSV and TSV, as people and spreadsheets save them.
package csv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"

	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// reader leaves cells as text: only the model knows what they should be.
type reader struct {
	records
	// width is the number of named columns, and errorAt the place of the file's
	// own error column among them, or -1.
	width, errorAt int
	log            *slog.Logger
	// label is the first cell of the last row, which is on labelLine.
	label     []byte
	labelLine int
}

// ReadOptions say how to read a file.
type ReadOptions struct {
	// Rows is the size of a chunk.
	Rows int
	// Tabs says that the file is called TSV, which decides if it has only one column.
	Tabs bool
	// Decimal is cells.Point or cells.Comma. Empty goes by the file's numbers.
	Decimal string
	Log     *slog.Logger
}

// Read learns how the text is written from sample, which is its start.
func Read(text io.Reader, sample []byte, options ReadOptions) (table.Chunks, error) {
	d := sniff(sample, options.Tabs)
	r := &reader{
		records: records{Lines: textfile.NewLines(text), delimiter: d.delimiter},
		errorAt: -1,
		log:     options.Log,
	}
	for skipped := 0; ; skipped++ {
		if err := r.read(); errors.Is(err, io.EOF) {
			return table.Chunks{}, errors.New("it has no header")
		} else if err != nil {
			return table.Chunks{}, err
		}
		if r.line >= d.header {
			if skipped > 0 {
				options.Log.Info("skipping the lines above the header", "header_line", r.line)
			}
			break
		}
	}
	r.width = r.filled()
	for _, row := range d.rows {
		// A last column may have values, but no name.
		r.width = max(r.width, min(row.filled, len(r.ends)))
	}
	var fields []*table.Field
	for i, mark := range d.decimalMarks(r.width) {
		if name := string(r.cell(i)); name == wire.ErrorColumn && r.errorAt < 0 {
			r.errorAt = i
		} else {
			fields = append(fields, cells.Field(name, cmp.Or(options.Decimal, mark)))
		}
	}
	return textfile.Chunks(fields, options.Rows, r.appendRow), nil
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average):?\s*$`)

func (r *reader) appendRow(columns []table.Array) (textfile.Row, error) {
	if err := r.read(); err != nil {
		if errors.Is(err, io.EOF) && totalLabel.Match(r.label) {
			r.log.Warn("the last row looks like a total, and is scored like any other; remove it if it is one",
				"line", r.labelLine)
		}
		r.label = nil
		return textfile.Row{}, err
	}
	r.label = append(r.label[:0], r.cell(0)...)
	r.labelLine = r.line
	reason := r.fault
	if count := len(r.ends); reason == "" && (count < r.width || count > r.width && r.filled() > r.width) {
		reason = fmt.Sprintf("the row has %d cells, and the header %d; a cell that holds %q needs quotes around it",
			count, r.width, r.delimiter)
	}
	for i := range r.width {
		switch {
		case i == r.errorAt:
			if reason == "" && !cells.IsMissing(r.cell(i)) {
				reason = string(r.cell(i))
			}
			continue
		case i < len(r.ends):
			columns[0].AppendBytes(r.cell(i))
		default:
			columns[0].AppendNulls(1)
		}
		columns = columns[1:]
	}
	return textfile.Row{Line: r.line, Bytes: len(r.text), Fault: reason}, nil
}

package tables

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/wire"
)

// csvReader leaves cells as text: only the model knows what they should be.
type csvReader struct {
	records
	// width is the number of named columns, and errorAt the place of the file's
	// own error column among them, or -1.
	width, errorAt int
	log            *slog.Logger
	// label is the first cell of the last row, which is on labelLine.
	label     []byte
	labelLine int
}

func csvDecoder(text io.Reader, sample []byte, format Format, options ReadOptions) (decoder, error) {
	d := sniff(sample, format)
	r := &csvReader{records: records{lines: newLines(text), delimiter: d.delimiter}, errorAt: -1, log: options.Log}
	for skipped := 0; ; skipped++ {
		if err := r.read(); errors.Is(err, io.EOF) {
			return decoder{}, errors.New("it has no header")
		} else if err != nil {
			return decoder{}, err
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
	batch := &textBatch{}
	for i, mark := range d.decimalMarks(r.width) {
		if name := string(r.cell(i)); name == wire.ErrorColumn && r.errorAt < 0 {
			r.errorAt = i
		} else {
			batch.fields = append(batch.fields, cellsField(name, cmp.Or(options.Decimal, mark)))
		}
	}
	batch.fields = append(slices.Clip(batch.fields), errorField)
	return decoder{fields: batch.fields, next: func() (Chunk, error) { return batch.fill(options.Rows, r.appendRow) }}, nil
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|average):?\s*$`)

func (r *csvReader) appendRow(columns []arrowipc.Array) (line, size int, reason string, err error) {
	if err := r.read(); err != nil {
		if errors.Is(err, io.EOF) && totalLabel.Match(r.label) {
			r.log.Warn("the last row looks like a total, and is scored like any other; remove it if it is one", "line", r.labelLine)
		}
		r.label = nil
		return 0, 0, "", err
	}
	reason, r.label, r.labelLine = r.fault, append(r.label[:0], r.cell(0)...), r.line
	if count := len(r.ends); reason == "" && (count < r.width || count > r.width && r.filled() > r.width) {
		reason = fmt.Sprintf("the row has %d cells, and the header %d; a cell that holds %q needs quotes around it", count, r.width, r.delimiter)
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
	return r.line, len(r.text), reason, nil
}

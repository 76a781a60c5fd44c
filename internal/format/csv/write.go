package csv

import (
	"bytes"
	"regexp"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/wire"
)

// WriteOptions say how to write a file.
type WriteOptions struct {
	Tabs bool
	// RawFormulas leaves text as it is, even if a spreadsheet would run it.
	RawFormulas bool
	// Terminal escapes control characters.
	Terminal bool
}

// Encoder writes the lines of one file.
type Encoder struct {
	WriteOptions
	delimiter byte
	// special holds the bytes that need quotes. Spreadsheets also split at
	// semicolons and tabs, which would let a formula start in mid-cell.
	special string
	escaped *int64
	cell    []byte
}

// NewEncoder counts in escaped the cells that it keeps from running as formulas.
func NewEncoder(options WriteOptions, escaped *int64) *Encoder {
	if options.Tabs {
		return &Encoder{WriteOptions: options, delimiter: '\t', special: "\t\"\r\n", escaped: escaped}
	}
	return &Encoder{WriteOptions: options, delimiter: ',', special: ",;\t\"\r\n", escaped: escaped}
}

// Header is the first line.
func (e *Encoder) Header(fields []*table.Field) (line []byte) {
	for _, f := range fields {
		line = append(e.appendCell(line, []byte(f.Name), true, false), e.delimiter)
	}
	line[len(line)-1] = '\n'
	return line
}

// AppendBatch appends a line for each row.
func (e *Encoder) AppendBatch(dst []byte, batch table.Batch) []byte {
	for row := range batch.Rows {
		for c := range batch.Columns {
			switch a, i := batch.Columns[c].At(row); {
			case a == nil:
			case a.Field.Kind == table.Int || a.Field.Kind == table.Float:
				dst = table.AppendText(dst, a, i)
			default:
				// An empty string is quoted, to tell it from a null; an empty cell stays empty.
				e.cell = table.AppendText(e.cell[:0], a, i)
				isText := a.Field.IsText() || a.Field.IsBinary()
				isEmptyValue := len(e.cell) == 0 && a.Field.Meta(wire.CellsKey) != wire.CellsValue
				dst = e.appendCell(dst, e.cell, isText, isEmptyValue)
			}
			dst = append(dst, e.delimiter)
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

func (e *Encoder) appendCell(dst, text []byte, isText, quote bool) []byte {
	if isText && !e.RawFormulas && isFormula(text) {
		*e.escaped++
		text = append([]byte("'"), text...)
	}
	if e.Terminal {
		text = []byte(errtext.Printable(string(text)))
	}
	if !quote && !bytes.ContainsAny(text, e.special) {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

// harmless is a signed number, a telephone number, or dashes.
var harmless = regexp.MustCompile(`^([+-] ?[\d., ]*([eE][+-]?\d+)?%?|\+\d[\d ()./-]*|-+)$`)

func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	// The pattern would take most of the time of a file with negative numbers.
	if len(text) < 2 || text[0] == '-' && number.ScanDecimal(text).Length == len(text) {
		return false
	}
	return text[0] == '=' || text[0] == '@' || (text[0] == '+' || text[0] == '-') && !harmless.Match(text)
}

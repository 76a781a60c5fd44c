package tables

import (
	"bytes"
	"regexp"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/wire"
)

type csvEncoder struct {
	WriteOptions
	delimiter byte
	// special holds the bytes that need quotes. Spreadsheets also split at
	// semicolons and tabs, which would let a formula start in mid-cell.
	special string
	escaped *int64
	cell    []byte
}

func newCSVEncoder(options WriteOptions, escaped *int64) *csvEncoder {
	if options.Format == TSV {
		return &csvEncoder{WriteOptions: options, delimiter: '\t', special: "\t\"\r\n", escaped: escaped}
	}
	return &csvEncoder{WriteOptions: options, delimiter: ',', special: ",;\t\"\r\n", escaped: escaped}
}

func (e *csvEncoder) header(fields []*arrowipc.Field) (line []byte) {
	for _, f := range fields {
		line = append(e.appendCell(line, []byte(f.Name), true, false), e.delimiter)
	}
	line[len(line)-1] = '\n'
	return line
}

func (e *csvEncoder) appendBatch(dst []byte, batch arrowipc.Batch) []byte {
	for row := range batch.Rows {
		for c := range batch.Columns {
			switch a, i := batch.Columns[c].At(row); {
			case a == nil:
			case a.Field.Kind == arrowipc.Int || a.Field.Kind == arrowipc.Float:
				dst = arrowipc.AppendText(dst, a, i)
			default:
				// An empty string is quoted, to tell it from a null; an empty cell stays empty.
				e.cell = arrowipc.AppendText(e.cell[:0], a, i)
				dst = e.appendCell(dst, e.cell, a.Field.IsText() || a.Field.IsBinary(), len(e.cell) == 0 && a.Field.Meta(wire.CellsKey) != wire.CellsValue)
			}
			dst = append(dst, e.delimiter)
		}
		dst[len(dst)-1] = '\n'
	}
	return dst
}

func (e *csvEncoder) appendCell(dst, text []byte, isText, quote bool) []byte {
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
	if text = bytes.TrimLeft(text, " \t\r\n"); len(text) < 2 {
		return false
	}
	return text[0] == '=' || text[0] == '@' || (text[0] == '+' || text[0] == '-') && !harmless.Match(text)
}

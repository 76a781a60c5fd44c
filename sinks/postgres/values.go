package postgres

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/scores"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

// typeOf is a type that holds all values of a field.
func typeOf(f *table.Field) string {
	f = f.Decoded()
	switch {
	case f.Kind == table.Int && f.Width == 8 && !f.Signed, f.Kind == table.Decimal:
		return "numeric"
	case f.Kind == table.Int && f.Is(table.FromJSON):
		// The next message may have a fraction there, or twenty digits.
		return "numeric"
	case f.Kind == table.Int:
		return "bigint"
	case f.Kind == table.Float && f.Width < 8:
		return "real"
	case f.HasZone():
		return "timestamptz"
	case f.IsBinary():
		return "bytea"
	case f.IsList() && len(f.Children[0].Decoded().Children) == 0:
		return typeOf(f.Children[0]) + "[]"
	case len(f.Children) > 0:
		return "jsonb"
	}
	return cmp.Or(plainTypes[f.Kind], "text")
}

var plainTypes = map[table.Kind]string{
	table.Bool: "boolean", table.Float: "double precision", table.Date: "date",
	table.Time: "time", table.Timestamp: "timestamp", table.Duration: "interval",
}

// layout says which of an entry's columns go where.
type layout struct {
	columns   []column
	from, key []int
	hasErrors bool
	// leftOut is a shadow's column that the table lacks. A shadow never fails a row.
	leftOut *table.Field
}

func isOptional(f *table.Field) bool {
	return f.Name == wire.ErrorColumn || slices.Contains(spool.Origin, f)
}

func (t *target) lacksColumnOf(e *spool.Entry) bool {
	_, err := t.layoutOf(e)
	return err != nil
}

func (t *target) layoutOf(e *spool.Entry) (_ *layout, err error) {
	l := &layout{}
	for i, f := range e.Fields {
		switch c, found := t.find(f.Name); {
		case found && slices.Contains(l.columns, c):
			return nil, fmt.Errorf("two columns of the result would go into %s; leave one out with %s",
				errtext.Quote(c.Name), setting.Keep)
		case found:
			l.columns = append(l.columns, c)
			l.from = append(l.from, i)
			l.hasErrors = l.hasErrors || f.Name == wire.ErrorColumn
		case scores.IsShadow(f):
			l.leftOut = f
		case !isOptional(f):
			return nil, fmt.Errorf("it has no column %s; add one of type %s, or leave it out with %s",
				errtext.Quote(f.Name), typeOf(f), setting.Keep)
		}
	}
	// Without outputs, a failed row would leave an old score beside its error.
	l.hasErrors = l.hasErrors && (e.HasOutputs() || slices.Equal(t.key, placeColumns))
	l.key, err = e.Find(t.key)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// line is a row in COPY's text format, with a tab after each value.
type line struct {
	row  *spool.Row
	text []byte
}

// run is rows in a row that have the same columns.
type run struct {
	columns []column
	lines   []line
}

var (
	copyEscapes  = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func (r *run) add(l *layout, row *spool.Row, refused map[*spool.Row]error) {
	if err := row.CheckKey(l.key); err != nil {
		refused[row] = err
		return
	}
	if row.Failed && !l.hasErrors {
		return
	}
	var text, value []byte
	for i, c := range l.columns {
		if a, at := row.Columns[l.from[i]].At(row.At); a == nil {
			text = append(text, "\\N\t"...)
		} else {
			value = appendValue(value[:0], c, a, at)
			text = append(append(text, copyEscapes.Replace(string(value))...), '\t')
		}
	}
	r.lines = append(r.lines, line{row, text})
}

// appendValue writes what is not null as the column's type reads it.
func appendValue(dst []byte, c column, a *table.Array, at int) []byte {
	switch {
	case c.IsArray && a.Field.IsList():
		return appendArray(dst, c, a, at)
	case strings.HasPrefix(c.Type, "bytea") && (a.Field.IsBinary() || a.Field.IsText()):
		return hex.AppendEncode(append(dst, `\x`...), a.Bytes(at))
	}
	return table.AppendText(dst, a, at)
}

func appendArray(dst []byte, c column, a *table.Array, at int) []byte {
	dst = append(dst, '{')
	from, to := a.Items(at)
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		switch item, at := a.Children[0].At(i); {
		case item == nil:
			dst = append(dst, "NULL"...)
		case item.Field.IsList():
			dst = appendArray(dst, c, item, at)
		default:
			dst = append(append(append(dst, '"'), arrayEscapes.Replace(string(appendValue(nil, c, item, at)))...), '"')
		}
	}
	return append(dst, '}')
}

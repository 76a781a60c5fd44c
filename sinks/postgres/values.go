package postgres

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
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
	case len(f.Children) > 0, f.IsJSON() && !f.Is(table.RawJSON):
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
	view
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
	if l.view, err = newView(e, t.each); err != nil {
		return nil, err
	}
	for i, f := range l.fields {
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
	l.key, err = e.Find(t.key)
	if err != nil {
		return nil, err
	}
	e.MakeGapsNull(l.key)
	return l, nil
}

// line is a row, or each of its items, in COPY's text format, with a tab after each value.
type line struct {
	row   *spool.Row
	texts [][]byte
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
	texts := make([][]byte, l.items(row))
	for item := range texts {
		texts[item] = l.spell(row, item)
	}
	r.lines = append(r.lines, line{row, texts})
}

func (l *layout) spell(row *spool.Row, item int) (text []byte) {
	var value []byte
	for i, c := range l.columns {
		a, at := l.at(row, item, l.from[i])
		isKey := slices.Contains(l.key, l.from[i])
		switch {
		case a == nil, !isKey && !c.IsText && cells.Untyped(a.Field) && cells.IsMissingNumber(a.Bytes(at)):
			text = append(text, "\\N\t"...)
			continue
		case isKey && !c.IsArray && !strings.HasPrefix(c.Type, "bytea"):
			value = schema.AppendValue(value[:0], a, at)
		default:
			value = appendValue(value[:0], c, a, at)
		}
		text = append(append(text, copyEscapes.Replace(string(value))...), '\t')
	}
	return text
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

package arrowcodec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// Where nothing asks a type of a cell or a JSON value, it has its own, which follows from that value alone.
// This file sorts the rows of a batch by those types and by the keys that they have, and makes a part of each kind.

// typing says which values of a column keep their own type. The others are read as the model wants them.
type typing uint8

const (
	neverOwn typing = iota
	// ownIfObject is for Spark's vectors, and ownIfNested also for lists beside other columns.
	ownIfObject
	ownIfNested
	// ownIfCell leaves JSON as it was written.
	ownIfCell
	ownIfPlain
	// ownIfFlat is ownIfPlain, and also takes lists.
	ownIfFlat
)

func typingOf(takes model.Form) typing {
	if takes == model.Records {
		return ownIfCell
	}
	return ownIfFlat
}

func (t typing) takesOwn(value schema.Type, isCell bool) bool {
	switch {
	case isCell:
		return t >= ownIfCell
	case value == schema.Object:
		return t == ownIfObject || t == ownIfNested
	case value == schema.List:
		return t == ownIfNested || t == ownIfFlat
	}
	return t >= ownIfPlain && value != schema.JSON
}

// typingsOf takes the picked columns.
func (p *Plan) typingsOf(fields []*table.Field) (typings []typing) {
	for at, f := range fields {
		t := ownIfObject
		switch {
		case f == nil || !f.Is(table.RawJSON) && !cells.Untyped(f.Decoded()):
			t = neverOwn
		case at < len(p.features):
			t = p.features[at].typing
		case at > len(p.features) && p.config.settingsOf(f.Name).Type != "":
			t = neverOwn
		case at > len(p.features):
			t = typingOf(p.spec.Takes)
		}
		if t != neverOwn && !f.Is(table.RawJSON) && !t.takesOwn(schema.Text, true) {
			t = neverOwn
		}
		typings = append(typings, t)
	}
	return typings
}

// piece is some rows on their way to becoming a part.
type piece struct {
	rowsOf
	columns []table.Array
	typings []typing
	// keys has those of its rows, if they each bring their own.
	keys []byte
}

func (m *Message) encodeBatch(picked *pick.Picked, first int) error {
	whole := piece{rowsOf: rowsOf{first: first, rows: picked.Rows}, columns: picked.Features, typings: m.table.typings}
	at := len(m.codec.features) + 1
	if at == len(whole.columns) || !whole.columns[at].Field.Is(table.Objects) {
		return m.splitByTypes(whole)
	}
	var row jsonl.Row
	appendKeys := func(text []byte, i int) []byte {
		row.Scan(whole.columns[at].Bytes(i))
		for _, member := range row.Members {
			text = strconv.AppendQuote(text, string(member.Key))
		}
		return text
	}
	for _, g := range new(grouper).group(whole.rows, appendKeys) {
		part, err := m.take(whole, g.rows)
		if err != nil {
			return err
		}
		part.keys = g.kind
		part.columns = slices.Concat(part.columns[:at], jsonl.ByKey(&part.columns[at]), part.columns[at+1:])
		part.typings = m.codec.typingsOf(table.FieldsOf(part.columns))
		if err := m.splitByTypes(part); err != nil {
			return err
		}
	}
	return nil
}

func (m *Message) splitByTypes(whole piece) error {
	var few [4]int
	varying := few[:0]
	for at := range whole.columns {
		if whole.typings[at] != neverOwn || whole.columns[at].Absent != nil {
			varying = append(varying, at)
		}
	}
	appendTypes := func(text []byte, row int) []byte {
		text = append(text, whole.keys...)
		for _, at := range varying {
			own, nested := whole.typings[at].of(&whole.columns[at], row)
			text = append(binary.AppendUvarint(text, uint64(at)), byte(own))
			if nested != nil {
				text = append(text, nested.Type()...)
			}
		}
		return text
	}
	rows := whole.rows
	if len(varying) == 0 {
		rows = min(rows, 1)
	}
	groups := m.groups.group(rows, appendTypes)
	for _, g := range groups {
		b := m.codec.binding(m.table, g.kind, func() []*table.Field { return whole.fieldsOf(g.rows[0].From) })
		part, err := whole, error(nil)
		if len(groups) > 1 {
			part, err = m.take(whole, g.rows)
		}
		if err != nil {
			return err
		}
		for _, at := range varying {
			m.retype(part, at, b.fields[at])
		}
		if err := m.addPart(b, part.rowsOf, table.Batch{Rows: part.rows, Columns: part.columns}); err != nil {
			return err
		}
	}
	return nil
}

// These stand beside the types, for a value that is left as it is, and for one that the row does not have.
const asItIs, leftOut = schema.Exact, schema.Category

// of gives the type of one value and, if that is nested, its field.
func (t typing) of(column *table.Array, row int) (own schema.Type, nested *table.Field) {
	a, i := column.At(row)
	switch {
	case column.IsAbsent(row):
		return leftOut, nil
	case t == neverOwn:
		return asItIs, nil
	case !column.Field.Is(table.RawJSON):
		if a == nil || cells.IsMissingNumber(a.Bytes(i)) {
			return schema.Unknown, nil
		}
		// pandas leaves JSON in a cell as text.
		own = cells.Guess(a.Bytes(i))
		if own == schema.JSON && t != ownIfPlain {
			return schema.Text, nil
		}
		if t == ownIfFlat && cells.IsHuge(a.Bytes(i)) {
			return schema.JSON, nil
		}
		return own, nil
	case t < ownIfPlain && (a == nil || !bytes.ContainsAny(a.Bytes(i)[:1], "[{")):
		return asItIs, nil
	case a != nil:
		own = jsonl.TypeOf(a.Bytes(i))
	}
	if !t.takesOwn(own, false) {
		return asItIs, nil
	}
	if own.IsNested() {
		nested = jsonl.FieldOf(column.Field.Name, jsonl.Value(a.Bytes(i)))
	}
	if t == ownIfFlat && nested != nil && !isFlatList(nested) {
		return asItIs, nil
	}
	return own, nested
}

func isFlatList(f *table.Field) bool {
	if f.IsList() {
		return isFlatList(f.Children[0])
	}
	return len(f.Children) == 0 && !f.Is(table.RawJSON)
}

// fieldsOf gives the types of one row.
func (p piece) fieldsOf(row int) []*table.Field {
	fields := table.FieldsOf(p.columns)
	for at, f := range fields {
		if f == nil {
			continue
		}
		switch own, nested := p.typings[at].of(&p.columns[at], row); {
		case own == asItIs:
		case own == leftOut:
			fields[at] = nil
		case nested != nil:
			fields[at] = nested
		case own == schema.Unknown:
			fields[at] = table.NewField(f.Name, table.Null)
		case own == schema.JSON:
			fields[at] = table.NewRawJSON(f.Name, 0)
		default:
			fields[at] = new(*(&cells.Reader{Want: own}).Field(0))
			fields[at].Name = f.Name
			fields[at].Traits = table.FromJSON
		}
	}
	return fields
}

// retype gives a column the type that all its values have.
func (m *Message) retype(p piece, at int, to *table.Field) {
	column := &p.columns[at]
	if to == nil || to.Type() == column.Field.Type() && to.Traits == column.Field.Traits {
		return
	}
	var typed table.Array
	typed.Reset(to)
	reader := cells.Reader{Want: schema.TypeOf(to), Spelling: cells.SpellingOf(column.Field)}
	for row := range p.rows {
		var err error
		switch a, i := column.At(row); {
		case to.Kind == table.Null:
			typed.AppendNulls(1)
		case column.Field.Is(table.RawJSON):
			value := jsonl.Value(a.Bytes(i))
			value.AppendTo(&typed)
		case to.IsText():
			typed.AppendBytes(a.Bytes(i))
		case cells.HasLeadingZero(a.Bytes(i)):
			typed.AppendNulls(1)
			err = cells.ErrLeadingZero(a.Bytes(i))
		default:
			err = reader.Append(&typed, a, i)
		}
		if err != nil {
			m.Fail(p.inMessage(row), p.inMessage(row)+1, fmt.Sprintf("column %s: %v", errtext.Quote(to.Name), err))
		}
	}
	*column = typed
}

// take copies some rows.
func (m *Message) take(whole piece, rows []table.Range) (part piece, err error) {
	part = piece{typings: whole.typings, keys: whole.keys, columns: make([]table.Array, len(whole.columns))}
	for _, r := range rows {
		for row := r.From; row < r.To; row++ {
			part.listed = append(part.listed, whole.inMessage(row))
		}
	}
	part.rows = len(part.listed)
	for at := range whole.columns {
		if whole.columns[at].Field == nil {
			continue
		}
		column, err := table.Batch{Columns: whole.columns[at : at+1]}.Repeat(rows, m.codec.maxTensorBytes())
		if err != nil || m.spend(partCost+column.Columns[0].RowsSize()) != nil {
			return part, m.errTooLarge()
		}
		part.columns[at] = column.Columns[0]
	}
	return part, nil
}

// grouper sorts rows by their kinds. It keeps its memory from use to use.
type grouper struct {
	groups []group
	kind   []byte
}

type group struct {
	kind []byte
	rows []table.Range
}

func (g *grouper) group(rows int, appendKind func(text []byte, row int) []byte) []group {
	g.groups = g.groups[:0]
	var byKind map[string]int
	at := 0
	for row := range rows {
		g.kind = appendKind(g.kind[:0], row)
		if row == 0 || !bytes.Equal(g.kind, g.groups[at].kind) {
			if row > 0 && byKind == nil {
				byKind = map[string]int{string(g.groups[0].kind): 0}
			}
			at = g.placeOf(byKind)
		}
		g.groups[at].rows = table.AppendRow(g.groups[at].rows, row)
	}
	return g.groups
}

// placeOf finds or adds the group of the kind at hand. The first needs no map.
func (g *grouper) placeOf(byKind map[string]int) int {
	at, isKnown := byKind[string(g.kind)]
	if isKnown {
		return at
	}
	at = len(g.groups)
	g.groups = slices.Grow(g.groups, 1)[:at+1]
	g.groups[at] = group{append(g.groups[at].kind[:0], g.kind...), g.groups[at].rows[:0]}
	if byKind != nil {
		byKind[string(g.kind)] = at
	}
	return at
}

package jsonl

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/table"
)

const (
	// maxRemembered bounds the columns of all layouts.
	maxRemembered = 8192
	// maxLatest is how many layouts a row is tried against before it is read the general way.
	maxLatest = 4
)

// layout is a shape that a message has had. It never changes.
type layout struct {
	root   *shape
	seeds  []Expected
	schema *table.Schema
	// null and absent have an array of one such row for each column.
	null, absent []table.Array
}

// layouts gives messages of one shape the same schema, by which they are bound only once.
type layouts struct {
	latest atomic.Pointer[[]*layout]

	mu          sync.Mutex
	bySignature map[string]*layout
	columns     int
}

func (ls *layouts) of(root *shape, seeds []Expected) *layout {
	signature := string(root.appendSignature(strconv.AppendInt(nil, int64(len(seeds)), 10)))
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.bySignature[signature]
	if l == nil {
		l = newLayout(root, seeds)
		if ls.bySignature == nil || ls.columns > maxRemembered {
			ls.bySignature = map[string]*layout{}
			ls.columns = 0
		}
		ls.bySignature[signature] = l
		// Long names count too.
		ls.columns += root.countColumns() + len(signature)/table.ArrayCost
	}
	latest := []*layout{l}
	for _, other := range ls.getLatest() {
		if other != l && len(latest) < maxLatest {
			latest = append(latest, other)
		}
	}
	ls.latest.Store(&latest)
	return l
}

func (ls *layouts) getLatest() []*layout {
	if latest := ls.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}

func newLayout(root *shape, seeds []Expected) *layout {
	l := &layout{root: root.clone(), seeds: seeds}
	l.schema = &table.Schema{Fields: append(root.field("").Children, ErrorField)}
	for _, f := range l.schema.Fields {
		l.null = append(l.null, table.Nulls(f, 1))
		l.absent = append(l.absent, table.AllAbsent(f, 1))
	}
	for _, s := range l.root.fields {
		// An integer of any length may come, since the column cannot become one of floats.
		s.inexact = true
	}
	return l
}

var flatRows = sync.Pool{New: func() any { return new(flatRow) }}

// readFlat is the quick way for one flat object. It reports false, and does nothing, for any other.
func (ls *layouts) readFlat(t *table.Table, item []byte) bool {
	row := flatRows.Get().(*flatRow)
	defer flatRows.Put(row)
	for _, l := range ls.getLatest() {
		if row.scan(item, l.root) && l.isOwn(row) && utf8.Valid(item) {
			l.fill(t, row, item)
			return true
		}
	}
	return false
}

// isOwn reports whether the row alone would have led to the layout, but for the types of its nulls.
// Otherwise earlier messages would decide what columns it has, and whether its id is 5 or 5.0.
func (l *layout) isOwn(row *flatRow) bool {
	for i, s := range l.root.fields {
		v := &row.values[i]
		isSeed := i < len(l.seeds)
		switch {
		case isSeed && s.kind != mixedShape:
		case isSeed && (&shape{kind: l.seeds[i].kind()}).holdsFlat(v.kind) && v.kind != nullShape:
			return false
		case isSeed:
		case !v.isGiven:
			return false
		case v.kind != nullShape && v.kind != s.kind && (v.kind != longIntShape || s.kind != intShape):
			return false
		}
	}
	return true
}

func (l *layout) fill(t *table.Table, row *flatRow, item []byte) {
	t.Schema = l.schema
	t.Metadata = nil
	t.Batches = slices.Grow(t.Batches[:0], 1)[:1]
	count := len(row.values)
	columns := slices.Grow(t.Batches[0].Columns[:0], count+1)[:count+1]
	t.Batches[0] = table.Batch{Rows: 1, Columns: columns}
	// The result points into the values, so they cannot be reused as the arrays are.
	room := make([]byte, valueBytes*count)
	for i := range row.values {
		a, f := &columns[i], l.schema.Fields[i]
		own := room[valueBytes*i:][:0:valueBytes]
		switch v := &row.values[i]; {
		case !v.isGiven:
			*a = l.absent[i]
		case v.kind == nullShape:
			*a = l.null[i]
		case f.Kind == table.Float:
			// Overwriting a pointer is costly while the collector runs, and a reused column has few to change.
			if a.Field != f || a.Validity != nil {
				*a = table.Array{Field: f}
			}
			a.Len = 1
			a.Values = binary.LittleEndian.AppendUint64(own, math.Float64bits(v.float(item)))
		case f.Kind == table.Utf8:
			*a = table.Array{Field: f, Offsets: own[:f.Width]}
			v.appendTo(a, item)
		default:
			*a = table.Array{Field: f, Values: own}
			v.appendTo(a, item)
		}
	}
	columns[count] = l.null[count]
}

func (v *flatValue) appendTo(a *table.Array, item []byte) {
	columns := [...]table.Array{*a}
	(&flatRow{[]flatValue{*v}}).appendTo(columns[:], item)
	*a = columns[0]
}

package pick

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
)

// scan is one document of the row at hand.
type scan struct {
	jsonl.Row
	// match is nil if there is no object. top and nested are the last ones, without and with the keys within.
	match, top, nested *match
	signature          []byte
}

// jsonRow is what the documents of one row hold.
type jsonRow struct {
	scans []scan
	// values has one for each want, or nil. from has its document.
	values []*jsonl.Member
	from   []*scan
	// list stands in for all features.
	list *jsonl.Member
	// settled, if set, is the match that the values follow from alone.
	settled *match
	// fault is the first reason why the row fails.
	fault string
	// lacks are those of a Picker whose features are Apart. storeFault is then why a store has no value.
	lacks      []Lack
	storeFault string
	// absent remembers why each want is, for rows that have the keys of absentFrom.
	absent     []error
	absentFrom []*match
	// cell and number are room for one value.
	cell, number table.Array
}

var null = &jsonl.Member{}

func (r *jsonRow) fail(reason string) { r.fault = cmp.Or(r.fault, reason) }

// lack fails the row, or only that want.
func (l *Layout) lack(r *jsonRow, w int, reason error) {
	if l.picker.config.Apart {
		r.lacks = append(r.lacks, Lack{error: reason, Feature: w})
	} else {
		r.fail(reason.Error())
	}
}

// errAbsent is whyAbsent, which is too slow for every row.
func (l *Layout) errAbsent(r *jsonRow, w int) error {
	if !slices.EqualFunc(r.absentFrom, r.scans, func(m *match, s scan) bool { return m != nil && m == s.match }) {
		r.absent = make([]error, len(r.values))
		r.absentFrom = r.absentFrom[:0]
		for _, s := range r.scans {
			r.absentFrom = append(r.absentFrom, s.match)
		}
	}
	if r.absent[w] == nil {
		r.absent[w] = errors.New(l.whyAbsent(r, w))
	}
	return r.absent[w]
}

// spareRows are shared, so that a small message finds one in the processor's cache, and with its own keys.
var spareRows = sync.Pool{New: func() any { return new(jsonRow) }}

func (l *Layout) readJSON(into *Picked, batch *table.Batch, fail func(row int, reason string)) {
	into.read = table.Resize(into.read, len(l.read))
	for i, c := range l.read {
		into.read[i].Reset(c.field)
		into.read[i].Values = slices.Grow(into.read[i].Values, batch.Rows*c.field.Width)
	}
	l.startNumbers(into)
	r := spareRows.Get().(*jsonRow)
	defer spareRows.Put(r)
	for row := range batch.Rows {
		l.scanDocuments(r, batch, row)
		if !r.isLikeTheLast() {
			l.findValues(r)
			l.settleAbsent(r)
		}
		l.setNumbers(r, into.Features, row)
		for i := range l.read {
			l.appendValue(r, &l.read[i], &into.read[i])
		}
		if r.fault != "" {
			fail(row, r.fault)
		}
		for _, lack := range r.lacks {
			lack.Row = row
			into.Lacks = append(into.Lacks, lack)
		}
	}
}

func (l *Layout) scanDocuments(r *jsonRow, batch *table.Batch, row int) {
	r.scans = table.Resize(r.scans, len(l.documents))
	r.fault = ""
	r.storeFault = ""
	r.lacks = r.lacks[:0]
	for i, d := range l.documents {
		s := &r.scans[i]
		fault := l.scanDocument(s, d, batch, row)
		if l.picker.config.Apart && d.store != "" && fault != "" {
			r.storeFault = cmp.Or(r.storeFault, fault)
			s.match = nil
		} else {
			r.fail(fault)
		}
	}
}

// isLikeTheLast holds if the values are where they were in the last row, which has left nothing to settle.
func (r *jsonRow) isLikeTheLast() bool {
	own := &r.scans[0]
	return r.settled != nil && r.settled == own.match && own.HasSameKeys
}

// findValues takes each from the first document that has it.
func (l *Layout) findValues(r *jsonRow) {
	wants := len(l.isSought)
	r.values = append(r.values[:0], make([]*jsonl.Member, wants)...)
	r.from = table.Resize(r.from, wants)
	r.list = nil
	for i, d := range l.documents {
		s := &r.scans[i]
		if s.match == nil {
			continue
		}
		for w, found := range s.match.matches {
			if r.values[w] != nil || !l.isSought[w] {
				continue
			}
			if found.Err != nil {
				l.lack(r, w, found.Err)
				r.values[w] = null
			} else if found.At >= 0 {
				r.values[w] = &s.Members[found.At]
				r.from[w] = s
			}
		}
		if d.store != "" && max(s.match.binaryAt, s.match.cellsAt) >= 0 {
			l.restore(r, s)
		}
	}
}

func (l *Layout) scanDocument(s *scan, d *document, batch *table.Batch, row int) (fault string) {
	s.match = nil
	if d.store != "" && batch.Columns[d.reasons].Marked(row) {
		return string(batch.Columns[d.reasons].Bytes(row))
	}
	objects := &batch.Columns[d.column]
	if !objects.Marked(row) {
		return ""
	}
	fault = s.Scan(objects.Bytes(row))
	if fault == "" {
		if !s.HasSameKeys || s.top.document != d {
			s.top = l.matchOf(d, s, s.top)
		}
		s.match = s.top
		if !s.top.isWhole && s.Descend() {
			s.nested = l.matchOf(d, s, s.nested)
			s.match = s.nested
		}
		fault = s.ownFault()
	}
	if fault != "" && d.store != "" {
		return fmt.Sprintf("lookup %s: the value of the row's key is of no use: %s", d.store, fault)
	}
	return fault
}

func (s *scan) ownFault() string {
	if at := s.match.errorAt; at >= 0 && s.Members[at].Type != schema.Unknown {
		return errtext.Cut(s.Members[at].Text())
	}
	for _, at := range s.match.unknown {
		if m := s.Members[at]; m.Type != schema.Unknown {
			return fmt.Sprintf("key %s is not in the first lines; %s", errtext.Quote(m.Key), jsonl.NotInFirstLines)
		}
	}
	return ""
}

// restore undoes what a store has made of features that JSON has no type for.
func (l *Layout) restore(r *jsonRow, s *scan) {
	for w, want := range l.picker.config.Features {
		m := r.values[w]
		if m == nil || r.from[w] != s || m.Type != schema.Text {
			continue
		}
		switch text := m.Text(); {
		case s.lists(s.match.binaryAt, m):
			l.lack(r, w, fmt.Errorf("lookup %s: %s holds bytes, which the store gives only as text; "+
				"send them with the row, in Arrow", s.match.document.store, errtext.Quote(m.Key)))
		case !s.lists(s.match.cellsAt, m):
		case cells.IsGap(text, want.Words):
			r.values[w] = null
		case want.IsUntyped && cells.Guess(text) <= schema.Number && json.Valid(text):
			r.values[w] = new(jsonl.Value(text))
		}
	}
}

// lists reports whether there is a list of names at the place, which has the member's.
func (s *scan) lists(at int, m *jsonl.Member) bool {
	var room [64]byte
	return at >= 0 && bytes.Contains(s.Members[at].Value, table.AppendJSONString(room[:0], m.Key))
}

// settleAbsent gives a null to each want that may lack, and fails the row for any other.
func (l *Layout) settleAbsent(r *jsonRow) {
	features := r.values[:len(l.picker.config.Features)]
	hasFeature := l.hasFeature || slices.ContainsFunc(features, func(m *jsonl.Member) bool { return m != nil })
	if !hasFeature && l.picker.config.List != nil {
		r.list = l.findList(r)
	}
	for w, isSought := range l.isSought {
		isInList := r.list != nil && w < len(features)
		if isSought && r.values[w] == nil && !isInList && l.isNull(r, w) {
			r.values[w] = null
		}
	}
	d := l.ownDocument()
	isEvent := d != nil && d.file == nil && !l.picker.config.Apart
	hasMiss := slices.ContainsFunc(r.scans, func(s scan) bool { return s.match == nil })
	if isEvent && len(features) > 1 && !hasFeature && !hasMiss && r.list == nil {
		r.fail(l.picker.errNoFeature(r.scans[0].match.keys).Error())
	}
	r.settled = nil
	isOneObject := d != nil && len(r.scans) == 1 && !hasMiss
	isSound := r.fault == "" && len(r.lacks) == 0
	if isOneObject && isSound && hasFeature && r.scans[0].match.isWhole {
		r.settled = r.scans[0].match
	}
}

func (l *Layout) findList(r *jsonRow) *jsonl.Member {
	list := l.picker.config.List
	for _, s := range r.scans {
		if s.match == nil {
			continue
		}
		fits := func(at int) bool {
			return s.Members[at].Type.IsNested() && list.Fits(jsonl.FieldOf("", s.Members[at]))
		}
		if at := list.among(s.match.keys, fits); at >= 0 {
			return &s.Members[at]
		}
	}
	return nil
}

// isNull is for a want that no document has. It fails the row unless that is null or left out.
func (l *Layout) isNull(r *jsonRow, w int) bool {
	want := l.picker.wants[w]
	if r.fault != "" {
		return false
	}
	if r.storeFault != "" {
		l.lack(r, w, errors.New(r.storeFault))
		return false
	}
	for i, s := range r.scans {
		switch {
		case s.match == nil && strings.HasPrefix(want.Name, l.documents[i].prefix):
			// The store has no entry, and the user has chosen nulls for that.
			return true
		case s.match == nil, s.match.above[w] < 0:
		case s.Members[s.match.above[w]].Type == schema.Unknown:
			return true
		case s.Members[s.match.above[w]].Type != schema.Object:
			m := s.Members[s.match.above[w]]
			l.lack(r, w, fmt.Errorf("key %s has %s, and no object", errtext.Quote(m.Key), errtext.Quote(m.Text())))
			return false
		}
	}
	switch d := l.ownDocument(); {
	case want.Absent == LeftOut:
		return false
	case want.Absent == IsNull:
		return true
	case want.Absent != Fails && d != nil && d.file != nil && d.isInFile[w] && !r.scans[0].hasAny(d.lookAlikes[w]):
		return true
	case want.Absent == IsFilled && (d == nil || d.file == nil || !d.isInFile[w]):
		return true
	}
	l.lack(r, w, l.errAbsent(r, w))
	return false
}

// hasAny reports whether one of the paths is a key that no want has taken.
func (s *scan) hasAny(paths []string) bool {
	for at := 0; at < len(s.match.keys) && paths != nil; at++ {
		isTaken := slices.ContainsFunc(s.match.matches, func(m schema.Match) bool { return m.At == at })
		if !isTaken && slices.Contains(paths, s.match.keys[at].Path) {
			return true
		}
	}
	return false
}

// appendValue appends exactly one.
func (l *Layout) appendValue(r *jsonRow, c *column, to *table.Array) {
	var m *jsonl.Member
	own := &r.scans[0]
	switch c.takes {
	case takesUnused, takesUnkept:
		r.appendRest(to, c)
		return
	case takesList:
		m = r.list
	case takesKey:
		m = null
		if own.match != nil && own.match.taken[c.at] >= 0 {
			m = &own.Members[own.match.taken[c.at]]
		}
	default:
		m = r.values[c.takes]
	}
	switch {
	case m != nil && c.takes == takesKey:
		r.fail(m.AppendTo(to))
	case m != nil && c.isFeature && m.Type != schema.Unknown && string(m.Value) != "NaN":
		to.AppendBytes(m.Value)
	case m != nil && !c.isFeature:
		r.fail(m.AppendTo(to))
	case m != nil, r.fault != "" && c.takes != takesList, l.picker.config.Apart:
		to.AppendNulls(1)
	default:
		to.AppendAbsent()
	}
}

// appendRest appends an object of some of the row's own keys, with their values as they were written.
func (r *jsonRow) appendRest(to *table.Array, c *column) {
	takes := c.takes
	own := &r.scans[0]
	var rest []int
	switch {
	case own.match == nil:
	case takes == takesUnused:
		rest = own.match.unused
	default:
		rest = own.match.unkept
	}
	text := append(to.Values, '{')
	for _, at := range rest {
		m := &own.Members[at]
		if m == r.list && takes == takesUnused {
			continue
		}
		text = append(table.AppendJSONString(text, m.Key), ':')
		if c.isFeature {
			text = append(append(text, m.Value...), ',')
		} else {
			text = append(m.AppendStrict(text), ',')
		}
	}
	to.Values = bytes.TrimSuffix(text, []byte(","))
	to.AppendBytes([]byte("}"))
}

package pick

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Layout says where the wanted values are in the tables of one schema.
type Layout struct {
	Columns
	picker *Picker
	// features and kept go with the Columns.
	features, kept []column
	// reasons are the columns that say why a row has failed already.
	reasons []int
	// documents are the columns of JSON objects: the rows' own first, and then those of the stores.
	documents []*document
	// numbers are the features that are read from JSON into floats, and read all other columns that are built of it.
	numbers []int
	read    []column
	// isSought holds for each want that no column has.
	isSought []bool
	// hasFeature says that some column is one.
	hasFeature bool
}

// column is one that is picked.
type column struct {
	field *table.Field
	// path leads to it through the table's columns and their structs.
	path []int
	// isRead says that it is built of JSON, at this place among those that are.
	isRead bool
	at     int
	// takes says of which value: a want by its place, or one of the following.
	takes int
	// isFeature leaves a value as it was written, even if only lax readers take that.
	isFeature bool
	// isNumber says that it takes a want that is read straight into a float.
	isNumber bool
}

const (
	takesList = -1 - iota
	// takesUnused is an object of the keys that nothing else takes, and takesUnkept of those that are not kept by name.
	takesUnused
	takesUnkept
	// takesKey is the key of the field's own name.
	takesKey
)

// known is some columns or the keys of a file, and what the wants find among them.
type known struct {
	keys    schema.Keys
	fields  []*table.Field
	matches []schema.Match
	// list is the place of the one that stands in for all features, or -1.
	list int
}

func (p *Picker) find(keys schema.Keys) []schema.Match {
	var names []string
	for _, w := range p.wants {
		names = append(names, w.Name)
	}
	if p.config.Apart {
		return keys.Find(names)
	}
	features := len(p.config.Features)
	return append(keys.FindFeatures(names[:features]), keys.Find(names[features:])...)
}

func (p *Picker) know(fields []*table.Field) known {
	k := known{list: -1}
	k.keys, k.fields = schema.KeysOf(fields)
	k.matches = p.find(k.keys)
	features := k.matches[:len(p.config.Features)]
	if list := p.config.List; list != nil && !slices.ContainsFunc(features, schema.Match.IsFound) {
		k.list = list.among(k.keys, func(at int) bool { return list.Fits(k.fields[at]) })
	}
	return k
}

// among is -1 unless just one of the keys fits.
func (l *List) among(keys schema.Keys, fits func(at int) bool) int {
	var fitting []int
	for at, key := range keys {
		// The parts of a Spark vector are lists too.
		if slices.Contains(fitting, key.Parent) || !fits(at) {
			continue
		}
		if key.Path == l.Name {
			return at
		}
		fitting = append(fitting, at)
	}
	if len(fitting) != 1 {
		return -1
	}
	return fitting[0]
}

// others lists the keys at the top that none of the matches uses up. An object is used up with its last key.
func others(keys schema.Keys, list int, matches []schema.Match) (rest []int) {
	isUsed := make([]bool, len(keys))
	for _, m := range append(slices.Clip(matches), schema.Match{At: list}) {
		if m.At >= 0 {
			isUsed[m.At] = true
		}
	}
	hasUsed := make([]bool, len(keys))
	hasUnused := make([]bool, len(keys))
	for at, key := range slices.Backward(keys) {
		isUsedUp := isUsed[at] || hasUsed[at] && !hasUnused[at]
		switch {
		case key.Parent != schema.Top && isUsedUp:
			hasUsed[key.Parent] = true
		case key.Parent != schema.Top:
			hasUnused[key.Parent] = true
		case !isUsedUp && key.Name != wire.ErrorColumn:
			rest = append(rest, at)
		}
	}
	slices.Reverse(rest)
	return rest
}

// layoutBuilder has what is needed only while a Layout is made.
type layoutBuilder struct {
	*Layout
	own known
	// places has the table's column for each of own's at the top.
	places []int
	// derived are the columns that expressions have added. They come before the row's own.
	derived []column
	// file is empty unless the rows are those of a JSON file.
	file known
}

func (p *Picker) newLayout(fields []*table.Field) *Layout {
	b := layoutBuilder{Layout: &Layout{picker: p, isSought: make([]bool, len(p.wants))}}
	b.own = p.know(b.sort(fields))
	if slices.ContainsFunc(p.config.Features, func(w Want) bool { return b.derivedFor(w) >= 0 }) {
		b.own.list = -1
	}
	if d := b.ownDocument(); d != nil && d.file != nil {
		b.file = p.know(d.file.Children)
		d.noteFile(p.wants, b.file.matches)
	}
	for w := range p.config.Features {
		b.features = append(b.features, b.feature(w))
	}
	b.features = append(b.features, b.list())
	if p.config.TakesRest {
		b.features = append(b.features, slices.DeleteFunc(b.rest(takesUnkept), isUnnamedIndex)...)
	}
	for i := range b.features {
		b.features[i].isFeature = !p.config.Apart
	}
	b.keep()
	b.Features = b.settle(b.features)
	b.Kept = b.settle(b.kept)
	if len(p.config.Features) > 1 && len(b.Problems)+len(b.documents) == 0 && !b.hasFeature && !p.config.Apart {
		b.Problems = append(b.Problems, p.errNoFeature(b.own.keys))
	}
	return b.Layout
}

// unnamedIndex is what pandas calls its row numbers in CSV and in Parquet.
var unnamedIndex = regexp.MustCompile(`^(|__index_level_\d+__)$`)

func isUnnamedIndex(c column) bool {
	return !c.field.Is(table.Objects) && unnamedIndex.MatchString(c.field.Name)
}

// sort returns the row's own columns that are neither JSON objects nor errors.
func (b *layoutBuilder) sort(fields []*table.Field) (plain []*table.Field) {
	for at, f := range fields {
		isReason := f.Name == wire.ErrorColumn
		switch {
		case f.Is(table.Objects):
			b.documents = append(b.documents, newDocument(at, f))
		case isReason && f.Is(table.LookedUp):
			b.documents[len(b.documents)-1].reasons = at
		case f.Is(table.Derived|table.Windowed) && isReason && b.picker.config.Apart:
		case f.Is(table.Windowed) && !isReason, f.Is(table.Derived) && b.picker.config.OwnOnly:
		case f.Is(table.Derived) && !isReason:
			b.derived = append(b.derived, column{field: f, path: []int{at}})
		case isReason && (f.Decoded().IsText() || f.Kind == table.Null):
			b.reasons = append(b.reasons, at)
		case isReason:
			b.Problems = append(b.Problems,
				fmt.Errorf("column %q is reserved for one text column that says why a row failed; rename yours",
					f.Name))
		default:
			plain = append(plain, f)
			b.places = append(b.places, at)
		}
	}
	return plain
}

// ownDocument is nil unless the rows came as JSON.
func (l *Layout) ownDocument() *document {
	if len(l.documents) == 0 || l.documents[0].store != "" {
		return nil
	}
	return l.documents[0]
}

// ownColumn is one of the table's, or a field of one.
func (b *layoutBuilder) ownColumn(at int) column {
	key := b.own.keys[at]
	if key.Parent == schema.Top {
		return column{field: b.own.fields[at], path: []int{b.places[at]}}
	}
	parent := b.ownColumn(key.Parent)
	field := table.Plain(b.own.fields[at], false)
	field.Name = key.Path
	field.Nullable = true
	child := slices.Index(b.own.fields[key.Parent].Children, b.own.fields[at])
	return column{field: field, path: append(parent.path, child)}
}

func (b *layoutBuilder) feature(w int) column {
	if b.own.list >= 0 {
		return column{}
	}
	c := b.wanted(w)
	b.hasFeature = b.hasFeature || c.path != nil
	if want := b.picker.wants[w]; c.isRead && want.Number != nil {
		c.field = table.NewNumber(want.Name, table.Float, 8)
		c.isNumber = true
	}
	return c
}

// wanted has no field if the want is left out, or is a problem.
func (b *layoutBuilder) wanted(w int) column {
	want, match := b.picker.wants[w], b.own.matches[w]
	switch derived := b.derivedFor(want); {
	case derived >= 0:
		return b.derived[derived]
	case match.Err != nil:
		b.Problems = append(b.Problems, Lack{error: match.Err, Feature: w})
	case match.At >= 0:
		c := b.ownColumn(match.At)
		if c.field.Name != want.Name {
			b.Notes = append(b.Notes, fmt.Sprintf("column %s is taken for %q", errtext.Quote(c.field.Name), want.Name))
		}
		return c
	case len(b.documents) > 0:
		b.isSought[w] = true
		return column{field: table.NewRawJSON(want.Name, table.FromJSON), isRead: true, takes: w}
	case want.Absent == IsNull || want.Absent == IsFilled:
		return column{field: table.NewField(want.Name, table.Null)}
	case want.Absent != LeftOut:
		err := b.picker.errMissing(w, b.own.keys, b.own.matches, len(b.Problems))
		b.Problems = append(b.Problems, Lack{error: err, Feature: w})
	}
	return column{}
}

// derivedFor is -1 if there is none.
func (b *layoutBuilder) derivedFor(want Want) int {
	hasName := func(c column) bool { return table.FoldName(c.field.Name) == table.FoldName(want.Name) }
	return slices.IndexFunc(b.derived, hasName)
}

func (b *layoutBuilder) list() column {
	list := b.picker.config.List
	switch {
	case b.own.list >= 0:
		c := b.ownColumn(b.own.list)
		b.hasFeature = true
		b.Notes = append(b.Notes,
			fmt.Sprintf("column %s feeds all of input %q, in order, as it is the only list that fits",
				errtext.Quote(c.field.Name), list.Name))
		return c
	case list != nil && len(b.documents) > 0 && !b.hasFeature:
		return column{field: table.NewRawJSON(list.Name, table.FromJSON), isRead: true, takes: takesList}
	}
	return column{}
}

// usedBy has the matches of what takesUnused or takesUnkept leaves out.
func (p *Picker) usedBy(takes int, matches []schema.Match) (used []schema.Match) {
	for w, m := range matches {
		if w >= len(p.config.Features) || takes == takesUnused && !p.wants[w].IsKeptToo {
			used = append(used, m)
		}
	}
	return used
}

// rest has the columns for takesUnused or takesUnkept.
func (b *layoutBuilder) rest(takes int) (rest []column) {
	among := func(k known) []int {
		if takes == takesUnkept {
			k.list = -1
		}
		return others(k.keys, k.list, b.picker.usedBy(takes, k.matches))
	}
	switch d := b.ownDocument(); {
	case d == nil:
	case d.file == nil:
		rest = append(rest, column{field: table.NewRawJSON("", table.Objects), isRead: true, takes: takes})
	default:
		d.takesAllKeys = true
		for _, at := range among(b.file) {
			rest = append(rest, column{field: b.file.fields[at], isRead: true, takes: takesKey})
		}
	}
	for _, at := range among(b.own) {
		rest = append(rest, b.ownColumn(at))
	}
	return rest
}

func (b *layoutBuilder) keep() {
	config := b.picker.config
	if config.Keep == nil {
		b.kept = b.rest(takesUnused)
	}
	w := len(config.Features)
	for _, want := range config.Keep {
		if want.Name == KeepAll {
			b.kept = append(b.kept, b.rest(takesUnkept)...)
			continue
		}
		c := b.wanted(w)
		if c.isRead && b.file.keys != nil && b.file.matches[w].At >= 0 {
			at := b.file.matches[w].At
			c.field = new(*b.file.fields[at])
			c.field.Name = b.file.keys[at].Path
		}
		isRepeated := func(other column) bool { return other.field.Name == c.field.Name }
		if c.field != nil && !slices.ContainsFunc(b.kept, isRepeated) {
			b.kept = append(b.kept, c)
		}
		w++
	}
}

// settle returns the fields, and gives a place to each column that is read.
func (b *layoutBuilder) settle(columns []column) (fields []*table.Field) {
	if err := b.checkDense(columns); err != nil {
		b.Problems = append(b.Problems, err)
		clear(columns)
		return nil
	}
	for i := range columns {
		c := &columns[i]
		if c.isNumber {
			b.numbers = append(b.numbers, i)
		} else if c.isRead {
			c.at = len(b.read)
			b.read = append(b.read, *c)
		}
		fields = append(fields, c.field)
	}
	return fields
}

// checkDense looks at the columns that are made of a file's keys.
func (b *layoutBuilder) checkDense(columns []column) error {
	var keys []*table.Field
	for _, c := range columns {
		if c.takes == takesKey {
			keys = append(keys, c.field)
		}
	}
	if keys == nil {
		return nil
	}
	return jsonl.CheckDense(b.ownDocument().file.Given, keys)
}

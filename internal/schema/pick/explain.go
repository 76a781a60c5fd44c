package pick

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// maxSpelledOut is how many missing columns get a search for the name that was meant.
const maxSpelledOut = 20

func (p *Picker) isKept(w int) bool { return w >= len(p.config.Features) }

// unused names the keys that no feature has, which a misspelt one is among.
func (p *Picker) unused(keys schema.Keys, matches []schema.Match, w int) (paths []string) {
	isTaken := map[int]bool{}
	for _, m := range matches[:len(p.config.Features)] {
		isTaken[m.At] = !p.isKept(w)
	}
	for at, key := range keys {
		if !isTaken[at] {
			paths = append(paths, key.Path)
		}
	}
	return paths
}

// nearest also finds a name that has a word or a path before or after it.
func nearest(name string, paths []string) string {
	isRelated := func(path string) bool {
		path, name := table.FoldName(path), table.FoldName(name)
		return min(len(path), len(name)) > 2 && (strings.Contains(path, name) || strings.Contains(name, path))
	}
	found := errtext.Nearest(name, paths)
	if at := slices.IndexFunc(paths, isRelated); found == "" && at >= 0 {
		return fmt.Sprintf(" (did you mean %s?)", errtext.Quote(paths[at]))
	}
	return found
}

func (p *Picker) errMissing(w int, keys schema.Keys, matches []schema.Match, problems int) error {
	if problems >= maxSpelledOut {
		return errors.New("a column is missing")
	}
	name := p.wants[w].Name
	unused := p.unused(keys, matches, w)
	near := nearest(name, unused)
	switch advice := p.wants[w].Advice; {
	case p.isKept(w):
		return fmt.Errorf("%s names column %q, which is missing%s", p.config.KeptAs, name, near)
	case p.config.Apart:
		var all []string
		for _, key := range keys {
			all = append(all, key.Path)
		}
		return fmt.Errorf("column %q is missing%s", name, cmp.Or(advice, near, "; there are "+errtext.List(all)))
	case advice != "":
		return fmt.Errorf("no column feeds input %q%s%s; the unused columns are %s",
			name, near, advice, errtext.List(unused))
	case near == "" && len(unused) == len(keys):
		return fmt.Errorf("column %q is missing (the columns are %s)", name, errtext.List(unused))
	}
	return fmt.Errorf("column %q is missing%s", name, near)
}

func (p *Picker) errNoFeature(keys schema.Keys) error {
	name := p.wants[0].Name
	paths := p.unused(keys, p.find(keys), 0)
	return fmt.Errorf("the row has none of the model's features, such as %q%s; it has %s",
		name, nearest(name, paths), errtext.List(paths))
}

func (l *Layout) whyAbsent(r *jsonRow, w int) string {
	p := l.picker
	var paths []string
	for _, s := range r.scans {
		if s.match != nil {
			paths = append(paths, p.unused(s.match.keys, s.match.matches, w)...)
		}
	}
	name := p.wants[w].Name
	where := ""
	if l.documents[len(l.documents)-1].store != "" {
		where = " from the row and its stored values"
	}
	if p.isKept(w) {
		where += ", and " + p.config.KeptAs + " names it"
	}
	hint := nearest(name, paths) + p.wants[w].Advice
	if p.config.Apart {
		hint = cmp.Or(p.wants[w].Advice, hint)
	}
	return fmt.Sprintf("key %q is absent%s%s; if that means a null, give %s, or %s for all keys",
		name, where, hint,
		setting.Absent.For(name, "null"), setting.Absent.With("null"))
}

// Source is where the rows of a sample have a value.
type Source struct {
	// Field has its path for a name. It is nil if the value was not found. That of a JSON file has
	// the type of all its rows in Values.
	Field *table.Field
	// Store is the lookup that has it, if the rows themselves do not.
	Store string
}

// Explanation is what a sample shows.
type Explanation struct {
	// Sources go with the Features.
	Sources []Source
	// Problems are the Layout's, and the names that nothing in the sample or its file has.
	Problems []error
	// Columns has the names of the table's own that are needed.
	Columns map[string]bool
}

// Explain goes through the rows of a sample.
func (l *Layout) Explain(sample *table.Table) Explanation {
	p := l.picker
	e := Explanation{
		Sources:  make([]Source, len(l.features)),
		Problems: slices.Clone(l.Problems),
		Columns:  map[string]bool{},
	}
	for _, c := range slices.Concat(l.features, l.kept) {
		if c.path != nil {
			e.Columns[sample.Schema.Fields[c.path[0]].Name] = true
		}
	}
	found, isSure := l.seek(sample)
	for i, c := range l.features {
		switch {
		case c.path != nil || c.takes < takesList:
			e.Sources[i].Field = c.field
		case c.isRead && c.takes == takesList:
			e.Sources[i] = found[len(p.wants)]
		case c.isRead:
			e.Sources[i] = found[c.takes]
		}
	}
	hasList := e.Sources[len(p.config.Features)].Field != nil
	own := l.ownKeys(sample)
	for w, want := range p.wants {
		isFound := found[w].Field != nil || own.matches[w].IsFound() || hasList && !p.isKept(w)
		isReported := !l.isSought[w] && want.Absent != IsFilled
		if isSure && !isFound && !isReported && want.Absent != IsNull && want.Absent != LeftOut {
			e.Problems = append(e.Problems, Lack{error: l.errNowhere(w, sample, own, len(e.Problems)), Feature: w})
		}
	}
	return e
}

// ownKeys has those of a file, and the columns beside them.
func (l *Layout) ownKeys(sample *table.Table) known {
	fields := slices.DeleteFunc(slices.Clone(sample.Schema.Fields), func(f *table.Field) bool {
		isPassedOver := f.Is(table.Objects|table.Windowed) || f.Is(table.Derived) && l.picker.config.OwnOnly
		return isPassedOver || f.Name == wire.ErrorColumn
	})
	if d := l.ownDocument(); d != nil && d.file != nil {
		fields = append(fields, d.file.Children...)
	}
	return l.picker.know(fields)
}

func (l *Layout) errNowhere(w int, sample *table.Table, own known, problems int) error {
	if len(l.documents) > 0 && l.documents[len(l.documents)-1].store != "" {
		name := l.picker.wants[w].Name
		return fmt.Errorf("neither the file nor the stored values of its first rows have %q%s; store that too, "+
			"or give %s to take it for null", name, nearest(name, l.storedKeys(sample)), setting.Absent.With("null"))
	}
	return l.picker.errMissing(w, own.keys, own.matches, problems)
}

// seek has a Source for each want, and last for the list. It is not sure if some store had no value for any row.
func (l *Layout) seek(sample *table.Table) (found []Source, isSure bool) {
	found = make([]Source, len(l.isSought)+1)
	hasValue := make([]bool, len(l.documents))
	if d := l.ownDocument(); d != nil && d.file != nil {
		hasValue[0] = true
		file := l.picker.know(d.file.Children)
		for w, m := range append(file.matches, schema.Match{At: file.list}) {
			if m.At >= 0 {
				found[w].Field = table.NewRawJSON(file.keys[m.At].Path, 0)
				found[w].Field.Values = file.fields[m.At]
			}
		}
	}
	var r jsonRow
	for _, batch := range sample.Batches {
		for row := 0; row < batch.Rows && len(l.documents) > 0; row++ {
			l.scanDocuments(&r, &batch, row)
			l.findValues(&r)
			for i, s := range r.scans {
				hasValue[i] = hasValue[i] || s.match != nil
			}
			for w, m := range r.values {
				if m != nil && found[w].Field == nil {
					match := r.from[w].match
					found[w] = Source{table.NewRawJSON(match.keys[match.matches[w].At].Path, 0), match.document.store}
				}
			}
			l.settleAbsent(&r)
			if r.list != nil {
				found[len(r.values)].Field = table.NewRawJSON(string(r.list.Key), 0)
			}
		}
	}
	return found, !slices.Contains(hasValue, false)
}

// storedKeys names those that the stores have for the sample's rows.
func (l *Layout) storedKeys(sample *table.Table) (paths []string) {
	var r jsonRow
	for _, batch := range sample.Batches {
		for row := range batch.Rows {
			l.scanDocuments(&r, &batch, row)
			l.findValues(&r)
			for _, s := range r.scans {
				if s.match != nil && s.match.document.store != "" {
					paths = append(paths, l.picker.unused(s.match.keys, s.match.matches, 0)...)
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

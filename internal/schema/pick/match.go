package pick

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// PrefixKey, in the metadata of a store's column of Objects, goes before each of its keys.
const PrefixKey = "prefix"

// document is a column of JSON objects.
type document struct {
	column int
	// store is the name of the lookup that has added it, or empty for the rows' own. It says
	// why a row has no value in the column of reasons.
	store, prefix string
	reasons       int

	// file has the keys of all rows, if they are a file's. isInFile and lookAlikes go by want.
	file       *table.Field
	isInFile   []bool
	lookAlikes [][]string
	// takesAllKeys says that one which the file is not known to have would be lost.
	takesAllKeys bool
}

func newDocument(column int, f *table.Field) *document {
	return &document{column: column, store: f.Name, prefix: f.Meta(PrefixKey), file: f.Values}
}

func (d *document) noteFile(wants []Want, matches []schema.Match) {
	for w, want := range wants {
		d.isInFile = append(d.isInFile, matches[w].IsFound())
		d.lookAlikes = append(d.lookAlikes, jsonl.LookAlikes(d.file, want.Name))
	}
}

// match is what follows from the keys of a row, and so is the same for all rows that have those.
type match struct {
	document *document
	keys     schema.Keys
	matches  []schema.Match
	// isWhole says that no want is left to look for.
	isWhole bool
	// above has, for a path that is not found, the last key on its way, or -1.
	above []int
	// unused and unkept are keys at the top, as for takesUnused and takesUnkept.
	unused, unkept []int
	// byName has the place of each key at the top.
	byName map[string]int
	// taken has the key for each column that takesKey, or -1. unknown are keys that the file is not known to have.
	taken, unknown []int
	// errorAt, binaryAt and cellsAt are the places of those keys of Volley's own, or -1.
	errorAt, binaryAt, cellsAt int
}

type matchKey struct {
	document *document
	keys     string
}

// isFor reports whether the members have just its keys.
func (m *match) isFor(d *document, members []jsonl.Member) bool {
	if m == nil || m.document != d || len(m.keys) != len(members) {
		return false
	}
	for i := range members {
		name := m.keys[i].Name
		if m.keys[i].Parent == schema.Top {
			name = name[len(d.prefix):]
		}
		if name != string(members[i].Key) || m.keys[i].Parent != members[i].Parent {
			return false
		}
	}
	return true
}

// matchOf tries the likely one first.
func (l *Layout) matchOf(d *document, s *scan, likely *match) *match {
	if likely.isFor(d, s.Members) {
		return likely
	}
	s.signature = s.signature[:0]
	for _, m := range s.Members {
		s.signature = binary.AppendVarint(s.signature, int64(m.Parent))
		s.signature = binary.AppendVarint(s.signature, int64(len(m.Key)))
		s.signature = append(s.signature, m.Key...)
	}
	p := l.picker
	key := matchKey{d, string(s.signature)}
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.matches[key]
	if m == nil {
		m = l.newMatch(d, s.Keys(d.prefix))
		p.makeRoom((len(m.keys)+len(m.matches)+len(m.taken))/4 + len(key.keys)/columnCost)
		p.matches[key] = m
	}
	return m
}

func (l *Layout) newMatch(d *document, keys schema.Keys) *match {
	p := l.picker
	m := &match{document: d, keys: keys, matches: p.find(keys), isWhole: true, byName: map[string]int{}}
	for at, key := range keys {
		if key.Parent == schema.Top {
			m.byName[key.Name] = at
		}
	}
	for w, found := range m.matches {
		m.above = append(m.above, -1)
		if l.isSought[w] && !found.IsFound() {
			m.isWhole = false
			m.above[w] = lastOnTheWay(keys, p.wants[w].Name)
		}
	}
	m.unused = others(keys, -1, p.usedBy(takesUnused, m.matches))
	m.unkept = others(keys, -1, p.usedBy(takesUnkept, m.matches))
	m.errorAt = m.place(d.prefix + wire.ErrorColumn)
	m.binaryAt = m.place(d.prefix + wire.BinaryKey)
	m.cellsAt = m.place(d.prefix + wire.CellsListKey)
	if d.takesAllKeys {
		for _, c := range l.read {
			m.taken = append(m.taken, m.place(c.field.Name))
		}
		isInFile := func(at int) bool {
			return slices.ContainsFunc(d.file.Children, func(f *table.Field) bool { return f.Name == keys[at].Name })
		}
		m.unknown = slices.DeleteFunc(slices.Clone(m.unused), isInFile)
	}
	return m
}

func (m *match) place(name string) int {
	if at, isThere := m.byName[name]; isThere {
		return at
	}
	return -1
}

func lastOnTheWay(keys schema.Keys, path string) int {
	for end := strings.LastIndex(path, "."); end > 0; end = strings.LastIndex(path[:end], ".") {
		if at := keys.Find([]string{path[:end]})[0].At; at >= 0 {
			return at
		}
	}
	return -1
}

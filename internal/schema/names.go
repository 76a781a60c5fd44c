package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// Top is the parent of a key that lies in no object.
const Top = -1

// maxPath keeps one long name from being copied for every key below it.
const maxPath = 256

// Key is a column, a field of a struct, or a key of a JSON object.
type Key struct {
	Name string
	// Path has the names from the top down, with dots between them.
	Path string
	// Parent is the place of the key that holds it, or Top.
	Parent int
}

// Keys are those of one row. Each comes after its parent.
type Keys []Key

// With adds a key.
func (keys Keys) With(name string, parent int) Keys {
	path := name
	if parent != Top {
		above := keys[parent].Path
		path = above[:min(len(above), maxPath)] + "." + name
	}
	return append(keys, Key{name, path, parent})
}

// KeysOf lists the columns, and after them the fields of their structs.
func KeysOf(columns []*table.Field) (keys Keys, fields []*table.Field) {
	for _, f := range columns {
		keys = keys.With(f.Name, Top)
	}
	fields = slices.Clone(columns)
	for at := 0; at < len(fields); at++ {
		if fields[at].Kind != table.Struct {
			continue
		}
		for _, child := range fields[at].Children {
			keys = keys.With(child.Name, at)
			fields = append(fields, child)
		}
	}
	return keys, fields
}

// Match is what a name has found.
type Match struct {
	// At is the key's place, or -1.
	At int
	// Err says that the name could mean several things, and how to choose.
	Err error
}

// IsFound also holds for a name that was found too often.
func (m Match) IsFound() bool { return m.At >= 0 || m.Err != nil }

// Find gives each name the key of that path: spelt exactly so, or else but for case and spaces.
func (keys Keys) Find(names []string) []Match {
	byPath := keys.index(names, func(k Key) string { return k.Path })
	matches := make([]Match, len(names))
	for i, name := range names {
		matches[i] = keys.only(name, byPath.find(name))
	}
	return matches
}

// pytorchSuffix numbers the inputs of a PyTorch model on Triton.
var pytorchSuffix = regexp.MustCompile(`__\d+$`)

// FindFeatures is Find, and also looks inside objects. All that are found by their name alone
// have to lie under one parent, so that a key of some other thing never stands in for a feature.
func (keys Keys) FindFeatures(names []string) []Match {
	byPath := keys.index(names, func(k Key) string { return k.Path })
	byName := keys.index(names, func(k Key) string { return k.Name })
	matches := make([]Match, len(names))
	var unpathed []int
	for i, name := range names {
		found := byPath.find(name)
		hasPath := len(found) > 0 && keys[found[0]].Parent != Top
		if len(found) == 0 {
			found = byName.find(name)
		}
		if len(found) == 0 {
			found = byPath.find(pytorchSuffix.ReplaceAllString(name, ""))
		}
		matches[i] = keys.only(name, found)
		if matches[i].At >= 0 && !hasPath {
			unpathed = append(unpathed, i)
		}
	}
	for _, i := range unpathed {
		own := keys[matches[i].At]
		if own.Parent == Top {
			continue
		}
		hasOtherParent := func(j int) bool { return keys[matches[j].At].Parent != own.Parent }
		if other := slices.IndexFunc(unpathed, hasOtherParent); other >= 0 {
			matches[i].Err = fmt.Errorf("%q is only found as %s, and does not lie beside %s; "+
				"if that is the feature, say so with inputs: {%[1]s: {columns: [%[4]s]}} in the config",
				names[i], errtext.Quote(own.Path), errtext.Quote(keys[matches[unpathed[other]].At].Path),
				errtext.Printable(own.Path))
		}
	}
	return matches
}

type index struct{ exact, folded map[string][]int }

// index keeps a key that one name has exactly from being a near match for another.
func (keys Keys) index(names []string, spell func(Key) string) index {
	isWanted := make(map[string]bool, len(names))
	for _, name := range names {
		isWanted[name] = true
	}
	x := index{map[string][]int{}, map[string][]int{}}
	for at, key := range keys {
		name := spell(key)
		if isWanted[name] {
			x.exact[name] = append(x.exact[name], at)
		} else if !isWanted[key.Path] {
			folded := table.FoldName(name)
			x.folded[folded] = append(x.folded[folded], at)
		}
	}
	return x
}

func (x index) find(name string) []int {
	if found := x.exact[name]; found != nil {
		return found
	}
	return x.folded[table.FoldName(name)]
}

func (keys Keys) only(name string, found []int) Match {
	switch len(found) {
	case 0:
		return Match{At: -1}
	case 1:
		return Match{At: found[0]}
	}
	var paths []string
	for _, at := range found {
		paths = append(paths, keys[at].Path)
	}
	return Match{-1, fmt.Errorf("%q matches %d columns or keys (%s); rename all but one, or give its whole path",
		name, len(found), errtext.List(paths))}
}

// Place finds one of some names that are not nested, as Find would. It is -1 if there is not just one.
func Place(name string, among []string) int {
	var keys Keys
	for _, other := range among {
		keys = keys.With(other, Top)
	}
	return keys.Find([]string{name})[0].At
}

// LooksLike holds for names that one slip of the hand sets apart. Those that differ only in a number do not.
func LooksLike(a, b string) bool {
	a = table.FoldName(a)
	b = table.FoldName(b)
	if a == b {
		return true
	}
	slips := min(2, min(len(a), len(b))/3)
	if len(a) > len(b)+slips || len(b) > len(a)+slips || len(a) > maxPath {
		return false
	}
	return withoutDigits(a) != withoutDigits(b) && levenshtein.ComputeDistance(a, b) <= slips
}

func withoutDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' {
			return -1
		}
		return r
	}, name)
}

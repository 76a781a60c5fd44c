package lookup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// path is a column's index, then that of each field on the way down.
type path []int

// findKeyColumns matches names as features are matched, and takes "parent.field" too.
func findKeyColumns(fields []*table.Field, names []string) ([]path, error) {
	paths := make([]path, len(names))
	for i, name := range names {
		paths[i] = findColumn(fields, name)
		if paths[i] == nil {
			var all []string
			for _, f := range fields {
				all = append(all, f.Name)
			}
			return nil, fmt.Errorf("its key, column %q, is missing%s", name, errtext.Nearest(name, all))
		}
	}
	return paths, nil
}

func findColumn(fields []*table.Field, name string) path {
	if at := table.Places([]*table.Field{{Name: name}}, fields)[0]; at >= 0 {
		return path{at}
	}
	for at, f := range fields {
		if rest, isWithin := strings.CutPrefix(name, f.Name+"."); isWithin && f.Kind == table.Struct {
			if inner := findColumn(f.Children, rest); inner != nil {
				return slices.Insert(inner, 0, at)
			}
		}
	}
	return nil
}

// at gives nil for a null.
func (p path) at(batch *table.Batch, row int) (*table.Array, int) {
	a, i := batch.At(p, row)
	if a != nil && cells.Untyped(a.Field) && len(a.Bytes(i)) == 0 {
		return nil, 0
	}
	return a, i
}

// keyColumns are those of one schema.
type keyColumns struct {
	paths   []path
	problem error
}

// appendKeys appends a row for each of the table's.
func (j *joiner) appendKeys(rows []row, t *table.Table, names []string) []row {
	columns, isKnown := j.keyColumns[t.Schema]
	if !isKnown {
		columns.paths, columns.problem = findKeyColumns(t.Schema.Fields, names)
		j.makeRoom(len(t.Schema.Fields))
		j.keyColumns[t.Schema] = columns
	}
	for b := range t.Batches {
		for at := range t.Batches[b].Rows {
			if columns.problem != nil {
				// In JSON, a key that is absent is null.
				rows = append(rows, row{whyNoKey: columns.problem.Error(), mayLack: keysMayLack(t.Schema)})
			} else {
				rows = append(rows, j.keyOf(&t.Batches[b], at, columns.paths, names))
			}
		}
	}
	return rows
}

func (j *joiner) keyOf(batch *table.Batch, at int, paths []path, names []string) row {
	j.key = j.key[:0]
	for i, p := range paths {
		a, index := p.at(batch, at)
		if a == nil {
			return row{whyNoKey: fmt.Sprintf("its key, column %q, is null", names[i]), mayLack: true}
		}
		if a.Cost(index, 2*wire.MaxKeyBytes) > 2*wire.MaxKeyBytes {
			return tooLong()
		}
		j.text = table.AppendText(j.text[:0], a, index)
		if a.Field.Is(table.FromJSON) && a.Field.Kind == table.Float {
			// It is a float only as another row of the message has a fraction.
			j.text = []byte(strings.TrimSuffix(string(j.text), ".0"))
		}
		j.key = wire.AppendKeyPart(j.key, j.text)
	}
	if len(j.key) > wire.MaxKeyBytes {
		return tooLong()
	}
	return row{key: string(j.key)}
}

func tooLong() row {
	return row{whyNoKey: fmt.Sprintf("its key has more than %d bytes", wire.MaxKeyBytes)}
}

// showKey is for people.
func showKey(key string) string { return errtext.Quote(strings.Join(wire.KeyParts(key), ",")) }

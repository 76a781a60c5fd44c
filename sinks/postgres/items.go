package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

// itemColumn numbers the items of a key, from 0.
const itemColumn = "chunk"

var itemField = table.NewNumber(itemColumn, table.Int, 8)

// view is an entry as the table sees it. With a list to spread, each item is a row of the table: its
// number stands in the list's place, and its fields come last.
type view struct {
	*spool.Entry
	fields []*table.Field
	// list is the place of that column, or -1.
	list int
}

func newView(e *spool.Entry, each string) (v view, err error) {
	v = view{Entry: e, fields: e.Fields, list: slices.Index(table.Names(e.Fields), each)}
	if each == "" {
		v.list = -1
		return v, nil
	}
	if v.list < 0 || !e.Fields[v.list].IsList() || e.Fields[v.list].Children[0].Kind != table.Struct {
		return v, fmt.Errorf("each= names %s, and the result has no list of structs of that name", errtext.Quote(each))
	}
	v.fields = slices.Concat(e.Fields, e.Fields[v.list].Children[0].Children)
	v.fields[v.list] = itemField
	names := table.Names(v.fields)
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return v, fmt.Errorf("each= makes a column %s, and the result has one too; leave it out with %s",
				errtext.Quote(name), setting.Keep)
		}
	}
	return v, nil
}

// items is at least one, so that a row with none still has a place for its error and its order.
func (v view) items(row *spool.Row) int {
	if v.list < 0 {
		return 1
	}
	list, at := row.Columns[v.list].At(row.At)
	if list == nil {
		return 1
	}
	from, to := list.Items(at)
	return max(1, to-from)
}

// at is nil for a null.
func (v view) at(row *spool.Row, item, column int) (*table.Array, int) {
	if column == v.list {
		number := &table.Array{Field: itemField}
		number.AppendWord(uint64(item))
		return number, 0
	}
	if column < len(v.Fields) {
		return row.Columns[column].At(row.At)
	}
	list, at := row.Columns[v.list].At(row.At)
	if list == nil {
		return nil, 0
	}
	from, to := list.Items(at)
	if from == to || !list.Children[0].Marked(from+item) {
		return nil, 0
	}
	return list.Children[0].Children[column-len(v.Fields)].At(from + item)
}

// mergeItems replaces all items of a key. Its first item decides whether it is newer, and that row's lock
// keeps out other writers. Each later statement then sees all that those have stored.
func (t *target) mergeItems(stage string, names []string) string {
	key := quoteAll("", t.conflict[:len(t.conflict)-1])
	firsts := fmt.Sprintf("(SELECT * FROM %s WHERE %s = 0) AS firsts", stage, itemColumn)
	best := fmt.Sprintf("SELECT DISTINCT ON (%s) %[1]s, %s FROM %s ORDER BY %[1]s, %[4]s",
		key, stage, firsts, t.bestFirst(stage))
	return strings.Join([]string{
		fmt.Sprintf("WITH won AS (%s RETURNING %s) DELETE FROM %s WHERE %[3]s NOT IN "+
			"(SELECT %[3]s FROM (%s) AS best JOIN won USING (%[2]s))", t.merge(firsts, stage, names), key, stage, best),
		fmt.Sprintf("DELETE FROM %s WHERE %s > 0 AND (%s) IN (SELECT %[3]s FROM %s)", t.name, itemColumn, key, stage),
		fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s WHERE %s > 0",
			t.name, quoteAll("", names), stage, itemColumn),
	}, "; ")
}

package postgres

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// column has its type without a length or scale, since a cast to varchar(3) would cut a key in silence.
type column struct{ Name, Type, Comment string }

const columnsQuery = `
	SELECT attname, format_type(CASE WHEN typtype = 'd' THEN typbasetype ELSE atttypid END, -1),
		coalesce(col_description(attrelid, attnum), '')
	FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
	WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

// describe reads the columns anew, and makes the query.
func (s *Store) describe(ctx context.Context) (blank []byte, err error) {
	name := s.config.Table.Sanitize()
	rows, _ := s.conn.Query(ctx, columnsQuery, name)
	columns, err := pgx.CollectRows(rows, pgx.RowToStructByPos[column])
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, fmt.Errorf("there is no table %s; correct its name, or fill it first", name)
	}
	s.query, err = s.config.queryFor(columns)
	s.lists = listsOf(columns)
	nulls := make([]table.Array, len(columns))
	for i, c := range columns {
		nulls[i] = table.Nulls(table.NewField(c.Name, table.Null), 1)
	}
	return table.AppendJSONObject(nil, nulls, 0), err
}

func (c Config) queryFor(columns []column) (string, error) {
	var arrays, parts, matches []string
	for i, name := range c.Key {
		key, err := find(columns, name, "name its own columns with table_key=")
		if err != nil {
			return "", err
		}
		arrays = append(arrays, fmt.Sprintf("$%d::text[]", i+1))
		parts = append(parts, fmt.Sprint("part", i))
		matches = append(matches, key.equals(fmt.Sprint("wanted.part", i)))
	}
	moment := "NULL"
	if c.Time != "" {
		found, err := find(columns, c.Time, "max_age needs the column of a row's time; name it with time=")
		if err != nil {
			return "", err
		}
		// Go has no time of infinity.
		moment = fmt.Sprintf("CASE WHEN %s = 'infinity' THEN now() WHEN isfinite(%[1]s) THEN %[1]s END",
			"stored."+database.Quote(found.Name)+"::timestamptz")
	}
	return fmt.Sprintf("SELECT wanted.number, row_to_json(stored.*)::text, %s::timestamptz "+
		"FROM unnest(%s) WITH ORDINALITY AS wanted(%s, number) JOIN %s AS stored ON %s",
		moment, strings.Join(arrays, ", "), strings.Join(parts, ", "), c.Table.Sanitize(),
		strings.Join(matches, " AND ")), nil
}

// find lets "UserID" reach a column that was created without quotes.
func find(columns []column, name, advice string) (column, error) {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	for _, candidate := range []string{name, strings.ToLower(name)} {
		if at := slices.Index(names, candidate); at >= 0 {
			return columns[at], nil
		}
	}
	return column{}, fmt.Errorf("the table has no column %q%s; %s", name, errtext.Nearest(name, names), advice)
}

// equals compares by value. A column of text may have a whole number as pandas writes it, with .0 at its end.
func (c column) equals(part string) string {
	own := "stored." + database.Quote(c.Name)
	if c.Type == "text" || c.Type == "character varying" {
		return fmt.Sprintf(`%s = ANY (ARRAY[%s, substring(%[2]s from '^-?[0-9]+$') || '.0'])`, own, part)
	}
	return fmt.Sprintf("%s = %s::%s", own, part, c.Type)
}

// listsOf gives the keys that say, at the end of each value, which of its texts are bytes and which are cells.
func listsOf(columns []column) []byte {
	var binary, cells []string
	for _, c := range columns {
		if c.Type == "bytea" {
			binary = append(binary, c.Name)
		} else if c.Comment == wire.CellsComment {
			cells = append(cells, c.Name)
		}
	}
	return stored.AppendLists(nil, binary, cells)
}

// AppendKeyValue is schema.AppendValue, but for bytes.
func AppendKeyValue(dst []byte, a *table.Array, i int) []byte {
	if a.Field.IsBinary() && a.Field.Meta("ARROW:extension:name") != "arrow.uuid" {
		return hex.AppendEncode(append(dst, `\x`...), a.Bytes(i))
	}
	return schema.AppendValue(dst, a, i)
}

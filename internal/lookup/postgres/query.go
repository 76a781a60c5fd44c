package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/volley-inference/volley/internal/database"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// column has its type without a length or scale, since a cast to varchar(3) would cut a key in silence.
type column struct{ Name, Type string }

const columnsQuery = `
	SELECT attname, format_type(CASE WHEN typtype = 'd' THEN typbasetype ELSE atttypid END, -1)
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
		matches = append(matches, fmt.Sprintf("stored.%s = wanted.part%d::%s", database.Quote(key.Name), i, key.Type))
	}
	moment := "NULL"
	if c.Time != "" {
		found, err := find(columns, c.Time, "max_age needs the column of a row's time; name it with time=")
		if err != nil {
			return "", err
		}
		moment = "stored." + database.Quote(found.Name)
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

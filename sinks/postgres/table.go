package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const (
	maxNameBytes  = 63
	formatComment = wire.MetaFormat + "="
)

type column struct {
	Name, Type      string
	IsArray, IsText bool
}

func quoteAll(prefix string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = prefix + database.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// checkName refuses what PostgreSQL would change in silence.
func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%s cannot be a name in PostgreSQL, which takes 1 to %d bytes; rename it",
			errtext.Quote(name), maxNameBytes)
	}
	return nil
}

// target is the table as the database describes it.
type target struct {
	name    string
	columns []column
	// key has the result's names, and conflict the table's.
	key, conflict []string
	// lasting are the columns that the database fills, or by which other tables know a row.
	lasting []string
	// each is the Config's.
	each string
}

// primaryKey has the result's names.
func primaryKey(key []string, each string) []string {
	if each == "" {
		return key
	}
	return append(slices.Clip(key), itemColumn)
}

// find lets "UserID" reach a column that was created without quotes.
func (t *target) find(name string) (column, bool) {
	for _, candidate := range []string{name, strings.ToLower(name)} {
		if at := slices.IndexFunc(t.columns, func(c column) bool { return c.Name == candidate }); at >= 0 {
			return t.columns[at], true
		}
	}
	return column{}, false
}

func readColumns(ctx context.Context, conn *pgx.Conn, name string) ([]column, error) {
	rows, _ := conn.Query(ctx, `
		SELECT attname, format_type(atttypid, atttypmod), typcategory = 'A', typcategory = 'S'
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, name)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[column])
}

func (s *store) load(ctx context.Context) (err error) {
	t := &target{name: s.name.Sanitize(), key: s.key, each: s.each}
	t.columns, err = readColumns(ctx, s.conn, t.name)
	if err != nil || len(t.columns) == 0 {
		s.table = nil
		return err
	}
	if err := t.check(ctx, s.conn); err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	if additions := t.lacksForOrder(); len(additions) > 0 && !s.unordered && !s.isTrial {
		return fmt.Errorf("table %s cannot tell an old row from a newer one, and a stream's may come in any order; "+
			"run: ALTER TABLE %[1]s %s", t.name, strings.Join(additions, ", "))
	}
	t.lasting, err = readLasting(ctx, s.conn, t.name)
	if err == nil {
		s.table = t
	}
	return err
}

// lacksForOrder has the SQL that would add each of the placeColumns that is missing.
func (t *target) lacksForOrder() (additions []string) {
	for _, f := range spool.Origin[:len(placeColumns)] {
		if _, found := t.find(f.Name); !found {
			additions = append(additions, "ADD COLUMN "+f.Name+" "+typeOf(f))
		}
	}
	return additions
}

func readLasting(ctx context.Context, conn *pgx.Conn, name string) ([]string, error) {
	rows, _ := conn.Query(ctx, `
		SELECT attname FROM pg_attribute
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND CASE
			WHEN attgenerated <> '' OR NOT has_column_privilege(attrelid, attnum, 'UPDATE') THEN true
			WHEN attnum > 0 AND NOT attisdropped AND pg_get_serial_sequence($1, attname) IS NOT NULL THEN true
			ELSE EXISTS (SELECT FROM pg_constraint
				WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)
				OR confrelid = attrelid AND attnum = ANY (confkey)) END`, name)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

func (t *target) check(ctx context.Context, conn *pgx.Conn) error {
	var comment string
	const query = `SELECT coalesce(obj_description(to_regclass($1), 'pg_class'), '')`
	if err := conn.QueryRow(ctx, query, t.name).Scan(&comment); err != nil {
		return err
	}
	if format, ours := strings.CutPrefix(comment, formatComment); ours {
		if err := stored.CheckFormat("it", format); err != nil {
			return err
		}
	}
	for _, name := range primaryKey(t.key, t.each) {
		c, found := t.find(name)
		if !found {
			return fmt.Errorf("it has no column %s; name the columns of its primary key with key=", errtext.Quote(name))
		}
		t.conflict = append(t.conflict, c.Name)
	}
	key := quoteAll("", t.conflict)
	first := database.Quote(t.conflict[0])
	_, err := conn.Exec(ctx,
		fmt.Sprintf("EXPLAIN INSERT INTO %s (%s) SELECT %[2]s FROM %[1]s ON CONFLICT (%[2]s) DO UPDATE SET %[3]s = "+
			"EXCLUDED.%[3]s", t.name, key, first))
	if err != nil {
		return fmt.Errorf("%w; the sink needs a unique index on (%s), and the rights to select, insert and update",
			err, key)
	}
	if t.each != "" {
		_, err = conn.Exec(ctx, "EXPLAIN DELETE FROM "+t.name)
	}
	if err != nil {
		return fmt.Errorf("%w; each= needs the right to delete", err)
	}
	return nil
}

// create returns a reason if the entry's columns cannot make a table.
func (s *store) create(ctx context.Context, e *spool.Entry) (reason, err error) {
	if _, reason := e.Find(s.key); reason != nil {
		return reason, nil
	}
	v, reason := newView(e, s.each)
	if reason != nil {
		return reason, nil
	}
	vectorType, reason := s.vectorType(v)
	if reason != nil {
		return reason, nil
	}
	var definitions, comments []string
	for _, f := range v.fields {
		if reason := checkName(f.Name); reason != nil {
			return reason, nil
		}
		columnType := typeOf(f)
		if f.Name == s.vector {
			columnType = vectorType
		}
		definitions = append(definitions, database.Quote(f.Name)+" "+columnType)
		if cells.Untyped(f) {
			comments = append(comments,
				fmt.Sprintf("; COMMENT ON COLUMN %s.%s IS '%s'",
					s.name.Sanitize(), database.Quote(f.Name), wire.CellsComment))
		}
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s)); COMMENT ON TABLE %[1]s IS '%[4]s'",
		s.name.Sanitize(), strings.Join(definitions, ", "), quoteAll("", primaryKey(s.key, s.each)),
		formatComment+wire.Format)
	err = pgx.BeginFunc(ctx, s, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, statement+strings.Join(comments, ""))
		return err
	})
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (failure.Code == duplicateColumn || failure.Code == tooManyColumns) {
		return fmt.Errorf("%w; rename it, or keep fewer columns", err), nil
	} else if err != nil {
		return nil, fmt.Errorf("creating table %s: %w", s.name.Sanitize(), err)
	}
	return nil, s.load(ctx)
}

const duplicateColumn, tooManyColumns = "42701", "54011"

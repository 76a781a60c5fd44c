package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/database"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const (
	maxNameBytes  = 63
	formatComment = wire.MetaFormat + "="
)

type column struct {
	Name, Type string
	IsArray    bool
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
	// ordered says that it has the columns that tell the newer of two rows.
	ordered bool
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
		SELECT attname, format_type(atttypid, atttypmod), typcategory = 'A'
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, name)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[column])
}

func (s *store) load(ctx context.Context) (err error) {
	t := &target{name: s.name.Sanitize(), key: s.key}
	t.columns, err = readColumns(ctx, s.conn, t.name)
	if err != nil || len(t.columns) == 0 {
		s.table = nil
		return err
	}
	if err := t.check(ctx, s.conn); err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	if !t.ordered && s.table == nil {
		s.log.Warn("the table lacks the _source columns, so a redelivered old row can overwrite a newer one",
			"table", t.name, "columns", placeColumns)
	}
	s.table = t
	return nil
}

func (t *target) check(ctx context.Context, conn *pgx.Conn) error {
	var comment string
	const query = `SELECT coalesce(obj_description(to_regclass($1), 'pg_class'), '')`
	if err := conn.QueryRow(ctx, query, t.name).Scan(&comment); err != nil {
		return err
	}
	if format, ours := strings.CutPrefix(comment, formatComment); ours {
		if err := streams.CheckFormat("it", format); err != nil {
			return err
		}
	}
	t.ordered = !slices.ContainsFunc(placeColumns, func(name string) bool { _, found := t.find(name); return !found })
	for _, name := range t.key {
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
	return nil
}

// create returns a reason if the entry's columns cannot make a table.
func (s *store) create(ctx context.Context, e *spool.Entry) (reason, err error) {
	if _, reason := e.Find(s.key); reason != nil {
		return reason, nil
	}
	vectorType, reason := s.vectorType(e)
	if reason != nil {
		return reason, nil
	}
	var definitions []string
	for _, f := range e.Fields {
		if reason := checkName(f.Name); reason != nil {
			return reason, nil
		}
		columnType := typeOf(f)
		if f.Name == s.vector {
			columnType = vectorType
		}
		definitions = append(definitions, database.Quote(f.Name)+" "+columnType)
	}
	_, err = s.conn.Exec(ctx, fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s)); COMMENT ON TABLE %[1]s IS '%[4]s'",
		s.name.Sanitize(), strings.Join(definitions, ", "), quoteAll("", s.key), formatComment+wire.Format))
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (failure.Code == duplicateColumn || failure.Code == tooManyColumns) {
		return fmt.Errorf("%w; rename it, or keep fewer columns", err), nil
	} else if err != nil {
		return nil, fmt.Errorf("creating table %s: %w", s.name.Sanitize(), err)
	}
	return nil, s.load(ctx)
}

const duplicateColumn, tooManyColumns = "42701", "54011"

// upsert copies the lines, of which a later one is newer, into a temporary table, and merges that.
// Unless it is to keep them, it then rolls back.
func (t *target) upsert(ctx context.Context, conn *pgx.Conn, columns []column, lines []line, keep bool) error {
	var names, updates []string
	for _, c := range columns {
		names = append(names, c.Name)
		updates = append(updates, fmt.Sprintf("%s = EXCLUDED.%[1]s", database.Quote(c.Name)))
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, t.name, columns)
	stage := fmt.Sprintf("volley_%x", hash.Sum64())
	list := quoteAll("", names)
	key := quoteAll("", t.conflict)
	merge := fmt.Sprintf("INSERT INTO %s AS stored (%s) SELECT DISTINCT ON (%s) %[2]s FROM %[4]s ORDER BY %[3]s, "+
		"%[4]s DESC ON CONFLICT (%[3]s) DO UPDATE SET %[5]s",
		t.name, list, key, stage, strings.Join(updates, ", "))
	if t.ordered {
		merge += fmt.Sprintf(" WHERE ((%s) > (%s)) IS NOT TRUE",
			quoteAll("stored.", placeColumns), quoteAll("EXCLUDED.", placeColumns))
	}
	var data []byte
	for i, l := range lines {
		data = append(strconv.AppendInt(append(data, l.text...), int64(i), 10), '\n')
	}
	// The stage has a column of its own name, for the order of the lines.
	create := fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %s ON COMMIT DELETE ROWS AS SELECT %s, 0 AS %[1]s FROM %[3]s WITH NO DATA",
		stage, list, t.name)

	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := t.lock(ctx, conn); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, create); err != nil {
		return err
	}
	if _, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(data), "COPY "+stage+" FROM STDIN"); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, merge); err != nil || !keep {
		return err
	}
	return tx.Commit(ctx)
}

var errAltered = errors.New("the table has been altered")

// lock keeps the table as it is until the transaction ends, and makes sure that it is
// still as it was loaded. Values would else be cast to the types that it had.
func (t *target) lock(ctx context.Context, conn *pgx.Conn) error {
	// A plain query locks as well as LOCK does, and needs no right to the whole table. The
	// timeout frees the locks of a connection that has gone silent.
	_, err := conn.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT FROM "+t.name+" LIMIT 0")
	if err != nil {
		return err
	}
	columns, err := readColumns(ctx, conn, t.name)
	if err == nil && !slices.Equal(columns, t.columns) {
		return errAltered
	}
	return err
}

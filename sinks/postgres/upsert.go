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

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/wire"
)

// upsert copies the lines, of which a later one is newer, into a temporary table, and merges that.
// Unless it is to keep them, it then rolls back.
func (s *store) upsert(ctx context.Context, columns []column, lines []line, keep bool) error {
	t := s.table
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, t.name, columns)
	stage := fmt.Sprintf("volley_%x", hash.Sum64())
	var data []byte
	for i, l := range lines {
		for _, text := range l.texts {
			data = append(strconv.AppendInt(append(data, text...), int64(i), 10), '\n')
		}
	}
	// The stage has a column of its own name, for the order of the lines.
	create := fmt.Sprintf(
		"CREATE TEMP TABLE IF NOT EXISTS %s ON COMMIT DELETE ROWS AS SELECT %s, 0 AS %[1]s FROM %[3]s WITH NO DATA",
		stage, quoteAll("", names), t.name)
	merge := t.merge(stage, stage, names)
	if t.each != "" {
		merge = t.mergeItems(stage, names)
	}
	if s.job != nil {
		merge += "; TRUNCATE " + stage
	}

	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := t.lock(ctx, s.conn); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, create); err != nil {
		return err
	}
	if _, err := s.conn.PgConn().CopyFrom(ctx, bytes.NewReader(data), "COPY "+stage+" FROM STDIN"); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, merge); err != nil || !keep {
		return err
	}
	return tx.Commit(ctx)
}

// merge gives each key its best row, as if that had been inserted anew.
func (t *target) merge(from, stage string, names []string) string {
	var updates []string
	for _, c := range t.columns {
		if slices.Contains(names, c.Name) || !slices.Contains(t.lasting, c.Name) {
			updates = append(updates, fmt.Sprintf("%s = EXCLUDED.%[1]s", database.Quote(c.Name)))
		}
	}
	merge := fmt.Sprintf(
		"INSERT INTO %s AS stored (%s) SELECT DISTINCT ON (%s) %[2]s FROM %[4]s ORDER BY %[3]s, %[5]s "+
			"ON CONFLICT (%[3]s) DO UPDATE SET %[6]s",
		t.name, quoteAll("", names), quoteAll("", t.conflict), from, t.bestFirst(stage), strings.Join(updates, ", "))
	if t.rank("") == nil {
		return merge
	}
	return fmt.Sprintf("%s WHERE ((%s) > (%s)) IS NOT TRUE",
		merge, strings.Join(t.rank("stored."), ", "), strings.Join(t.rank("EXCLUDED."), ", "))
}

func (t *target) bestFirst(stage string) string {
	return strings.Join(append(t.rank(""), stage), " DESC, ") + " DESC"
}

// rank lists what makes one row better than another: first that it has a score, and then that it is newer.
func (t *target) rank(prefix string) (terms []string) {
	if _, found := t.find(wire.ErrorColumn); found {
		terms = append(terms, prefix+wire.ErrorColumn+" IS NULL")
	}
	if len(t.lacksForOrder()) == 0 {
		for _, name := range placeColumns {
			terms = append(terms, prefix+name)
		}
	}
	return terms
}

var errAltered = errors.New("the table has been altered")

// lock keeps the table as it is until the transaction ends, and makes sure that it is
// still as it was loaded. Values would else be cast to the types that it had.
func (t *target) lock(ctx context.Context, conn *pgx.Conn) error {
	// A plain query locks as well as LOCK does, and needs no right to the whole table.
	_, err := conn.Exec(ctx, "SELECT FROM "+t.name+" LIMIT 0")
	if err != nil {
		return err
	}
	columns, err := readColumns(ctx, conn, t.name)
	if err == nil && !slices.Equal(columns, t.columns) {
		return errAltered
	}
	return err
}

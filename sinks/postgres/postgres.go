// Package postgres upserts results into a PostgreSQL table. The newest row of
// the input stream wins a key, so a redelivery is harmless.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const connectTimeout, writeTimeout = 10 * time.Second, 5 * time.Minute

var placeColumns = []string{wire.SourceTimeColumn, wire.SourceSequenceColumn, wire.SourceRowColumn}

// Config describes the sink.
type Config struct {
	// URL is a connection string. The PG* variables fill in what it leaves out.
	URL string
	// Table, in Schema or else on the search path, is created from the first
	// result that has a score, if it is missing. Both names are taken as they are.
	Schema, Table string
	// Key lists the columns that name a row. Without it, every row is kept.
	Key    []string
	Logger *slog.Logger
}

// Open checks the table. A server that is away is no error: results wait for it.
func Open(ctx context.Context, config Config) (sinks.Closer, error) {
	connection, err := pgx.ParseConfig(config.URL)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New(
			"it is not an address like postgres://USER@HOST/DATABASE?table=NAME, or a file that it names is missing")
	}
	if config.Table == "" {
		return nil, errors.New("name the table, as in postgres://HOST/DATABASE?table=scores")
	}
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, connectTimeout)
	connection.DefaultQueryExecMode = pgx.QueryExecModeExec
	connection.RuntimeParams["timezone"] = "UTC"
	connection.RuntimeParams["client_encoding"] = "UTF8"
	s := &store{
		connection: connection,
		name:       pgx.Identifier{config.Table},
		key:        config.Key,
		log:        cmp.Or(config.Logger, slog.Default()),
	}
	if config.Schema != "" {
		s.name = pgx.Identifier{config.Schema, config.Table}
	}
	if len(s.key) == 0 {
		s.key = placeColumns
	}
	if err := cmp.Or(checkName(config.Table), s.connect(ctx)); err != nil && !isOutage(err) {
		s.Close()
		return nil, err
	}
	s.spool = spool.New("postgres", s.log)
	return s.spool.Start(s), nil
}

type store struct {
	connection *pgx.ConnConfig
	name       pgx.Identifier
	key        []string
	log        *slog.Logger
	spool      *spool.Spool

	conn *pgx.Conn
	// table is nil while there is none.
	table *target
}

func errorClass(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && len(failure.Code) == 5 {
		return failure.Code[:2]
	}
	return ""
}

func isOutage(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return connecting && slices.Contains([]string{"", "08", "53", "57"}, errorClass(err))
}

// isRowsFault holds for bad data, a broken constraint or view check, a value
// past a limit, and a trigger's exception.
func isRowsFault(err error) bool {
	return slices.Contains([]string{"21", "22", "23", "44", "54", "P0"}, errorClass(err))
}

func (s *store) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	s.conn, err = pgx.ConnectConfig(ctx, s.connection)
	if err == nil {
		err = s.load(ctx)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *store) Close() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx)
	}
	s.conn = nil
	s.table = nil
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, _ bool) {
	var refused map[*spool.Row]error
	stored := len(entries) > 0 && s.spool.Persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		refused = map[*spool.Row]error{}
		err := s.write(ctx, entries, refused)
		if err != nil {
			// The table may have changed too.
			s.Close()
		}
		return err
	})
	if !stored {
		return
	}
	for row, reason := range refused {
		row.Refuse(fmt.Errorf("table %s: %w", s.name.Sanitize(), reason))
	}
	for _, e := range entries {
		e.Finish()
	}
}

func (s *store) write(ctx context.Context, entries []*spool.Entry, refused map[*spool.Row]error) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	slices.SortStableFunc(entries, func(a, b *spool.Entry) int { return a.Rows[0].Place.Compare(b.Rows[0].Place) })
	unfit, err := s.prepare(ctx, entries)
	if err != nil {
		return err
	}
	var runs []*run
	for _, e := range entries {
		var l *layout
		reason := unfit[e]
		if reason == nil && s.table != nil {
			l, reason = s.table.layoutOf(e)
		}
		if l != nil && (len(runs) == 0 || !slices.Equal(runs[len(runs)-1].columns, l.columns)) {
			runs = append(runs, &run{columns: l.columns})
		}
		for i := range e.Rows {
			row := &e.Rows[i]
			if reason != nil {
				refused[row] = reason
			} else if l != nil {
				runs[len(runs)-1].add(l, row, refused)
			}
		}
	}
	for _, r := range runs {
		if err := s.upsertOrHalve(ctx, r.columns, r.lines, refused); err != nil {
			return err
		}
	}
	return nil
}

// prepare sees to it that the table is there, and as the entries need it if
// someone has altered it. It returns why some entries could not be its pattern.
func (s *store) prepare(ctx context.Context, entries []*spool.Entry) (unfit map[*spool.Entry]error, err error) {
	if s.table == nil || slices.ContainsFunc(entries, s.table.lacksColumnOf) {
		err = s.load(ctx)
	}
	unfit = map[*spool.Entry]error{}
	for _, e := range entries {
		if err == nil && s.table == nil && slices.ContainsFunc(e.Rows, func(r spool.Row) bool { return !r.Failed }) {
			unfit[e], err = s.create(ctx, e)
		}
	}
	return unfit, err
}

// upsertOrHalve finds the rows that the database refuses, and stores the rest.
func (s *store) upsertOrHalve(ctx context.Context, columns []column, lines []line, refused map[*spool.Row]error) error {
	if len(lines) == 0 {
		return nil
	}
	switch err := s.table.upsert(ctx, s.conn, columns, lines); {
	case !isRowsFault(err):
		return err
	case len(lines) == 1:
		refused[lines[0].row] = explain(err)
		return nil
	}
	half := len(lines) / 2
	if err := s.upsertOrHalve(ctx, columns, lines[:half], refused); err != nil {
		return err
	}
	return s.upsertOrHalve(ctx, columns, lines[half:], refused)
}

// explain adds the column, which COPY names only in its context.
func explain(err error) error {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		if _, rest, found := strings.Cut(failure.Where, ", column "); found {
			name, _, _ := strings.Cut(rest, `: "`)
			return fmt.Errorf("column %q: %w", name, err)
		}
	}
	return err
}

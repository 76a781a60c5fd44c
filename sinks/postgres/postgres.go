// Package postgres upserts results into a PostgreSQL table. A key has its newest good row,
// whole, so a redelivery is harmless.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

var placeColumns = []string{wire.SourceTimeColumn, wire.SourceSequenceColumn, wire.SourceRowColumn}

// Config describes the sink.
type Config struct {
	// URL is a connection string. The PG* variables fill in what it leaves out.
	URL string
	// Table, in Schema or else on the search path, is created from the first
	// result that has a score, if it is missing. Both names are taken as they are.
	Schema, Table string
	// Key lists the columns that name a row. Without it, every row is kept.
	Key []string
	// Vector names a list of numbers that a new table gets as pgvector's vector(N).
	Vector string
	// Each names a list of structs, such as chunks. The table then has a row for each item, numbered in its
	// column chunk, and all of a key's are replaced together.
	Each string
	// Unordered allows a table that lacks the _source columns, in which the last write wins. That is
	// right only for a writer that gives its rows in order, as a job does and a stream does not.
	Unordered bool
	Logger    *slog.Logger
}

// Open checks the table. A server that is away is no error: results wait for it.
func Open(ctx context.Context, config Config) (sinks.Closer, error) {
	connection, err := database.Parse(config.URL)
	if err != nil {
		return nil, err
	}
	if config.Table == "" {
		return nil, errors.New("name the table, as in postgres://HOST/DATABASE?table=scores")
	}
	s := &store{
		connection: connection,
		name:       database.Name(config.Schema, config.Table),
		key:        config.Key,
		vector:     config.Vector,
		each:       config.Each,
		unordered:  config.Unordered,
		log:        cmp.Or(config.Logger, slog.Default()),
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
	connection   *pgx.ConnConfig
	name         pgx.Identifier
	key          []string
	vector, each string
	unordered    bool
	log          *slog.Logger
	spool        *spool.Spool

	conn *pgx.Conn
	// job is the transaction that holds all rows of one, or nil.
	job pgx.Tx
	// table is nil while there is none.
	table        *target
	patience     patience
	warnOfShadow sync.Once
	// isTrial has every write rolled back, and no table created.
	isTrial bool
}

func (s *store) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	s.conn, err = pgx.ConnectConfig(ctx, s.connection)
	if err == nil {
		err = s.patience.bound(ctx, s.load)
	}
	if err == nil && s.table == nil && s.vector != "" {
		err = s.patience.bound(ctx, s.enableVectors)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *store) Close() {
	database.Close(s.conn)
	s.conn = nil
	s.job = nil
	s.table = nil
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, _ bool) {
	var refused map[*spool.Row]error
	stored := len(entries) > 0 && s.spool.Persist(ctx, func() error {
		// Later rows may show that the earlier ones, and not the database, are at fault.
		entries = append(entries, s.spool.More()...)
		refused = map[*spool.Row]error{}
		err := s.write(ctx, entries, refused)
		if errors.Is(err, errAltered) {
			s.table = nil
			clear(refused)
			err = s.write(ctx, entries, refused)
		}
		if err != nil {
			// The table may have changed too.
			s.Close()
		}
		return err
	})
	if stored {
		s.finish(entries, refused)
	}
}

func (s *store) finish(entries []*spool.Entry, refused map[*spool.Row]error) {
	for row, reason := range refused {
		row.Refuse(fmt.Errorf("table %s: %w", s.name.Sanitize(), reason))
	}
	for _, e := range entries {
		e.Finish()
	}
}

// Try implements spool.Trier, on a connection of its own.
func (s *store) Try(ctx context.Context, e *spool.Entry) error {
	quiet := slog.New(slog.DiscardHandler)
	trial := &store{connection: s.connection, name: s.name, key: s.key, each: s.each, log: quiet, isTrial: true}
	defer trial.Close()
	refused := map[*spool.Row]error{}
	err := trial.write(ctx, []*spool.Entry{e}, refused)
	if err == nil && len(refused) > len(e.Rows)/2 {
		err = slices.Collect(maps.Values(refused))[0]
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", s.name.Sanitize(), err)
	}
	return nil
}

func (s *store) write(ctx context.Context, entries []*spool.Entry, refused map[*spool.Row]error) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	slices.SortStableFunc(entries, func(a, b *spool.Entry) int { return a.Rows[0].Place.Compare(b.Rows[0].Place) })
	var unfit map[*spool.Entry]error
	err := s.patience.bound(ctx, func(ctx context.Context) (err error) {
		unfit, err = s.prepare(ctx, entries)
		return err
	})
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
		if l != nil && l.leftOut != nil {
			s.warnOfShadow.Do(func() {
				s.log.Warn("the table lacks a column of the shadow, which is left out until you add it",
					"column", l.leftOut.Name, "type", typeOf(l.leftOut))
			})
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
		writer := &runWriter{store: s, run: r, refused: refused}
		if err := writer.upsertOrHalve(ctx, r.lines); err != nil {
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
		hasScores := slices.ContainsFunc(e.Rows, func(r spool.Row) bool { return !r.Failed })
		if err == nil && s.table == nil && hasScores && !s.isTrial {
			unfit[e], err = s.create(ctx, e)
		}
	}
	return unfit, err
}

package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/volley-inference/volley/sinks/internal/spool"
)

// Stage implements spool.Stager. All rows go into one transaction, which starts over after an outage.
func (s *store) Stage(ctx context.Context, _ string, entries spool.Entries) (commit func() error, err error) {
	furthest := 0
	stageAll := func() error {
		s.Close()
		if err := s.beginJob(ctx); err != nil {
			return err
		}
		done := 0
		return entries(func(some []*spool.Entry) error {
			refused := map[*spool.Row]error{}
			if err := s.write(ctx, some, refused); err != nil {
				return err
			}
			s.finish(some, refused)
			done++
			if done > furthest {
				furthest = done
				s.spool.Recovered()
			}
			return nil
		})
	}
	if !s.spool.Persist(ctx, stageAll) {
		return nil, context.Cause(ctx)
	}
	return func() error { return s.patience.bound(ctx, s.job.Commit) }, nil
}

func (s *store) beginJob(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	return s.patience.bound(ctx, func(ctx context.Context) (err error) {
		s.job, err = s.conn.Begin(ctx)
		if err != nil {
			return err
		}
		// A row has to be refused when it is written, and the job may then wait for its other sinks.
		_, err = s.job.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL idle_in_transaction_session_timeout = '1h'")
		return err
	})
}

// Begin starts a transaction or, within a job's, a savepoint.
func (s *store) Begin(ctx context.Context) (pgx.Tx, error) {
	if s.job != nil {
		return s.job.Begin(ctx)
	}
	// The timeout frees the locks of a connection that has gone silent.
	return s.conn.BeginTx(ctx, pgx.TxOptions{
		BeginQuery: "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'",
	})
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

// witnessTries is how many rows are tried in search of one that the database takes,
// and proofRounds how often a row has to fail right after that one.
const witnessTries, proofRounds = 8, 3

// isOutage tells, at the start, a server that is away from settings that are wrong.
func isOutage(err error) bool { return errors.Is(err, errSilent) || database.IsAway(err) }

// soundsLikeARow holds for bad data, a broken constraint or view check, a policy, a
// value past a limit, and a trigger's exception.
func soundsLikeARow(err error) bool {
	return database.HasCode(err, "21", "22", "23", "42501", "44", "54", "P0")
}

// passesByItself holds for a deadlock, a lock or a timeout, which strike single rows but
// are not their fault.
func passesByItself(err error) bool { return database.HasCode(err, "40", "55P03", "57") }

// runWriter stores one run, and finds the rows that the database refuses.
type runWriter struct {
	store   *store
	run     *run
	refused map[*spool.Row]error

	// takesNoRows says that the statement works when it is given none.
	takesNoRows bool
	// witness is a row that the database takes.
	witness []line
}

func (w *runWriter) upsert(ctx context.Context, lines []line, keep bool) error {
	s := w.store
	return s.patience.bound(ctx, func(ctx context.Context) error {
		return s.upsert(ctx, w.run.columns, lines, keep && !s.isTrial)
	})
}

// upsertOrHalve returns an error only if the database itself is at fault.
func (w *runWriter) upsertOrHalve(ctx context.Context, lines []line) error {
	if len(lines) == 0 {
		return nil
	}
	err := w.upsert(ctx, lines, true)
	if database.Code(err) == "" || passesByItself(err) {
		return err
	}
	if !w.mayBeARow(ctx, err) {
		return err
	}
	if len(lines) == 1 {
		return w.refuse(ctx, lines, err)
	}
	half := len(lines) / 2
	if err := w.upsertOrHalve(ctx, lines[:half]); err != nil {
		return err
	}
	return w.upsertOrHalve(ctx, lines[half:])
}

// mayBeARow takes an error's code as a hint only: a trigger can raise any, and a
// missing right has that of a policy.
func (w *runWriter) mayBeARow(ctx context.Context, err error) bool {
	if soundsLikeARow(err) {
		w.takesNoRows = w.takesNoRows || w.upsert(ctx, nil, false) == nil
		return w.takesNoRows
	}
	lines := w.run.lines
	// The newest row first, as it may have come after a wait for one.
	at := len(lines) - 1
	for try := 0; try < witnessTries && w.witness == nil; try++ {
		if w.upsert(ctx, lines[at:at+1], false) == nil {
			w.witness = lines[at : at+1]
		}
		at = rand.IntN(len(lines))
	}
	return w.witness != nil
}

// refuse takes one row, which has failed with err.
func (w *runWriter) refuse(ctx context.Context, row []line, err error) error {
	for round := 0; round < proofRounds && !soundsLikeARow(err); round++ {
		err = w.upsert(ctx, row, true)
		if database.Code(err) == "" || passesByItself(err) {
			return err
		}
		if err := w.upsert(ctx, w.witness, false); err != nil {
			return err
		}
	}
	w.refused[row[0].row] = explain(err)
	return nil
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

package engine

import (
	"fmt"
	"time"
)

const (
	// recentCount is about how many rows count as recent, and minRecent is too few to judge by.
	recentCount = 1000
	minRecent   = 20
	// recentFor is how long a failure is held against a stream that has gone quiet.
	recentFor = 10 * time.Minute
)

// rowCounts is what became of one work.
type rowCounts struct {
	all, failed, refused, skipped int
	isRejected                    bool
	reason                        string
}

func countRows(w *Work) rowCounts {
	return rowCounts{w.rows, w.FailedRows, w.RefusedRows, w.skippedRows, w.Err != nil, w.Reason}
}

// recentRows is the fate of the latest rows. Older ones count for less and less.
type recentRows struct {
	all, failed float64
	reason      string
	lastFailure time.Time
}

func (r *recentRows) add(rows rowCounts) {
	all := rows.all
	failed := rows.failed + rows.refused
	if rows.isRejected {
		// What is unreadable has no rows to count.
		all = max(1, all)
		failed = all
	}
	r.all += float64(all)
	r.failed += float64(failed)
	if r.all > recentCount {
		r.failed *= recentCount / r.all
		r.all = recentCount
	}
	if failed > 0 {
		r.reason = rows.reason
		r.lastFailure = time.Now()
	}
}

// Warning is nil unless most recent rows have failed.
func (e *Engine) Warning() error {
	e.account.mu.Lock()
	defer e.account.mu.Unlock()
	r := e.account.recent
	if r.all < minRecent || r.failed <= r.all/2 || time.Since(r.lastFailure) > recentFor {
		return nil
	}
	return fmt.Errorf("%.0f%% of the latest rows have failed, the last with: %s", 100*r.failed/r.all, r.reason)
}

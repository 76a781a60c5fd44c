package engine

import (
	"github.com/volley-inference/volley/internal/report/metrics"
)

// Progress is what an engine has done, and what it holds.
type Progress struct {
	// Scored and Failed count the rows that are stored. Refused are those of the
	// Failed that the output could not store.
	Scored, Failed, Refused int64
	// Skipped counts the rows that were meant to get no result.
	Skipped int64
	// Unreadable counts the works that were rejected with no rows.
	Unreadable int64
	// Scoring counts the works that are not yet scored, and Storing those that are
	// scored and not yet stored.
	Scoring, Storing int
	// Bytes is the memory of the works that are not yet released.
	Bytes int
}

// Progress may be called at any time.
func (e *Engine) Progress() Progress {
	a := e.account
	a.mu.Lock()
	defer a.mu.Unlock()
	return Progress{
		Scored:     a.scoredRows,
		Failed:     a.failedRows,
		Refused:    a.refusedRows,
		Skipped:    a.skippedRows,
		Unreadable: a.unreadable,
		Scoring:    a.unscored,
		Storing:    a.unacked - a.unscored,
		Bytes:      a.receivedBytes + a.grownBytes,
	}
}

func (e *Engine) declareMetrics() {
	set := e.config.Metrics
	set.Counter("volley.rows", "{row}", "Rows by outcome.", func(report metrics.Report) {
		progress := e.Progress()
		report(progress.Scored, "outcome", "scored")
		report(progress.Failed, "outcome", "failed")
		report(progress.Skipped, "outcome", "skipped")
	})
	set.Counter("volley.refused_rows", "{row}", "Failed rows that were scored, and that a sink refused.",
		func(report metrics.Report) { report(e.Progress().Refused) })
	set.Gauge("volley.held", "By", "Memory of the messages being scored.", func(report metrics.Report) {
		report(int64(e.Progress().Bytes))
	})
	set.Gauge("volley.held.messages", "{message}", "Messages not yet acked, by what they wait for.",
		func(report metrics.Report) {
			progress := e.Progress()
			report(int64(progress.Scoring), "stage", "model")
			report(int64(progress.Storing), "stage", "sinks")
		})
}

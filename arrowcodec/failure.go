package arrowcodec

import (
	"cmp"
	"strings"

	"github.com/volley-inference/volley/internal/table/result"
)

const (
	maxReasonBytes = 1024
	// maxErrorColumn bounds a result: a few bytes can stand for a million bad rows.
	maxErrorColumn = 32 << 20
)

// Fail marks the rows from..to as failed. A row keeps its first reason.
func (m *Message) Fail(from, to int, reason string) {
	if m.reasons == nil {
		m.reasons = make([]string, m.rows)
	}
	reason = cmp.Or(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "?"), "failed, with no reason given")
	for row := from; row < to; row++ {
		if m.reasons[row] != "" {
			continue
		}
		if m.reasonBytes > maxErrorColumn {
			reason = "one of too many"
		}
		m.reasons[row] = reason
		m.failed = m.failed + 1
		m.reasonBytes = m.reasonBytes + len(reason)
	}
}

// Failed is the number of rows that have failed.
func (m *Message) Failed() int { return m.failed }

func (m *Message) hasFailed(row int) bool { return m.reasons != nil && m.reasons[row] != "" }

func (m *Message) failures() result.Failures {
	var failures result.Failures
	for row, reason := range m.reasons {
		if reason != "" {
			failures.Add(row, reason)
		}
	}
	return failures
}

// failAsTheModelSays fails the rows of an answer that the reply names.
func (m *Message) failAsTheModelSays(answer Answer) {
	for _, failure := range answer.Scores.failures {
		if row := answer.From + failure.Row - answer.At; answer.From <= row && row < answer.To {
			m.Fail(row, row+1, "the model fails on this row: "+cmp.Or(failure.Reason, "it gives no reason"))
		}
	}
}

// nextFailed is the first row of from..to that has failed, or else to.
func (m *Message) nextFailed(from, to int) int {
	for row := from; row < to && m.failed > 0; row++ {
		if m.hasFailed(row) {
			return row
		}
	}
	return to
}

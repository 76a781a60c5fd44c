package arrowcodec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/arrowipc"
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
		m.failed, m.reasonBytes = m.failed+1, m.reasonBytes+len(reason)
	}
}

// Failed is the number of rows that have failed.
func (m *Message) Failed() int { return m.failed }

func (m *Message) hasFailed(row int) bool { return m.reasons != nil && m.reasons[row] != "" }

// DeadLetter is the failed rows of a message.
type DeadLetter struct {
	// Data is an IPC stream of those rows, with all their original columns.
	Data []byte
	// Reason is that of the first row.
	Reason string
	// Rows is a short name for this set of rows.
	Rows string
}

// DeadLetter copies the failed rows, of which there must be some.
func (m *Message) DeadLetter() (DeadLetter, error) {
	ranges := m.failedRanges()
	letter := DeadLetter{Data: m.payload, Reason: m.firstReason(), Rows: arrowipc.NameRanges(ranges)}
	if m.failed == m.rows {
		return letter, nil
	}
	// Failures are rare, so the columns were not kept for this.
	var err error
	letter.Data, err = arrowipc.CopyRows(m.payload, ranges)
	if err != nil {
		return DeadLetter{}, fmt.Errorf("%s; copying the failed rows: %w", letter.Reason, err)
	}
	return letter, nil
}

func (m *Message) firstReason() string {
	first := slices.IndexFunc(m.reasons, func(reason string) bool { return reason != "" })
	reason := fmt.Sprintf("row %d: %s", first+1, m.reasons[first])
	if m.failed > 1 {
		reason += fmt.Sprintf(" (%d rows failed in all)", m.failed)
	}
	return reason
}

func (m *Message) failedRanges() []arrowipc.Range {
	var ranges []arrowipc.Range
	for row, reason := range m.reasons {
		if reason != "" {
			ranges = arrowipc.AppendRow(ranges, row)
		}
	}
	return ranges
}

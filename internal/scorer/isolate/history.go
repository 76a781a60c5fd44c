package isolate

import (
	"math"
	"time"
)

const (
	// falseBlame is the accepted chance that luck alone fails a row often enough.
	falseBlame  = 1e-9
	minEvidence = 4
	maxEvidence = 24
	// calmAfter is the time without a failure after which the history starts afresh.
	calmAfter = 30 * time.Second
	// maxRemembered is the number of successes at which older calls lose weight.
	maxRemembered = 2000
)

// History is how often one model fails by chance. All its cases share it, and
// take turns at it. The zero value knows nothing yet.
type History struct {
	// A fluke is a failure that did not come again.
	successes, flukes float64
	lastFailure       time.Time
}

// NoteSuccess is for every call that was answered, whether a Case asked for it or not.
func (h *History) NoteSuccess() {
	h.successes++
	if h.successes > maxRemembered {
		h.successes /= 2
		h.flukes /= 2
	}
}

func (h *History) noteFailure(now time.Time) {
	if now.Sub(h.lastFailure) > calmAfter {
		*h = History{}
	}
	h.lastFailure = now
}

func (h *History) noteFluke() { h.flukes++ }

// evidenceNeeded is how often a row must fail beside a success. Until it knows
// better, it assumes that a tenth of all calls fail by chance.
func (h *History) evidenceNeeded() int {
	chance := (h.flukes + 1) / (h.flukes + h.successes + 10)
	needed := math.Ceil(math.Log(falseBlame) / math.Log(chance))
	return int(min(max(needed, minEvidence), maxEvidence))
}

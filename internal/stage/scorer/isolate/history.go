package isolate

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/volley-inference/volley/model"
)

const (
	// falseBlame is the accepted chance that luck alone fails a row often enough.
	falseBlame = 1e-9
	minRounds  = 4
	maxRounds  = 64
	// erraticRounds is the least while the model fails by itself, maybe in a pattern.
	erraticRounds = 24
	// trustAfter is the number of successes that make up for a fluke.
	trustAfter = 64
	// calmAfter is the time without a failure after which the history starts afresh.
	calmAfter = 30 * time.Second
	// maxRemembered is the number of successes at which older calls lose weight.
	maxRemembered = 2000
)

// history is how a model treats good rows. A fluke is a failure of rows that were
// all answered later. The zero value knows nothing yet.
type history struct {
	// successes and flukes count the calls whose failure counts against a row.
	successes, flukes float64
	// unharmed counts the successes since the last fluke that a failure beside them did not harm.
	unharmed int
	// erraticFor counts down the successes after a fluke that no other call explains.
	erraticFor  int
	lastFailure time.Time
}

// noteSuccess takes what a failure in its place would have been.
func (h *history) noteSuccess(isStrong, isUnharmed bool) {
	if isUnharmed {
		h.unharmed++
	}
	if !isStrong && !h.isSteady() {
		return
	}
	h.erraticFor = max(0, h.erraticFor-1)
	h.successes++
	if h.successes > maxRemembered {
		h.successes /= 2
		h.flukes /= 2
	}
}

func (h *history) forgetIfCalm(now time.Time) {
	if now.Sub(h.lastFailure) > calmAfter {
		*h = history{}
	}
}

// noteFlukes takes the evidence against rows that have turned out good.
func (h *history) noteFlukes(e evidence) {
	for _, f := range slices.Concat(e.rounds, e.open) {
		h.noteFluke(f)
	}
}

func (h *history) noteFluke(f *failure) {
	h.unharmed = 0
	if f.isStrong() {
		h.flukes++
	}
	if !f.isShared && !errors.Is(f.err, model.ErrUnavailable) {
		h.erraticFor = trustAfter
	}
}

// isSteady holds for a model that fails only the calls with a bad row. Its suspects
// can be called side by side.
func (h *history) isSteady() bool { return h.unharmed >= trustAfter }

func (h *history) isErratic() bool { return h.erraticFor > 0 }

// roundsNeeded assumes that a tenth of all calls fail by chance, until it knows better.
func (h *history) roundsNeeded() int {
	chance := (h.flukes + 1) / (h.flukes + h.successes + 10)
	needed := int(min(math.Ceil(math.Log(falseBlame)/math.Log(chance)), maxRounds))
	if h.isErratic() {
		return max(needed, erraticRounds)
	}
	return max(needed, minRounds)
}

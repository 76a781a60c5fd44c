package pipeline

import (
	"math"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
)

const (
	// falseBlame is the accepted chance that luck alone fails a row often enough.
	falseBlame               = 1e-9
	minEvidence, maxEvidence = 4, 24
	// calmAfter is when the record of chance failures starts afresh.
	calmAfter = 30 * time.Second
	probeAge  = 100 * time.Millisecond
)

// judge holds what is needed to tell a bad row from a bad model.
type judge struct {
	// floor is held alone during a proof. A server may merge calls, or die of one,
	// and so fail a good row for another's fault.
	floor sync.RWMutex

	mu sync.Mutex
	// probe is a row that succeeded lately. It is replaced, never changed.
	probe   *arrowcodec.Batch
	probeAt time.Time
	// These count from the first of the recent failures. A fluke is a failure
	// that did not come again.
	successes, flukes float64
	lastFailure       time.Time
}

func (j *judge) noteSuccess(r rows, now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.successes++; j.successes > 2000 {
		j.successes, j.flukes = j.successes/2, j.flukes/2
	}
	if j.probe == nil || now.Sub(j.probeAt) > probeAge {
		j.probe, j.probeAt = &arrowcodec.Batch{}, now
		j.probe.Add(r.Source.message, r.From, r.From+1)
	}
}

func (j *judge) noteProbe() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.successes++
}

func (j *judge) noteFailure(now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if now.Sub(j.lastFailure) > calmAfter {
		j.successes, j.flukes = 0, 0
	}
	j.lastFailure = now
}

func (j *judge) noteFluke() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flukes++
}

func (j *judge) currentProbe() *arrowcodec.Batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.probe
}

// evidenceNeeded is how often a row must fail next to a success. Until it knows
// better, it assumes that a tenth of all calls fail by chance.
func (j *judge) evidenceNeeded() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	chance := (j.flukes + 1) / (j.flukes + j.successes + 10)
	return int(min(max(math.Ceil(math.Log(falseBlame)/math.Log(chance)), minEvidence), maxEvidence))
}

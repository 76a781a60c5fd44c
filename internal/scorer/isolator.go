package scorer

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/scorer/isolate"
)

// probeAge is how old the probe may get while rows succeed.
const probeAge = 100 * time.Millisecond

// isolator is what the isolations of all slots share.
type isolator struct {
	// impasses counts the times that rows were parked.
	impasses atomic.Int64

	mu      sync.Mutex
	history isolate.History
	// probe is a row that succeeded lately. It is replaced, never changed.
	probe   *arrowcodec.Batch
	probeAt time.Time
}

func (i *isolator) open(batch []rows, failure isolate.Outcome) *isolate.Case[*task] {
	failure.CanProbe = i.currentProbe() != nil
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	return isolate.Open(batch, failure, &i.history, random)
}

func (i *isolator) next(search *isolate.Case[*task]) (isolate.Action[*task], bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return search.Next()
}

func (i *isolator) report(search *isolate.Case[*task], outcome isolate.Outcome) {
	i.mu.Lock()
	defer i.mu.Unlock()
	outcome.CanProbe = i.probe != nil
	search.Report(outcome)
}

func (i *isolator) noteSuccess() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.history.NoteSuccess()
}

// keepProbe copies a row of a batch that was answered, if it is time for a new one.
func (i *isolator) keepProbe(batch []rows, scores *arrowcodec.Scores, now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.probe != nil && now.Sub(i.probeAt) <= probeAge {
		return
	}
	at := scores.FirstScored()
	for _, r := range batch {
		if at < r.Rows() {
			i.probe = &arrowcodec.Batch{}
			i.probe.Add(r.Source.message, r.From+at, r.From+at+1)
			i.probeAt = now
			return
		}
		at -= r.Rows()
	}
}

func (i *isolator) currentProbe() *arrowcodec.Batch {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.probe
}

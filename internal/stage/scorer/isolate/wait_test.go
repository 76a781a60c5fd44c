package isolate

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/volley-inference/volley/batcher"
)

// A job gives up at twice MaxWait, so the probe that ends the wait may not be left to chance.
func TestAProbeComesSoonAfterTheWaitForAWitness(t *testing.T) {
	const good, bad, maxWait = 10, 20, 5 * time.Second
	for seed := range uint64(200) {
		m := New[int](Config{Replicas: 1, MayCache: true, MaxWait: maxWait, Random: rand.New(rand.NewPCG(seed, 1))})
		began := time.Unix(0, 0)
		state := State{Time: began, Slots: 1}
		for added, blamed := 0, 0; blamed < bad; {
			if state.Time.Sub(began) > maxWait+2*time.Second {
				t.Fatalf("seed %d: %d rows are blamed after %s", seed, blamed, state.Time.Sub(began))
			}
			if added < good+bad && m.HasRoom() {
				m.Add([]batcher.Range[int]{{From: added, To: added + 1}})
				added++
			}
			state.RowsWait = added < good+bad
			call, askAgain := m.Next(state)
			if call == nil {
				state.Time = askAgain
				continue
			}
			var outcome Outcome
			if call.Kind == Sample {
				outcome.Err = ErrNoSample
			} else if call.Kind == Score && call.Rows[0].From >= good {
				outcome.Err = errors.New("bad row")
			}
			state.Time = state.Time.Add(time.Millisecond)
			blamed += len(m.Report(call, outcome, state).Blamed)
		}
	}
}

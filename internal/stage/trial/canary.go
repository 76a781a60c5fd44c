package trial

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/internal/table"
)

// canary scores a share of the works in place of the main model.
type canary struct {
	*lane
	main  *scorer.Scorer
	share float64
	watch *scores.Watch
	name  atomic.Pointer[string]
	// failures keeps the works that it fails on to a line a minute.
	failures *outage.Log
}

func newCanary(config Config, main *scorer.Scorer) *canary {
	c := &canary{main: main, share: config.Main.CanaryShare, watch: scores.NewWatch(scores.Canary, config.Main.Metrics)}
	c.failures = outage.New(config.Main.Logger, "the canary fails on some messages, which the main model scores", "")
	c.lane = newLane(scores.Canary, config.Canary, config.Main.CanaryWait, config.Main, func(own *scorer.Scorer) error {
		if main.Spec().Decoupled || own.Spec().Decoupled {
			return errors.New("it cannot be, or stand in for, a decoupled model")
		}
		c.name.Store(new(own.Spec().Name))
		if len(own.Outputs()) == 0 || len(main.Outputs()) == 0 {
			return nil
		}
		return checkOutputs(own.Outputs(), main.Outputs())
	})
	return c
}

// isChosen goes by the work alone, so that all workers and all deliveries agree. A larger share
// keeps the works of a smaller one.
func (c *canary) isChosen(w *engine.Work) bool {
	var mixer rand.PCG
	mixer.Seed(w.ID, w.ID)
	return float64(mixer.Uint64()>>11)/(1<<53) < c.share
}

// take reports false if the main model is to score the work. Otherwise it calls either done or fallBack.
func (c *canary) take(w *engine.Work, done func(*engine.Work), fallBack func()) bool {
	if !c.isChosen(w) {
		return false
	}
	rows := int64(w.Rows())
	answer := func(scored *engine.Work) {
		if scored != nil && c.adopt(w, scored) {
			done(w)
			return
		}
		c.watch.Missed.Add(rows)
		fallBack()
	}
	if !c.offer(w, answer) {
		c.watch.Missed.Add(rows)
		return false
	}
	return true
}

// adopt makes the canary's outputs the work's, unless it has failed a row that the main model might score.
func (c *canary) adopt(w, scored *engine.Work) bool {
	err := scored.Err
	if outputs := c.main.Outputs(); err == nil && len(outputs) > 0 && scored.FailedRows < w.Rows() {
		err = checkOutputs(scored.Result.Outputs(), outputs)
	}
	if err == nil {
		err = c.main.Adopt(w, &scored.Result)
	}
	if err != nil {
		c.failures.Fail(err)
		scored.Discard()
		return false
	}
	w.Borrow(discarder{scored})
	w.Version = scored.Version
	w.Model = *c.name.Load()
	w.Role = scores.Canary
	c.watch.Note(&w.Result, w.Rows()-w.FailedRows, w.Version, w.Received)
	return true
}

// checkOutputs lets floats differ in width, as those of two libraries do.
func checkOutputs(own, main []*table.Field) error {
	if slices.EqualFunc(own, main, func(a, b *table.Field) bool { return a.Name == b.Name && areAlike(a, b) }) {
		return nil
	}
	return fmt.Errorf("its outputs are %s, and the main model's are %s; they have to be the same",
		describe(own), describe(main))
}

func areAlike(a, b *table.Field) bool {
	if a.IsList() && b.IsList() {
		isOtherSize := a.Size != b.Size && a.Size > 0 && b.Size > 0
		return !isOtherSize && areAlike(a.Children[0], b.Children[0])
	}
	return a.Kind == table.Float && b.Kind == table.Float || a.Type() == b.Type()
}

func describe(fields []*table.Field) string {
	var all []string
	for _, f := range fields {
		all = append(all, f.Name+": "+f.Type())
	}
	return errtext.List(all)
}

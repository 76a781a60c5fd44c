package engine

import (
	"context"
	"math/bits"
	"math/rand/v2"
)

// sampleTries is how many works are peeked at in search of one that can be read.
const sampleTries = 4

// Sample takes a copy of some work from further down the input through the stages,
// and then drops it. A stage whose rows all fail so gets others to compare them with,
// however many bad ones lie between. It returns when the stages are done.
func (e *Engine) Sample(ctx context.Context) {
	// One at a time, as it is not counted against the memory.
	select {
	case e.sampling <- struct{}{}:
		defer func() { <-e.sampling }()
	case <-ctx.Done():
		return
	}
	for range sampleTries {
		w := e.config.Source.Peek(ctx)
		if w == nil || e.runSample(ctx, w) {
			return
		}
	}
}

func (e *Engine) runSample(ctx context.Context, w *Work) (isReadable bool) {
	w.IsSample = true
	w.account = newAccount(e.account.maxBytes)
	if err := e.config.Source.Decode(w); err != nil {
		return false
	}
	w.rows = w.Table.Rows()
	passed := make(chan struct{}, 1)
	for _, stage := range e.config.Stages {
		stage.Submit(ctx, w, func(*Work) { passed <- struct{}{} })
		select {
		case <-passed:
		case <-ctx.Done():
			return true
		}
		if w.Err != nil {
			break
		}
	}
	w.Release()
	return w.Err == nil && w.FailedRows < w.rows
}

// PeekDistance chooses how far from the end of so many waiting works to peek. The
// last are the likeliest, as they come after a producer was mended, but any may be chosen.
func PeekDistance(waiting uint64) uint64 {
	scale := rand.IntN(bits.Len64(waiting) + 1)
	return rand.Uint64N(min(1<<scale, waiting))
}

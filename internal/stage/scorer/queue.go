package scorer

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
	"github.com/volley-inference/volley/model"
)

// queue holds the rows of all works, from their binding to their answer.
type queue struct {
	codec      *arrowcodec.Codec
	batcher    *batcher.Batcher[*task]
	callMemory *callMemory
	witnesses  *witnesses
	// queued counts the rows in the batcher.
	queued atomic.Int64
	// lastRanges belongs to the slot whose turn it is to take a batch.
	lastRanges int
	// maxScoreBytes bounds the answers of one work.
	maxScoreBytes int
	// countTokens is the Spec's.
	countTokens func([]model.Tensor) []int
}

func newQueue(codec *arrowcodec.Codec, config Config, spec model.Spec, w *witnesses) *queue {
	bounds := batcher.Config{MaxRows: config.MaxBatchSize, MaxBytes: config.MaxBatchBytes, MaxDelay: config.MaxDelay}
	b := batcher.New[*task](bounds)
	return &queue{
		codec:         codec,
		batcher:       b,
		callMemory:    newCallMemory(config.Shares.Calls, spec, b, newGrowth(config.StartsSlowly, config.Timeout)),
		witnesses:     w,
		maxScoreBytes: config.Shares.Calls,
		countTokens:   spec.CountTokens,
	}
}

// These stand for the answer of a model that is not called.
var noScores, noVersion = &arrowcodec.Scores{}, "1"

// submit binds a work's columns, and queues the rows that the model can take.
func (q *queue) submit(w *engine.Work, done func(*engine.Work)) {
	message, err := q.codec.Bind(&w.Table)
	w.DropTable()
	if err != nil {
		w.Reject(fmt.Errorf("the message is unreadable: %w", err))
		done(w)
		return
	}
	if w.IsUnwatched {
		message.DropFeatures()
	}
	t := newTask(w, message, done)
	w.Borrow(t)
	if w.IsSample {
		q.sample(t)
		return
	}
	w.Grow(message.Size() + q.callMemory.resultBytes(t.openRows))
	w.Settle(message.Failed())
	if t.openRows == 0 {
		t.finish()
		return
	}
	if q.codec.NeedsNoCall() {
		t.answers = append(t.answers, arrowcodec.Answer{To: message.Rows(), Scores: noScores})
		t.version = noVersion
		t.finish()
		return
	}
	// The spans are listed first, as the task may be gone once its last rows are queued.
	var few [4]arrowcodec.Span
	q.add(t, slices.AppendSeq(few[:0], message.Unfailed()))
}

func (q *queue) add(t *task, spans []arrowcodec.Span) {
	if q.countTokens != nil {
		spans = byTokens(t.message, spans, q.countTokens)
	}
	for _, span := range spans {
		r := t.rowsOf(span)
		q.queued.Add(int64(r.Rows()))
		if err := q.batcher.Add(r); err != nil {
			q.queued.Add(-int64(r.Rows()))
			q.fail(r, fmt.Sprintf("%v; raise %s", err, setting.MaxBatchBytes))
		}
	}
}

// sample keeps some rows of a work that is not to be scored.
func (q *queue) sample(t *task) {
	var spans []rows
	for span := range t.message.Unfailed() {
		spans = append(spans, t.rowsOf(span))
	}
	q.witnesses.addSamples(spans)
	t.work.FailedRows = t.message.Failed()
	t.done(t.work)
}

func (q *queue) hasRows() bool { return q.queued.Load() > 0 }

// take waits for a batch, and returns nil if ctx ends first.
func (q *queue) take(ctx context.Context) []rows {
	batch, _ := q.batcher.Next(ctx, q.newBatch())
	return q.noteTaken(batch)
}

// takeIfDue returns nil if it would have to wait.
func (q *queue) takeIfDue() []rows {
	if !q.hasRows() {
		return nil
	}
	return q.noteTaken(q.batcher.TryNext(q.newBatch()))
}

// newBatch has room for as many ranges as the last had.
func (q *queue) newBatch() []rows { return make([]rows, 0, q.lastRanges) }

func (q *queue) noteTaken(batch []rows) []rows {
	if len(batch) == 0 {
		return nil
	}
	q.lastRanges = len(batch)
	q.queued.Add(-int64(isolate.CountRows(batch)))
	return batch
}

// answer gives each work its share of a batch's scores.
func (q *queue) answer(batch []rows, scores *arrowcodec.Scores) {
	bytesPerRow := scores.Size() / isolate.CountRows(batch)
	at := 0
	for _, r := range batch {
		answer := arrowcodec.Answer{From: r.From, To: r.To, At: at, Scores: scores}
		at += r.Rows()
		wasLast := r.Source.answer(answer, bytesPerRow, q.maxScoreBytes)
		if wasLast {
			q.finishOrRescore(r.Source)
		}
	}
}

func (q *queue) fail(r rows, reason string) {
	wasLast := r.Source.fail(r, reason)
	if wasLast {
		q.finishOrRescore(r.Source)
	}
}

// finishOrRescore takes a task none of whose rows is open.
func (q *queue) finishOrRescore(t *task) {
	if t.scoreBytes > q.maxScoreBytes {
		t.reject(fmt.Errorf(
			"the scores of its %d rows take %d MiB, over a quarter of %s; "+
				"send fewer rows in each message, or raise that",
			t.message.Rows(), t.scoreBytes>>20, setting.Memory))
		return
	}
	t.chooseVersion()
	if again := t.reopenOtherVersions(); len(again) > 0 {
		q.add(t, again)
		return
	}
	t.finish()
}

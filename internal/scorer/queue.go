package scorer

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/scorer/isolate"
	"github.com/volley-inference/volley/internal/setting"
)

// queue holds the rows of all works, from their binding to their answer.
type queue struct {
	codec   *arrowcodec.Codec
	batcher *batcher.Batcher[*task]
	// maxScoreBytes bounds the answers of one work.
	maxScoreBytes int
}

func newQueue(codec *arrowcodec.Codec, config Config) *queue {
	bounds := batcher.Config{MaxRows: config.MaxBatchSize, MaxBytes: config.MaxBatchBytes, MaxDelay: config.MaxDelay}
	return &queue{codec: codec, batcher: batcher.New[*task](bounds), maxScoreBytes: config.Memory / 4}
}

// submit binds a work's columns, and queues the rows that the model can take.
func (q *queue) submit(w *engine.Work, done func(*engine.Work)) {
	message, err := q.codec.Bind(&w.Table)
	if err != nil {
		w.Reject(fmt.Errorf("the message is unreadable: %w", err))
		done(w)
		return
	}
	t := newTask(w, message, done)
	w.Borrow(t)
	w.Grow(message.Size())
	w.Settle(message.Failed())
	if t.openRows == 0 {
		t.finish()
		return
	}
	// The spans are listed first, as the task may be gone once its last rows are queued.
	var few [4]arrowcodec.Span
	q.add(t, slices.AppendSeq(few[:0], message.Unfailed()))
}

func (q *queue) add(t *task, spans []arrowcodec.Span) {
	for _, span := range spans {
		r := rows{Source: t, From: span.From, To: span.To, RowBytes: span.RowBytes, Group: span.Shape}
		if err := q.batcher.Add(r); err != nil {
			q.fail(r, fmt.Sprintf("%v; raise %s", err, setting.MaxBatchBytes))
		}
	}
}

// putBack queues rows that were in a batch before.
func (q *queue) putBack(batch []rows) {
	for _, r := range batch {
		// The batcher has accepted them once.
		_ = q.batcher.Add(r)
	}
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

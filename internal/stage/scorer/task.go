package scorer

import (
	"slices"
	"sync"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/engine"
)

// task is what the scorer knows of one work: which rows are answered, which have
// failed, and which are still open.
type task struct {
	work    *engine.Work
	message *arrowcodec.Message
	done    func(*engine.Work)

	// mu guards the task, the work and the message while any row is open.
	mu       sync.Mutex
	openRows int
	answers  []arrowcodec.Answer
	// scoreBytes is the size of the answers. Past the limit they are dropped.
	scoreBytes int
	// version is what the answers must agree on. It is empty until all rows have
	// been scored once.
	version string
	// versionStillAnswers says that this version has answered since it was chosen.
	versionStillAnswers bool
}

var tasks = sync.Pool{New: func() any { return new(task) }}

func newTask(w *engine.Work, message *arrowcodec.Message, done func(*engine.Work)) *task {
	t := tasks.Get().(*task)
	t.work = w
	t.message = message
	t.done = done
	t.openRows = message.Rows() - message.Failed()
	return t
}

func (t *task) rowsOf(span arrowcodec.Span) rows {
	r := rows{Source: t, From: span.From, To: span.To, RowBytes: span.RowBytes, Group: span.Shape}
	r.IsUrgent = t.work.IsRequest
	return r
}

// Release frees the message, whose memory the work's result uses.
func (t *task) Release() {
	t.message.Release()
	t.dropAnswers()
	*t = task{answers: t.answers}
	tasks.Put(t)
}

func (t *task) dropAnswers() {
	clear(t.answers)
	t.answers = t.answers[:0]
}

// answer reports whether these were the last open rows.
func (t *task) answer(answer arrowcodec.Answer, bytesPerRow, maxBytes int) (wasLast bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := answer.To - answer.From
	t.answers = append(t.answers, answer)
	t.scoreBytes += count * bytesPerRow
	if t.scoreBytes > maxBytes {
		t.dropAnswers()
	}
	if answer.Scores.Version == t.version {
		t.versionStillAnswers = true
	}
	t.settle(count)
	return t.openRows == 0
}

// fail reports whether these were the last open rows.
func (t *task) fail(r rows, reason string) (wasLast bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.message.Fail(r.From, r.To, reason)
	t.settle(r.Rows())
	return t.openRows == 0
}

func (t *task) settle(rows int) {
	t.openRows -= rows
	t.work.Settle(rows)
}

// chooseVersion picks the one that all rows of the work have to come from. It sticks
// to a version for as long as that one still answers.
func (t *task) chooseVersion() {
	if !t.versionStillAnswers && len(t.answers) > 0 {
		t.version = t.answers[len(t.answers)-1].Scores.Version
	}
	t.versionStillAnswers = false
}

// reopenOtherVersions returns the rows that have to be scored again.
func (t *task) reopenOtherVersions() (again []arrowcodec.Span) {
	isOther := func(answer arrowcodec.Answer) bool { return answer.Scores.Version != t.version }
	reopened := 0
	for _, answer := range t.answers {
		if isOther(answer) {
			again = slices.AppendSeq(again, t.message.Spans(answer.From, answer.To))
			reopened += answer.To - answer.From
		}
	}
	if reopened == 0 {
		return nil
	}
	t.answers = slices.DeleteFunc(t.answers, isOther)
	bytesPerRow := t.scoreBytes / (t.message.Rows() - t.message.Failed())
	t.scoreBytes -= reopened * bytesPerRow
	t.openRows += reopened
	t.work.Reopen(reopened)
	return again
}

// finish gives the work its result, and hands it on.
func (t *task) finish() {
	w := t.work
	w.Version = t.version
	if err := t.message.Result(&w.Result, t.answers); err != nil {
		t.reject(err)
		return
	}
	t.dropAnswers()
	w.FailedRows = t.message.Failed()
	t.done(w)
}

func (t *task) reject(reason error) {
	t.work.Reject(reason)
	t.done(t.work)
}

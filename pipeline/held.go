package pipeline

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/sinks"
)

// held is one message, from its delivery to its ack. It records each row as
// answered or failed.
type held struct {
	source  sinks.Source
	arrived time.Time
	subject string
	header  nats.Header
	// span lasts until the ack, and sending from the write until the sinks are done.
	span, sending trace.Span
	// payload and message are dropped when the result is written.
	payload                    []byte
	message                    *arrowcodec.Message
	payloadBytes, decodedBytes int

	mu      sync.Mutex
	open    int
	answers []arrowcodec.Answer
	only    [1]arrowcodec.Answer
	// scoreBytes is the size of the answers. Past the limit they are dropped.
	scoreBytes int
	// version is what the answers must agree on; confirmed says that it still answers.
	version   string
	confirmed bool

	sinksLeft atomic.Int32
}

// decode turns arrivals into rows for the batcher.
func (p *pipeline) decode(arrivals <-chan *held) {
	var spans []arrowcodec.Span
	for {
		var h *held
		select {
		case h = <-arrivals:
		case <-p.work.Done():
			return
		}
		var err error
		if h.message, err = p.codec.Decode(h.payload); err != nil {
			p.window.decode(0, 0)
			p.reject(h, fmt.Errorf("the message is unreadable: %w", err))
			continue
		}
		m := h.message
		h.open, h.decodedBytes, h.answers = m.Rows()-m.Failed(), m.Size(), h.only[:0]
		hasRoom := p.window.decode(h.open, h.decodedBytes)
		// Once its last rows are queued, the message may be gone.
		if spans = slices.AppendSeq(spans[:0], m.Unfailed()); h.open == 0 {
			p.conclude(h)
		}
		for _, span := range spans {
			p.queue(h, span)
		}
		for ; !hasRoom && p.work.Err() == nil; hasRoom = p.window.canDecode() {
			select {
			case <-p.window.shrunk:
			case <-p.work.Done():
			}
		}
	}
}

func (p *pipeline) queue(h *held, span arrowcodec.Span) {
	r := rows{Source: h, From: span.From, To: span.To, RowBytes: span.RowBytes, Group: span.Shape}
	if err := p.batcher.Add(r); err != nil {
		p.fail(r, err.Error()+"; raise --max-batch-bytes")
	}
}

// answer records the scores of a batch.
func (p *pipeline) answer(batch []rows, scores *arrowcodec.Scores) {
	p.window.settle(countRows(batch))
	at, rowBytes := 0, scores.Size()/countRows(batch)
	for _, r := range batch {
		h := r.Source
		h.mu.Lock()
		h.answers = append(h.answers, arrowcodec.Answer{From: r.From, To: r.To, At: at, Scores: scores})
		if h.scoreBytes += r.Rows() * rowBytes; h.scoreBytes > p.maxScoreBytes() {
			h.answers, h.only[0].Scores = nil, nil
		}
		h.confirmed = h.confirmed || scores.Version == h.version
		h.open -= r.Rows()
		complete := h.open == 0
		h.mu.Unlock()
		if at += r.Rows(); complete {
			p.complete(h)
		}
	}
}

func (p *pipeline) maxScoreBytes() int { return p.Memory / 4 }

func (p *pipeline) fail(r rows, reason string) {
	p.window.settle(r.Rows())
	h := r.Source
	h.mu.Lock()
	h.message.Fail(r.From, r.To, reason)
	h.open -= r.Rows()
	complete := h.open == 0
	h.mu.Unlock()
	if complete {
		p.complete(h)
	}
}

// complete sees to it that all rows of a message come from one version. It
// sticks to a version for as long as that one still answers.
func (p *pipeline) complete(h *held) {
	if h.scoreBytes > p.maxScoreBytes() {
		p.rejectRows(h, fmt.Errorf("the scores of its %d rows take %d MiB, over a quarter of --memory; send fewer rows in each message, or raise that", h.message.Rows(), h.scoreBytes>>20))
		return
	}
	if !h.confirmed && len(h.answers) > 0 {
		h.version = h.answers[len(h.answers)-1].Scores.Version
	}
	var again []arrowcodec.Span
	h.answers = slices.DeleteFunc(h.answers, func(a arrowcodec.Answer) bool {
		if a.Scores.Version != h.version {
			again, h.open = slices.AppendSeq(again, h.message.Spans(a.From, a.To)), h.open+a.To-a.From
		}
		return a.Scores.Version != h.version
	})
	if h.confirmed = false; h.open == 0 {
		p.conclude(h)
		return
	}
	p.window.settle(-h.open)
	h.scoreBytes -= h.scoreBytes / max(1, h.message.Rows()-h.message.Failed()) * h.open
	for _, span := range again {
		p.queue(h, span)
	}
}

func countRows(batch []rows) int {
	count := 0
	for _, r := range batch {
		count += r.Rows()
	}
	return count
}

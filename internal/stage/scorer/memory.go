package scorer

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
	"github.com/volley-inference/volley/model"
)

const (
	// copiesInCall is how often a call's input or reply is in memory at once: as
	// tensors, on the wire, and in the client's buffers or the result.
	copiesInCall = 3
	// copiesInJSONCall allows for four bytes of a float becoming twenty of text.
	copiesInJSONCall = 12
	// callCost is for a call's connection and stack.
	callCost = 32 << 10
	// firstRows bounds the batches until a reply has shown how large a row's answer is.
	firstRows = 16
)

// callMemory bounds what the calls in flight take, whatever their number.
type callMemory struct {
	room     *semaphore.Weighted
	maxBytes int
	copies   int
	batcher  *batcher.Batcher[*task]
	// growth bounds the rows of a batch too.
	growth *growth
	// replyBytes is what a row's answer has taken lately. It is zero until that is known.
	replyBytes atomic.Int64
}

func newCallMemory(maxBytes int, spec model.Spec, b *batcher.Batcher[*task], g *growth) *callMemory {
	m := &callMemory{
		room:     semaphore.NewWeighted(int64(maxBytes)),
		maxBytes: maxBytes,
		copies:   copiesInCall,
		batcher:  b,
		growth:   g,
	}
	if spec.Runs == model.OnJSONServer || spec.Runs == model.OnPaidServer {
		m.copies = copiesInJSONCall
	}
	m.setReplyBytes(declaredBytes(spec.Outputs))
	return m
}

// maxTensorBytes is the most that one call's input, or its reply, should have.
func (m *callMemory) maxTensorBytes() int { return m.maxBytes / m.copies }

// declaredBytes is zero unless every output has a fixed size.
func declaredBytes(outputs []model.TensorSpec) (bytes int) {
	for _, output := range outputs {
		size := float64(output.Type.Size())
		for _, length := range output.Shape {
			size *= float64(max(0, length))
		}
		if size == 0 {
			return 0
		}
		bytes += int(min(size, math.MaxInt32))
	}
	return bytes
}

// reserve lets a call that is too large for the bound go alone, and so too the first
// whose reply is of unknown size.
func (m *callMemory) reserve(ctx context.Context, batch []rows) (release func(), err error) {
	replyBytes := int(m.replyBytes.Load())
	bytes := callCost
	for _, r := range batch {
		bytes += m.copies * r.Rows() * (r.RowBytes + replyBytes)
	}
	if replyBytes == 0 {
		bytes = max(bytes, m.maxBytes/2)
	}
	reserved := int64(min(bytes, m.maxBytes))
	if err := m.room.Acquire(ctx, reserved); err != nil {
		return nil, err
	}
	return func() { m.room.Release(reserved) }, nil
}

// noteReply follows a rise at once, and a fall slowly.
func (m *callMemory) noteReply(batch []rows, scores *arrowcodec.Scores, took time.Duration) {
	hasGrown := m.growth.noteCall(isolate.CountRows(batch), took)
	before := int(m.replyBytes.Load())
	now := max(1, scores.Size()/isolate.CountRows(batch))
	if now != before || hasGrown {
		m.setReplyBytes(max(now, before-before/8))
	}
}

func (m *callMemory) setReplyBytes(bytes int) {
	m.replyBytes.Store(int64(bytes))
	if bytes == 0 {
		m.batcher.SetMaxRows(firstRows)
		return
	}
	m.batcher.SetMaxRows(min(m.maxTensorBytes()/bytes, m.growth.maxRows()))
}

// resultBytes is what the answers and the result of so many rows will probably take.
func (m *callMemory) resultBytes(rows int) int { return 2 * rows * int(m.replyBytes.Load()) }

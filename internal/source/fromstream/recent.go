package fromstream

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
)

const (
	// A message is recent for so long after a newer one has come.
	recentFor  = 30 * time.Second
	maxRecent  = 16
	renewEvery = 100 * time.Millisecond
)

// Recent keeps a late message of each schema that the input has had, on which a new
// version of the model can be tried.
type Recent struct {
	// MaxBytes bounds all messages but the newest.
	MaxBytes int

	mu sync.Mutex
	// messages has the newest last.
	messages []recentMessage
}

// WantsRecent is a model whose pipeline is to keep a Recent for it.
type WantsRecent interface{ Recent() *Recent }

type recentMessage struct {
	schema  *table.Schema
	payload []byte
	time    time.Time
}

// note does nothing on a nil Recent.
func (r *Recent) note(w *engine.Work) {
	if r != nil && w.Table.Rows() > 0 {
		r.add(recentMessage{w.Table.Schema, w.Payload, w.Received})
	}
}

func (r *Recent) add(newest recentMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.messages {
		if m.schema == newest.schema && newest.time.Sub(m.time) < renewEvery {
			return
		}
	}
	r.messages = slices.DeleteFunc(r.messages, func(m recentMessage) bool {
		return m.schema == newest.schema || newest.time.Sub(m.time) > recentFor
	})
	bytes := 0
	for _, m := range r.messages {
		bytes += len(m.payload)
	}
	for len(r.messages) >= maxRecent || bytes > r.MaxBytes {
		bytes -= len(r.messages[0].payload)
		r.messages = slices.Delete(r.messages, 0, 1)
	}
	r.messages = append(r.messages, newest)
}

// AddLast takes the last message that the input's stream has, if there is one.
func (r *Recent) AddLast(ctx context.Context, js jetstream.JetStream, input string) {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	stream, err := streams.Find(ctx, js, input)
	if err != nil {
		return
	}
	if msg, err := stream.GetLastMsgForSubject(ctx, input); err == nil {
		r.add(recentMessage{payload: msg.Data, time: msg.Time})
	}
}

// Payloads are not to be changed.
func (r *Recent) Payloads() (payloads [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.messages {
		payloads = append(payloads, m.payload)
	}
	return payloads
}

package pipeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// conclude stores what became of a message whose rows are all settled.
func (p *pipeline) conclude(h *held) {
	m := h.message
	data, err := m.Result(h.answers)
	if err != nil {
		p.rejectRows(h, err)
		return
	}
	if m.Failed() == 0 {
		p.write(h, data)
		return
	}
	failed, err := m.DeadLetter()
	if err != nil {
		p.rejectRows(h, err)
		return
	}
	// The result waits for as long as the dead letters are full.
	h.answers, h.only[0].Scores, h.payloadBytes = nil, nil, h.payloadBytes+len(data)
	p.window.grow(len(data))
	p.tasks.start(func() {
		if p.storeLetter(h, letter{wire.FailedRows, "d:" + failed.Rows, failed.Reason, failed.Data}) {
			p.write(h, data)
		}
	})
}

func (p *pipeline) rejectRows(h *held, reason error) {
	p.metrics.failed.Add(int64(h.message.Rows()))
	p.reject(h, reason)
}

// reject makes a dead letter of a whole message, which then has no result.
func (p *pipeline) reject(h *held, reason error) {
	p.tasks.start(func() {
		if p.storeLetter(h, letter{wire.FailedMessage, "m", reason.Error(), h.payload}) {
			p.free(h)
			p.ack(h)
		}
	})
}

func (p *pipeline) write(h *held, data []byte) {
	m := h.message
	p.metrics.scored.Add(int64(m.Rows() - m.Failed()))
	p.metrics.failed.Add(int64(m.Failed()))
	h.sending = p.tracer.send(h)
	header := p.headers(h, "r")
	inject(h.sending, header)
	result := sinks.Result{Data: data, Kept: m.Kept(), ID: header[jetstream.MsgIDHeader][0], Source: h.source, Header: header}

	written := time.Now()
	h.sinksLeft.Store(int32(len(p.Sinks)) + 1)
	done := func(err error) { p.stored(h, written, err) }
	for _, sink := range p.Sinks {
		sink.Write(p.work, result, done)
	}
	p.free(h)
	done(nil)
}

func (p *pipeline) free(h *held) {
	if h.message != nil {
		h.message.Release()
	}
	h.message, h.payload, h.answers, h.only[0].Scores = nil, nil, nil, nil
	p.window.write(h.payloadBytes, h.decodedBytes)
}

// stored takes one sink's answer.
func (p *pipeline) stored(h *held, written time.Time, err error) {
	if err == nil {
		if h.sinksLeft.Add(-1) == 0 {
			p.metrics.timeSinks(written)
			h.sending.End()
			p.ack(h)
		}
		return
	}
	refused, ok := errors.AsType[sinks.Refused](err)
	if !ok {
		p.abort(fmt.Errorf("storing the result of %s:%d: %w", h.source.Stream, h.source.Sequence, err))
		return
	}
	p.tasks.start(func() {
		if len(refused) == 0 || p.storeLetter(h, p.refusedLetter(h, refused)) {
			p.stored(h, written, nil)
		}
	})
}

// ack is the one place where a message is settled.
func (p *pipeline) ack(h *held) {
	h.span.End()
	p.ledger.ack(h)
	p.window.release()
}

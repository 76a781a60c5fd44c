// Package arrowcodec turns Arrow IPC messages into a model's tensors, and the
// model's replies into result messages.
//
// A message is checked, bound and encoded once, when it arrives. Batches are
// then plain copies of encoded rows, so a row's encoding cannot depend on which
// other rows share its batch.
package arrowcodec

import (
	"cmp"
	"log/slog"
	"sync"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

const (
	maxPlans = 128
	maxNotes = 1024
)

// Codec serves one model. Its methods are safe for concurrent use.
type Codec struct {
	config  Config
	inputs  []*input
	outputs []output
	log     *slog.Logger

	mu     sync.Mutex
	parser arrowipc.Parser
	plans  map[*arrowipc.Schema]*plan
	noted  map[string]bool
}

// New checks the config against the model. Bindings that are not exact are
// logged, once each.
func New(spec model.Spec, config Config, log *slog.Logger) (*Codec, error) {
	inputs, err := resolveInputs(spec.Inputs, config)
	if err != nil {
		return nil, err
	}
	outputs, err := resolveOutputs(spec.Outputs, config.Rename)
	if err != nil {
		return nil, err
	}
	config.MaxMessageBytes = cmp.Or(config.MaxMessageBytes, wire.MaxDecodedBytes)
	return &Codec{
		config: config, inputs: inputs, outputs: outputs, log: log,
		parser: arrowipc.Parser{Limits: arrowipc.Limits{Rows: wire.MaxRows, Bytes: config.MaxMessageBytes}},
		plans:  map[*arrowipc.Schema]*plan{},
		noted:  map[string]bool{},
	}, nil
}

// Decode reads a message and encodes its rows. The error is for a payload that
// is unreadable; rows that the model cannot take are marked as failed instead.
// The Message points into payload until it is released.
func (c *Codec) Decode(payload []byte) (*Message, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stream, err := c.parser.Parse(payload)
	if err != nil {
		return nil, err
	}
	return newMessage(c, c.planFor(stream.Schema), payload, stream)
}

func (c *Codec) planFor(schema *arrowipc.Schema) *plan {
	if p := c.plans[schema]; p != nil {
		return p
	}
	if len(c.plans) >= maxPlans {
		clear(c.plans)
	}
	p := c.bind(schema.Fields)
	c.plans[schema] = p
	for _, note := range p.notes {
		if !c.noted[note] && len(c.noted) < maxNotes {
			c.noted[note] = true
			c.log.Info(note)
		}
	}
	return p
}

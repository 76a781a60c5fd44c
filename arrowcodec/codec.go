// Package arrowcodec turns Arrow tables into a model's tensors, and the model's
// replies into result tables. Outside Volley, both tables are Arrow IPC streams.
//
// A message is checked, bound and encoded once, when it arrives. Batches are
// then plain copies of encoded rows, so a row's encoding cannot depend on which
// other rows share its batch.
package arrowcodec

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

const (
	maxPlans = 256
	// columnCost is about what a plan keeps for each column, the schema included.
	columnCost = 1024
	maxNotes   = 1024
)

// Codec serves one model. Its methods are safe for concurrent use.
type Codec struct {
	config    Config
	frame     *model.DataFrame
	decoupled bool
	// learnsColumns says that the first message decides which columns feed the model.
	learnsColumns bool
	log           *slog.Logger
	parser        ipc.Parser
	// outputs is nil until a model that declares none has answered.
	outputs  atomic.Pointer[[]output]
	noteNone sync.Once
	noteText sync.Once
	absences absences

	mu sync.Mutex
	// inputs is nil until a message has fixed those of a model that declares none.
	inputs []*input
	plans  map[*table.Schema]*plan
	// planBytes is their memory.
	planBytes int
	noted     map[string]bool
	// textColumn has fed an AnyText input, and so is the only one that may.
	textColumn string
	// unknown counts the unknown categories in all results, by column.
	unknown map[string]int64
}

// New checks the config against the model. Bindings that are not exact are
// logged, once each. A nil log is slog.Default().
func New(spec model.Spec, config Config, log *slog.Logger) (c *Codec, err error) {
	config.MaxMessageBytes = cmp.Or(config.MaxMessageBytes, wire.MaxDecodedBytes)
	c = &Codec{
		config:    config,
		frame:     spec.DataFrame,
		decoupled: spec.Decoupled,
		log:       cmp.Or(log, slog.Default()),
		parser:    ipc.Parser{Limits: ipc.Limits{Rows: wire.MaxRows, Bytes: config.MaxMessageBytes}},
		plans:     map[*table.Schema]*plan{},
		noted:     map[string]bool{},
		unknown:   map[string]int64{},
	}
	if len(spec.Inputs) == 0 {
		c.learnsColumns = len(config.Features) == 0
		err = checkUndeclared(config)
	} else {
		c.inputs, err = resolveInputs(spec.Inputs, spec.DataFrame, config)
	}
	if err == nil {
		for _, warning := range unlikePadding(c.inputs) {
			c.log.Warn(warning)
		}
	}
	if err != nil || len(spec.Outputs) == 0 {
		return c, err
	}
	outputs, err := c.resolveOutputs(spec.Outputs, false)
	c.outputs.Store(&outputs)
	return c, err
}

func (c *Codec) currentOutputs() []output {
	if outputs := c.outputs.Load(); outputs != nil {
		return *outputs
	}
	return nil
}

// Decode reads a message and encodes its rows. The error is for a payload that
// is unreadable; rows that the model cannot take are marked as failed instead.
// The Message points into payload until it is released.
func (c *Codec) Decode(payload []byte) (*Message, error) {
	var t table.Table
	extraBytes, err := c.parser.ParseInto(&t, payload)
	if err != nil {
		return nil, err
	}
	m, err := c.bindTable(&t)
	if err != nil {
		return nil, err
	}
	m.payload = payload
	m.size += extraBytes
	return m, nil
}

// bindTable is Decode for Volley's own sources, which have a table already. The Message
// points into the table's buffers until it is released, but not into the table
// itself. It has no DeadLetter.
func (c *Codec) bindTable(t *table.Table) (*Message, error) {
	return newMessage(c, c.planFor(t), t)
}

// maxTensorBytes is twice the limit on a message, which leaves room for narrow
// columns that feed wide types.
func (c *Codec) maxTensorBytes() int { return 2 * c.config.MaxMessageBytes }

func (c *Codec) planFor(t *table.Table) *plan {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inputs == nil {
		p := c.bindUndeclared(t)
		if len(p.problems) > 0 || t.Rows() == 0 {
			return p
		}
		c.inputs = p.inputs
		c.log.Info("the model declares no inputs, so this message fixes them", "inputs", describeInputs(c.inputs))
	}
	schema := t.Schema
	if p := c.plans[schema]; p != nil {
		return p
	}
	bytes := columnCost * len(schema.Fields)
	if len(c.plans) >= maxPlans || c.planBytes+bytes > c.config.MaxMessageBytes/2 {
		clear(c.plans)
		c.planBytes = 0
	}
	c.planBytes += bytes
	p := c.bind(t, c.inputs)
	if !p.isProvisional {
		c.plans[schema] = p
	}
	if c.learnsColumns {
		c.warnOfLateColumns(p, schema.Fields)
	}
	for _, note := range p.notes {
		if c.isNews(note) {
			c.log.Info(note)
		}
	}
	return p
}

// isNews holds once for each topic. The caller has the lock.
func (c *Codec) isNews(topic string) bool {
	if c.noted[topic] || len(c.noted) >= maxNotes {
		return false
	}
	c.noted[topic] = true
	return true
}

// Nulls counts the nulls seen so far, by the name of the column that was asked for.
func (c *Codec) Nulls() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[string]int64{}
	for _, in := range c.inputs {
		for _, s := range in.slots {
			counts[s.column] += s.nulls.Load()
		}
		if whole := in.whole; whole != nil && whole.nulls != in.slots[0].nulls && whole.nulls.Load() > 0 {
			counts[whole.column] += whole.nulls.Load()
		}
	}
	return counts
}

func (c *Codec) addUnknown(counts map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for column, count := range counts {
		c.unknown[column] += count
	}
}

// countUnknown has an entry for each feature that is categorical.
func (c *Codec) countUnknown() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[string]int64{}
	for _, in := range c.inputs {
		for _, s := range in.slots {
			if s.rule.categorical {
				counts[s.column] = c.unknown[s.column]
			}
		}
	}
	return counts
}

// Package arrowcodec turns tables into a model's inputs, and the model's replies into result
// tables. A Go program needs only its [Config]; the rest is for the pipeline.
//
// A message is checked, bound and encoded once, when it arrives. Batches are
// then plain copies of encoded rows, so a row's encoding cannot depend on which
// other rows share its batch.
package arrowcodec

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
)

const (
	maxBound = 256
	// columnCost is about what is remembered of each column, the schema included.
	columnCost = 1024
	maxNotes   = 1024
	// maxProblems is how many faults of a schema are spelled out, and maxProblemsInRow how many in a row's error.
	maxProblems, maxProblemsInRow = 20, 3
)

// Codec runs a Plan. Its methods are safe for concurrent use. Nothing that it remembers of one
// message changes what becomes of another's inputs.
type Codec struct {
	*Plan
	picker *pick.Picker
	log    *slog.Logger
	// outputs is nil until a model that declares none has answered.
	outputs  atomic.Pointer[[]output]
	noteNone sync.Once
	noteText sync.Once
	// counts has one for each feature, and last for a list that stands in for them.
	counts []struct{ nulls, unknown atomic.Int64 }

	mu       sync.Mutex
	tables   map[*table.Schema]*boundTable
	bindings map[bindingKey]*binding
	// boundBytes is their memory.
	boundBytes int
	noted      map[string]bool
}

// boundTable is what follows from the schema of a message.
type boundTable struct {
	layout *pick.Layout
	// failure, if set, is why every row fails.
	failure string
	// typings go with the picked features.
	typings []typing
	result  atomic.Pointer[resultShape]
}

// binding is what follows from the types of some rows.
type binding struct {
	encoder
	fields []*table.Field
	// failure, if set, is why those rows fail.
	failure string
}

type bindingKey struct {
	table *boundTable
	types string
}

// New logs, once each, the names that are not matched exactly.
func New(plan *Plan, log *slog.Logger) *Codec {
	c := &Codec{Plan: plan, picker: plan.NewPicker(), log: log, noted: map[string]bool{}}
	c.counts = make([]struct{ nulls, unknown atomic.Int64 }, len(plan.features)+1)
	if plan.outputs != nil {
		c.outputs.Store(&plan.outputs)
	}
	return c
}

func (c *Codec) currentOutputs() []output {
	if outputs := c.outputs.Load(); outputs != nil {
		return *outputs
	}
	return nil
}

// maxTensorBytes is twice the limit on a message, which leaves room for narrow
// columns that feed wide types.
func (c *Codec) maxTensorBytes() int { return 2 * c.config.MaxMessageBytes }

// makeRoom needs the lock.
func (c *Codec) makeRoom(columns int) {
	c.boundBytes += columns * columnCost
	if c.tables == nil || len(c.tables) >= maxBound || c.boundBytes > c.config.MaxMessageBytes/4 {
		c.tables = map[*table.Schema]*boundTable{}
		c.bindings = map[bindingKey]*binding{}
		c.boundBytes = columns * columnCost
	}
}

func (c *Codec) boundTable(s *table.Schema) *boundTable {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.tables[s]; b != nil {
		return b
	}
	b := &boundTable{layout: c.picker.LayoutOf(s)}
	b.failure = summarize(b.layout.Problems, maxProblemsInRow, "; ")
	b.typings = c.typingsOf(b.layout.Features)
	c.makeRoom(len(s.Fields))
	c.tables[s] = b
	for _, note := range b.layout.Notes {
		if !c.noted[note] && len(c.noted) < maxNotes {
			c.noted[note] = true
			c.log.Info(note)
		}
	}
	return b
}

// binding asks for the fields only if their types are new.
func (c *Codec) binding(t *boundTable, types []byte, fields func() []*table.Field) *binding {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.bindings[bindingKey{t, string(types)}]; b != nil {
		return b
	}
	b := &binding{fields: fields()}
	encoder, problems := c.form.bind(b.fields)
	b.encoder = encoder
	b.failure = summarize(problems, maxProblemsInRow, "; ")
	c.makeRoom(len(b.fields))
	c.bindings[bindingKey{t, string(types)}] = b
	return b
}

// summarize is empty if there is no problem.
func summarize(problems []error, limit int, separator string) string {
	var texts []string
	for _, problem := range problems[:min(len(problems), limit)] {
		texts = append(texts, problem.Error())
	}
	if rest := len(problems) - limit; rest > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(texts, separator)
}

// Nulls counts those of each feature so far.
func (c *Codec) Nulls() map[string]int64 {
	counts := map[string]int64{}
	for w, f := range c.features {
		counts[f.Name] += c.counts[w].nulls.Load()
	}
	if inList := c.counts[len(c.features)].nulls.Load(); inList > 0 && c.picks.List != nil {
		counts[c.picks.List.Name] += inList
	}
	return counts
}

// Unknown counts the unknown categories so far, of each feature that is categorical.
func (c *Codec) Unknown() map[string]int64 {
	counts := map[string]int64{}
	for w, f := range c.features {
		if f.isCategorical {
			counts[f.Name] += c.counts[w].unknown.Load()
		}
	}
	return counts
}

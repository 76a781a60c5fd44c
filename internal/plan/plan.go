// Package plan turns the settings, a model's Spec and a job's survey into what every command runs. It
// does no I/O, and a Plan never changes.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/model"
)

const (
	// DefaultMemory is what a zero Memory stands for.
	DefaultMemory = 512 << 20
	// MinMemory is the least that a pipeline can work in.
	MinMemory      = 32 << 20
	maxConcurrency = 1024
)

// Settings are all that decide what becomes of a row. pipeline.Config documents them, with their defaults.
type Settings struct {
	Name    string
	Columns arrowcodec.Config
	Lookups []string
	Expressions

	// A wait of zero has no end.
	ShadowWait, CanaryWait time.Duration
	CanaryShare            float64

	MaxBatchSize, MaxBatchBytes        int
	MaxDelay, Timeout, GiveUpAfter     time.Duration
	Concurrency                        int
	RequestsPerMinute, TokensPerMinute int
	Memory                             int
}

// Survey is what a job has learnt from its whole input. A stream has none.
type Survey struct {
	// Features are for a model that leaves them to the input: see [Settings.NeedsFeatures].
	Features []string
	// Types go by the name of an input. They hold where nothing else gives it one.
	Types map[string]schema.Type
}

// Plan is one model with all that comes before it.
type Plan struct {
	// Settings have their defaults.
	Settings
	Spec model.Spec
	// Stores are the Lookups, in their order.
	Stores []Store
	// Computed are the Expressions, parsed.
	Computed Computed
	// Codec says where each input comes from, and what the result holds.
	Codec  *arrowcodec.Plan
	Shares Shares
	// StartsSlowly says that the time of a row is unknown. Batches then grow only while calls stay short.
	StartsSlowly bool

	asked  Settings
	survey Survey
}

// Mistake is a setting that cannot work.
type Mistake struct{ Err error }

func (m Mistake) Error() string { return m.Err.Error() }
func (m Mistake) Unwrap() error { return m.Err }

// New returns a Plan or a Mistake.
func New(settings Settings, spec model.Spec, survey Survey) (_ *Plan, err error) {
	spec.Version = cmp.Or(spec.Version, "1")
	p := &Plan{Settings: settings, Spec: spec, asked: settings, survey: survey}
	if err := p.check(); err != nil {
		return nil, Mistake{err}
	}
	p.setDefaults()
	p.Stores, err = parseLookups(settings)
	if err == nil {
		p.Codec, err = p.planColumns()
	}
	if err == nil {
		p.Computed, err = p.planExpressions()
	}
	if err != nil {
		return nil, Mistake{err}
	}
	return p, nil
}

func (p *Plan) check() error {
	switch spec := p.Spec; {
	case min(p.MaxBatchSize, p.MaxBatchBytes, p.Concurrency, p.Memory, p.RequestsPerMinute, p.TokensPerMinute) < 0,
		min(p.MaxDelay, p.Timeout, p.GiveUpAfter, p.ShadowWait, p.CanaryWait, p.Late) < 0:
		return errors.New("a size, count or duration in the pipeline's config is negative")
	case spec.MaxBatchSize > 0 && p.MaxBatchSize > spec.MaxBatchSize:
		return fmt.Errorf("%s is %d, but the model takes at most %d rows in a call; lower it, or leave it out",
			setting.MaxBatchSize, p.MaxBatchSize, spec.MaxBatchSize)
	case spec.MaxConcurrency > 0 && p.Concurrency > spec.MaxConcurrency:
		return fmt.Errorf("%s is %d, but the model is only safe with %d; lower it, or leave it out",
			setting.Concurrency, p.Concurrency, spec.MaxConcurrency)
	case p.Concurrency > maxConcurrency:
		return fmt.Errorf("%s is %d, and the limit is %d", setting.Concurrency, p.Concurrency, maxConcurrency)
	case p.Memory > 0 && p.Memory < MinMemory:
		return fmt.Errorf("%s is %d bytes; give %d MiB or more", setting.Memory, p.Memory, MinMemory>>20)
	}
	return p.checkExpressions()
}

func (p *Plan) setDefaults() {
	spec := p.Spec
	p.Memory = cmp.Or(p.Memory, DefaultMemory)
	p.Shares = p.Divide()
	// A size that the user has chosen holds from the start.
	p.StartsSlowly = spec.Takes != model.Tensors && spec.Takes != model.Prompt && p.MaxBatchSize == 0
	p.MaxBatchSize = cmp.Or(p.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, 256)
	p.MaxBatchBytes = cmp.Or(p.MaxBatchBytes, min(cmp.Or(spec.MaxBatchBytes, 16<<20), p.Shares.Batch()))
	p.MaxDelay = cmp.Or(p.MaxDelay, time.Millisecond)
	p.Timeout = cmp.Or(p.Timeout, time.Minute)
	p.Late = cmp.Or(p.Late, DefaultLate)
	p.Columns.MaxMessageBytes = cmp.Or(p.Columns.MaxMessageBytes, p.Shares.Decoded)
}

// planColumns gives the survey's types only to the inputs that are still without one.
func (p *Plan) planColumns() (*arrowcodec.Plan, error) {
	columns := p.Columns
	if p.NeedsFeatures(p.Spec) {
		columns.Features = p.survey.Features
	}
	if p.Select != "" {
		columns.Keep = []string{}
	}
	untyped, err := arrowcodec.NewPlan(p.Spec, columns)
	if err != nil || len(p.survey.Types) == 0 {
		return untyped, err
	}
	columns.Inputs = map[string]arrowcodec.Input{}
	maps.Copy(columns.Inputs, p.Columns.Inputs)
	named := slices.Sorted(maps.Keys(columns.Inputs))
	for _, name := range slices.Concat(untyped.Untyped(), untyped.MayWiden()) {
		found, isFound := p.survey.Types[name]
		if at := schema.Place(name, named); at >= 0 {
			name = named[at]
		}
		if input := columns.Inputs[name]; isFound {
			input.Type = found.String()
			columns.Inputs[name] = input
		}
	}
	return arrowcodec.NewPlan(p.Spec, columns)
}

// TextInput is the name of a text model's only input.
const TextInput = "text"

// NeedsFeatures holds for a model that takes all columns that are not kept, or any one text.
func (s Settings) NeedsFeatures(spec model.Spec) bool {
	columns := s.Columns
	if len(columns.Features) > 0 || len(spec.Inputs) > 1 || spec.Takes == model.Nothing || s.IsDerived(TextInput) {
		return false
	}
	if len(spec.Inputs) == 0 {
		return columns.Keep != nil && spec.Takes != model.Array
	}
	input := spec.Inputs[0]
	isText := input.Name == TextInput && input.Type == model.Text && spec.Takes == model.Tensors
	return isText && len(input.Shape) == 0 && columns.Inputs[TextInput].Columns == nil
}

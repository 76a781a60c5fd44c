package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// stuckAfter is how long a second model may fail before the rows that it holds are dropped. They may
// be what it fails on.
const stuckAfter = 20 * time.Second

// Beside plans a shadow or a canary, which gets the rows after the lookups, and is waited for so long. It
// has those of the settings that suit it.
func (p *Plan) Beside(spec model.Spec, wait time.Duration) (*Plan, error) {
	within := func(wanted, limit int) int { return min(wanted, cmp.Or(limit, wanted)) }
	settings := Settings{
		Name:         p.Name,
		Columns:      columnsFor(spec, p.Columns),
		MaxDelay:     p.MaxDelay,
		MaxBatchSize: within(p.asked.MaxBatchSize, spec.MaxBatchSize),
		Concurrency:  within(p.Concurrency, spec.MaxConcurrency),
		Timeout:      p.Timeout,
		Memory:       max(p.Shares.secondMemory(), MinMemory),
		GiveUpAfter:  p.GiveUpAfter,
	}
	if p.Select != "" {
		settings.Columns.Keep = []string{}
	}
	if wait > 0 {
		settings.GiveUpAfter = stuckAfter
	}
	survey := p.survey
	if len(spec.Inputs) != len(p.Spec.Inputs) {
		survey.Features = nil
	}
	return New(settings, spec, survey)
}

// columnsFor leaves out the settings of features and outputs that only the main model has.
func columnsFor(spec model.Spec, main arrowcodec.Config) arrowcodec.Config {
	columns := main
	if len(spec.Outputs) > 0 {
		columns.Rename = maps.Clone(main.Rename)
		maps.DeleteFunc(columns.Rename, func(name, _ string) bool {
			return !slices.ContainsFunc(spec.Outputs, func(output model.TensorSpec) bool { return output.Name == name })
		})
	}
	if len(spec.Inputs) == 0 {
		return columns
	}
	columns.Keep = []string{}
	isKnown := map[string]bool{}
	for _, name := range main.Features {
		isKnown[table.FoldName(name)] = true
	}
	for _, input := range spec.Inputs {
		isKnown[table.FoldName(input.Name)] = true
		for _, column := range main.Inputs[input.Name].Columns {
			isKnown[table.FoldName(column)] = true
		}
		for _, feature := range input.Features {
			isKnown[table.FoldName(feature.Name)] = true
		}
	}
	columns.Inputs = maps.Clone(main.Inputs)
	isUnknown := func(name string, _ arrowcodec.Input) bool { return !isKnown[table.FoldName(name)] }
	maps.DeleteFunc(columns.Inputs, isUnknown)
	return columns
}

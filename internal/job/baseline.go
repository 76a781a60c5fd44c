package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/report/drift"
)

// maxFailedShare is for a baseline, whose other rows would soon be no fair sample.
const maxFailedShare = 0.05

// Profile runs the plan on a baseline, which is the Input's Sources.
func Profile(ctx context.Context, in Input) (*drift.Baseline, error) {
	builder := drift.NewBuilder(in.Settings.Divide().Calls)
	file := tofile.Config{Collect: builder.Add, Log: slog.New(slog.DiscardHandler)}
	done, err := Run(ctx, Config{Input: in.forBaseline(), File: file})
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	switch {
	case float64(done.Failed) > maxFailedShare*float64(done.Failed+done.Scored):
		first := done.Errors[0]
		return nil, fmt.Errorf("--baseline: %d of its %d rows fail, such as %s: %s",
			done.Failed, done.Rows, first.First, first.Error)
	case done.Rows == 0:
		return nil, errors.New("--baseline: it has no rows")
	case done.Scored == 0:
		return nil, errors.New("--baseline: --where skips all its rows; give one of rows that it lets pass")
	}
	return builder.Finish(done.ModelVersion), nil
}

// CheckBaseline finds one of which every row would fail, and scores none.
func CheckBaseline(ctx context.Context, in Input) error {
	if _, err := Look(ctx, in.forBaseline()); err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	return nil
}

// forBaseline asks only for what the main model needs, as training data often has no ids.
func (in Input) forBaseline() Input {
	in.Parts.Shadow = nil
	in.Parts.Canary = nil
	in.Parts.Logger = nil
	in.Settings.Routes = nil
	keepTellsFeatures := len(in.Spec.Inputs) == 0 && len(in.Settings.Columns.Features) == 0
	if !keepTellsFeatures {
		in.Settings.Select = ""
		in.Settings.Columns.Keep = []string{}
	}
	return in
}

// profile gives the baseline the features that the survey has found.
func (j *job) profile(ctx context.Context) (*drift.Baseline, error) {
	in := j.Input
	in.Sources = j.Baseline
	if found := j.survey.found.Features; found != nil {
		in.Settings.Columns.Features = found
	}
	return Profile(ctx, in)
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/source/fromstream"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

const (
	// trialRows is how many of a message are tried.
	trialRows    = 32
	trialTimeout = 20 * time.Second
	// trialPatience is how long a version may fail on every row.
	trialPatience = time.Second
)

// rollout is a folder of versions, of which one takes over only if recent messages bind
// to it and its results fit the sinks.
type rollout struct {
	backend.Versioned
	config pipeline.Config
	recent *fromstream.Recent
}

// newRollout holds the version that is to start to the same test, on the last message.
func newRollout(ctx context.Context, versioned backend.Versioned, config pipeline.Config) *rollout {
	r := &rollout{
		Versioned: versioned,
		config:    config,
		recent:    &fromstream.Recent{MaxBytes: config.Settings().Divide().Source / 2},
	}
	r.recent.AddLast(ctx, config.JetStream, cmp.Or(config.Input, wire.Subject(config.Name, "in")))
	r.FallBack(func(version model.Model) error { return r.vet(ctx, version, nil) })
	return r
}

// Recent implements fromstream.WantsRecent.
func (r *rollout) Recent() *fromstream.Recent { return r.recent }

func (r *rollout) watch(ctx context.Context) (swap func()) {
	return r.Watch(ctx, func(version model.Model) error { return r.vet(ctx, version, r.Versioned) })
}

// vet excuses a version for the messages on which the serving one fails too, if there is one.
func (r *rollout) vet(ctx context.Context, version, serving model.Model) error {
	samples := r.samples()
	own, err := r.try(ctx, version, samples)
	if err != nil {
		return err
	}
	var before []outcome
	isFault := func(o outcome) bool { return o.failure != nil || len(o.absent) > 0 }
	if serving != nil && slices.ContainsFunc(own, isFault) {
		before, err = r.try(ctx, serving, samples)
	}
	if err != nil {
		return err
	}
	for i, o := range own {
		if o.failure != nil && (len(before) != len(own) || before[i].failure == nil) {
			return fmt.Errorf("it fails on recent messages: %w", o.failure)
		}
		if o.failure != nil {
			continue
		}
		if err := tosinks.Sinks(r.config.Sinks).Try(ctx, o.result); err != nil {
			return fmt.Errorf("its results cannot be stored: %w", err)
		}
	}
	if len(before) == 0 {
		return nil
	}
	// Where absent keys are nulls, a new feature that nobody sends would fail no row.
	for _, feature := range absentFromAll(own) {
		if !slices.Contains(absentFromAll(before), feature) {
			return fmt.Errorf("its feature %q is absent from every recent message", feature)
		}
	}
	return nil
}

// samples are the first rows of each recent message.
func (r *rollout) samples() (samples []*table.Table) {
	parser := message.NewParser(r.config.Settings().Divide().Decoded)
	for _, payload := range r.recent.Payloads() {
		sample, err := parser.Parse(payload)
		if err == nil {
			sample, err = sample.Take([]table.Range{{To: min(trialRows, sample.Rows())}}, table.MaxBytes)
		}
		if err == nil {
			samples = append(samples, sample)
		}
	}
	return samples
}

// outcome is that of one sample. It is a failure if most of its rows are.
type outcome struct {
	result  *result.Table
	failure error
	absent  []string
}

func absentFromAll(outcomes []outcome) []string {
	return slices.DeleteFunc(slices.Clone(outcomes[0].absent), func(feature string) bool {
		return slices.ContainsFunc(outcomes, func(o outcome) bool { return !slices.Contains(o.absent, feature) })
	})
}

// try runs the plan of a version on the samples. Its error is for a version that does not suit the settings.
func (r *rollout) try(ctx context.Context, version model.Model, samples []*table.Table) ([]outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	settings := r.config.Settings()
	settings.GiveUpAfter = trialPatience
	planned, err := plan.New(settings, version.Spec(), plan.Survey{})
	if err != nil {
		return nil, err
	}
	stages, err := stage.New(ctx, planned, stage.Parts{Model: version, JetStream: r.config.JetStream})
	if err != nil {
		return nil, err
	}
	var prepared []*table.Table
	for _, sample := range samples {
		// What a lookup cannot serve says nothing of the version.
		if sample, err = stages.Prepare(ctx, sample); err == nil && sample.Rows() > 0 {
			prepared = append(prepared, sample)
		}
	}
	works, gaveUp := engine.Try(ctx, []engine.Stage{stages.Last()}, prepared)
	outcomes := make([]outcome, len(works))
	for i, w := range works {
		o := &outcomes[i]
		o.absent = planned.Codec.Explain(prepared[i]).Absent
		switch {
		case w == nil:
			o.failure = gaveUp
		case w.Err != nil:
			o.failure = w.Err
		case w.FailedRows > w.Rows()/2:
			failures := w.Result.Failures()
			o.failure = errors.New(failures.Reason())
		default:
			o.result = &w.Result
		}
	}
	return outcomes, nil
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
	"github.com/volley-inference/volley/sinks"
)

const (
	// trialRows is how many of a message are tried.
	trialRows    = 32
	trialTimeout = 20 * time.Second
)

// rollout is a folder of versions, of which one takes over only if recent messages bind
// to it and its results fit the sinks.
type rollout struct {
	backend.Versioned
	config pipeline.Config
	recent *jet.Recent
}

// newRollout holds the version that is to start to the same test, on the last message.
func newRollout(ctx context.Context, versioned backend.Versioned, config pipeline.Config) *rollout {
	r := &rollout{Versioned: versioned, config: config, recent: &jet.Recent{MaxBytes: config.Memory / 32}}
	r.recent.AddLast(ctx, config.JetStream, cmp.Or(config.Input, wire.Subject(config.Name, "in")))
	r.FallBack(func(version model.Model) error { return r.vet(ctx, version, nil) })
	return r
}

// Recent implements jet.WantsRecent.
func (r *rollout) Recent() *jet.Recent { return r.recent }

func (r *rollout) watch(ctx context.Context) (swap func()) {
	return r.Watch(ctx, func(version model.Model) error { return r.vet(ctx, version, r.Versioned) })
}

// vet excuses a version for the messages on which the serving one fails too, if there is one.
func (r *rollout) vet(ctx context.Context, version, serving model.Model) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	config := r.config
	config.JetStream = nil
	config.Model = version
	if _, err := pipeline.Check(ctx, config); err != nil {
		return err
	}
	samples := r.samples(ctx, config)
	if err := r.checkKeys(version, serving, samples); err != nil {
		return err
	}
	for _, sample := range samples {
		scored, err := r.score(ctx, version, sample)
		if err != nil && (serving == nil || r.canScore(ctx, serving, sample)) {
			return fmt.Errorf("it fails on recent messages: %w", err)
		}
		if err != nil {
			continue
		}
		if err := r.trySinks(ctx, scored); err != nil {
			return fmt.Errorf("its results cannot be stored: %w", err)
		}
	}
	return nil
}

// samples are the first rows of each recent message, with what the lookups add to them.
func (r *rollout) samples(ctx context.Context, config pipeline.Config) (samples []*table.Table) {
	config.JetStream = r.config.JetStream
	parser := message.NewParser(config.Memory/8, nil)
	for _, payload := range r.recent.Payloads() {
		sample, err := parser.Parse(payload)
		if err == nil {
			payload, err = message.CopyRows(payload, []table.Range{{To: min(trialRows, sample.Rows())}})
		}
		if err == nil {
			sample, err = parser.Parse(payload)
		}
		if err == nil && job.LookUp(ctx, config, sample) == nil {
			samples = append(samples, sample)
		}
	}
	return samples
}

// checkKeys refuses a version with a new feature that no recent JSON has. It would be scored as null.
func (r *rollout) checkKeys(version, serving model.Model, samples []*table.Table) error {
	if serving == nil {
		return nil
	}
	excused := r.absentFrom(serving, samples)
	for _, feature := range r.absentFrom(version, samples) {
		if !slices.Contains(excused, feature) {
			return fmt.Errorf("its feature %q is absent from every recent message", feature)
		}
	}
	return nil
}

func (r *rollout) absentFrom(m model.Model, samples []*table.Table) []string {
	codec, err := arrowcodec.New(m.Spec(), r.config.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil
	}
	return tablecodec.AbsentFrom(codec, samples)
}

func (r *rollout) canScore(ctx context.Context, m model.Model, sample *table.Table) bool {
	_, err := r.score(ctx, m, sample)
	return err == nil
}

// score calls each row by itself. It fails if most rows do.
func (r *rollout) score(ctx context.Context, m model.Model, sample *table.Table) (sinks.Result, error) {
	codec, err := arrowcodec.New(m.Spec(), r.config.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return sinks.Result{}, err
	}
	bound, err := tablecodec.Bind(codec, sample)
	if err != nil {
		return sinks.Result{}, err
	}
	defer bound.Release()

	var answers []arrowcodec.Answer
	for _, span := range slices.Collect(bound.Unfailed()) {
		for row := span.From; row < span.To; row++ {
			reply, err := m.Infer(ctx, tablecodec.Tensors(bound, row, row+1))
			var scores *arrowcodec.Scores
			if err == nil {
				scores, err = codec.Check(reply, 1)
			}
			if err != nil {
				bound.Fail(row, row+1, err.Error())
				continue
			}
			answers = append(answers, arrowcodec.Answer{From: row, To: row + 1, Scores: scores})
		}
	}
	var scored result.Table
	if err := tablecodec.FillResult(bound, &scored, answers); err != nil {
		return sinks.Result{}, err
	}
	if failures := scored.Failures(); failures.Count > bound.Rows()/2 {
		return sinks.Result{}, errors.New(failures.Reason())
	}
	source := sinks.Source{Time: time.Now()}
	return sinks.Result{Data: ipc.Encode(&scored.Table), Kept: scored.Kept, Source: source}, nil
}

func (r *rollout) trySinks(ctx context.Context, scored sinks.Result) error {
	for _, sink := range r.config.Sinks {
		if err := sink.(*namedSink).try(ctx, scored); err != nil {
			return err
		}
	}
	return nil
}

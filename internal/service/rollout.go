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
	"github.com/volley-inference/volley/internal/jet"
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
	for _, payload := range r.recent.Payloads() {
		sample, err := firstRows(payload, config.Memory/8)
		if err != nil {
			continue
		}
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

func firstRows(payload []byte, maxBytes int) ([]byte, error) {
	parser := ipc.Parser{Limits: ipc.Limits{Rows: wire.MaxRows, Bytes: maxBytes}}
	parsed, err := parser.Parse(payload)
	if err != nil {
		return nil, err
	}
	return ipc.CopyRows(payload, []table.Range{{To: min(trialRows, parsed.Rows())}})
}

func (r *rollout) canScore(ctx context.Context, m model.Model, sample []byte) bool {
	_, err := r.score(ctx, m, sample)
	return err == nil
}

// score calls each row by itself. It fails if most rows do.
func (r *rollout) score(ctx context.Context, m model.Model, sample []byte) (sinks.Result, error) {
	codec, err := arrowcodec.New(m.Spec(), r.config.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return sinks.Result{}, err
	}
	message, err := codec.Decode(sample)
	if err != nil {
		return sinks.Result{}, err
	}
	defer message.Release()

	var answers []arrowcodec.Answer
	for _, span := range slices.Collect(message.Unfailed()) {
		for row := span.From; row < span.To; row++ {
			reply, err := m.Infer(ctx, tablecodec.Tensors(message, row, row+1))
			var scores *arrowcodec.Scores
			if err == nil {
				scores, err = codec.Check(reply, 1)
			}
			if err != nil {
				message.Fail(row, row+1, err.Error())
				continue
			}
			answers = append(answers, arrowcodec.Answer{From: row, To: row + 1, Scores: scores})
		}
	}
	var scored result.Table
	if err := tablecodec.FillResult(message, &scored, answers); err != nil {
		return sinks.Result{}, err
	}
	if failures := scored.Failures(); failures.Count > message.Rows()/2 {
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

package roster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
)

// Pipeline is how all workers of one consumer are doing. Rates are zero in a first survey.
type Pipeline struct {
	Name  string `json:"name"`
	Input string `json:"input"`
	// Backlog counts the messages that are not yet acked.
	Backlog           int64   `json:"backlog"`
	MessagesPerSecond float64 `json:"messages_per_second"`
	RowsPerSecond     float64 `json:"rows_per_second"`
	// DrainSeconds is nil for a backlog that is not shrinking.
	DrainSeconds *float64 `json:"drain_seconds"`
	DeadLetters  uint64   `json:"dead_letters"`
	Workers      []Worker `json:"workers"`
	// Lost tells of input that the broker has removed unscored in the last hour.
	Lost string `json:"lost,omitempty"`

	acked int64
	time  time.Time
}

// Survey looks at all pipelines, and takes their rates from the survey before.
func Survey(ctx context.Context, js jetstream.JetStream, before []Pipeline) ([]Pipeline, error) {
	found, err := streams.List(ctx, js)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	workers, err := Ask(ctx, js.Conn())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(workers, func(a, b Worker) int { return strings.Compare(a.ID, b.ID) })
	var all []Pipeline
	for _, f := range found {
		c := f.Consumer
		p := Pipeline{
			Name:    f.Name,
			Input:   f.Input,
			Backlog: int64(c.NumPending) + int64(c.NumAckPending),
			Workers: slices.DeleteFunc(append([]Worker{}, workers...), func(w Worker) bool {
				return w.Pipeline != f.Name
			}),
			acked: int64(c.Delivered.Consumer) - int64(c.NumAckPending),
			time:  now,
		}
		mark, _ := streams.MarkIn(c)
		if mark.Loss.Alarm() != nil {
			p.Lost = mark.Loss.Error()
		}
		p.DeadLetters, err = count(ctx, js, f.DeadLetter)
		if err != nil {
			return nil, err
		}
		isSame := func(b Pipeline) bool { return b.Name == p.Name && b.Input == p.Input }
		if i := slices.IndexFunc(before, isSame); i >= 0 {
			p.compare(before[i])
		}
		all = append(all, p)
	}
	all = addUnstarted(all, workers)
	slices.SortFunc(all, func(a, b Pipeline) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// addUnstarted lists the pipelines that have workers, but no consumer yet.
func addUnstarted(all []Pipeline, workers []Worker) []Pipeline {
	started := len(all)
	for _, w := range workers {
		switch at := slices.IndexFunc(all, func(p Pipeline) bool { return p.Name == w.Pipeline }); {
		case at < 0:
			all = append(all, Pipeline{Name: w.Pipeline, Workers: []Worker{w}})
		case at >= started:
			all[at].Workers = append(all[at].Workers, w)
		}
	}
	return all
}

// Problem is nil if no worker has one, no input was lost, and no backlog lacks a worker.
func (p *Pipeline) Problem() error {
	if p.Lost != "" {
		return fmt.Errorf("pipeline %s: %s", p.Name, p.Lost)
	}
	if len(p.Workers) == 0 && p.Backlog > 0 {
		return fmt.Errorf("pipeline %s has a backlog of %d messages and no worker", p.Name, p.Backlog)
	}
	for _, w := range p.Workers {
		if w.Problem != "" {
			return fmt.Errorf("pipeline %s, worker %s: %s", p.Name, w.ID, w.Problem)
		}
	}
	return nil
}

func (p *Pipeline) compare(before Pipeline) {
	seconds := p.time.Sub(before.time).Seconds()
	p.MessagesPerSecond = float64(max(0, p.acked-before.acked)) / seconds
	if shrunk := before.Backlog - p.Backlog; shrunk > 0 || p.Backlog == 0 {
		p.DrainSeconds = new(float64(p.Backlog) / float64(max(1, shrunk)) * seconds)
	}
	for _, w := range p.Workers {
		for _, b := range before.Workers {
			if b.ID == w.ID && w.Time.After(b.Time) {
				rows := w.Scored + w.Failed + w.Skipped - b.Scored - b.Failed - b.Skipped
				p.RowsPerSecond += float64(max(0, rows)) / w.Time.Sub(b.Time).Seconds()
			}
		}
	}
}

func count(ctx context.Context, js jetstream.JetStream, subject string) (uint64, error) {
	stream, err := streams.Find(ctx, js, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return 0, err
	}
	return info.State.Subjects[subject], nil
}

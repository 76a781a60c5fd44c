package job

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/sinks"
)

// ToSinks gives a job's rows to its sinks. It gives up on one that stores nothing for as long as
// Patience, unless that is zero.
type ToSinks struct {
	Sinks    tosinks.Sinks
	Memory   int
	Patience time.Duration
}

// Stage implements tofile.Sinks. It watches the sinks until ctx ends.
func (t ToSinks) Stage(ctx context.Context, job tosinks.Job, sum *summary.Summary) (func() error, error) {
	ctx, stop := context.WithCancelCause(ctx)
	go t.watch(ctx, stop)
	t.Sinks.LimitMemory(t.Memory / len(t.Sinks))
	// A row that several sinks refuse, or one sink twice, has failed once.
	var isRefused big.Int
	job.Refuse = func(r sinks.Result, refused sinks.Refused) {
		slices.SortFunc(refused, func(a, b sinks.Refusal) int { return a.Row - b.Row })
		for _, refusal := range refused {
			row := int(r.Source.Sequence) + refusal.Row
			if isRefused.Bit(row) == 0 {
				isRefused.SetBit(&isRefused, row, 1)
				sum.AddFailure("a sink refuses the row: "+refusal.Reason, fmt.Sprint("row ", row))
			}
		}
	}
	var commits []func() error
	for _, sink := range t.Sinks {
		commit, err := sink.(tosinks.BuiltIn).Stage(ctx, job)
		if err != nil {
			return nil, err
		}
		commits = append(commits, commit)
	}
	return func() error {
		for _, commit := range commits {
			if err := commit(); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (t ToSinks) watch(ctx context.Context, stop context.CancelCauseFunc) {
	lastWell := time.Now()
	for t.Patience > 0 && outage.Sleep(ctx, time.Second) {
		problem := t.Sinks.Problem()
		if problem == nil {
			lastWell = time.Now()
		} else if time.Since(lastWell) >= t.Patience {
			stop(fmt.Errorf("a sink has stored nothing for %s (%s): %w", t.Patience, setting.GiveUpAfter, problem))
		}
	}
}

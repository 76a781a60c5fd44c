// Package lookup is a stage that adds columns from a store to each row, by its key. The
// packages below it are the stores.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
)

const (
	// While one fetcher waits for the store, the other joins what it has got.
	fetchers = 2
	// maxKeys bounds one fetch.
	maxKeys = 1024
	// idleCheck is how often a store that is not in use is asked whether it is there.
	idleCheck = 2 * time.Second
)

// Store is one connection. It is for one goroutine.
type Store interface {
	// Check reaches the store. If all its values have the same keys, blank is an object with
	// null for each. The error is marked ErrAway if trying again may help.
	Check(ctx context.Context) (blank []byte, err error)
	// Fetch fills an entry for each key, which is spelt as schema.AppendKeyPart does. It comes
	// only after a Check, and after an error so does the next.
	Fetch(ctx context.Context, keys []string, entries []Entry) error
	Close()
}

// ErrAway marks a store that does not answer.
var ErrAway = errors.New("no answer")

// Entry is what a store has for a key.
type Entry struct {
	// Value should be a JSON object. It is nil if the key is not there.
	Value []byte
	Time  time.Time
	// Fault, if set, is why the key's rows have to fail.
	Fault string
}

// Config describes a lookup.
type Config struct {
	plan.Store
	// Name is for people, and holds no secret.
	Name     string
	NewStore func() Store
	// AppendKeyValue spells a value of a key as the store has it. AppendFormerKeyValue, if set, is tried
	// for a key that is not there.
	AppendKeyValue, AppendFormerKeyValue func(dst []byte, a *table.Array, i int) []byte
	// MaxBytes bounds the entries of one work, and CacheBytes the cache.
	MaxBytes, CacheBytes int
	// GiveUpAfter, unless it is zero, ends the wait for a store that is away.
	GiveUpAfter time.Duration
	Logger      *slog.Logger
	Metrics     *metrics.Set
}

// Lookup is an engine.Stage.
type Lookup struct {
	config Config
	queue  chan request
	keys   *pick.Picker
	// added are the columns of the stored values, and of why a row has none.
	added  []*table.Field
	cache  *cache
	meters *meters
	outage *outage.Log
	// failing counts the fetchers that are. One that is idle must not end the outage of another.
	failing atomic.Int32
}

type request struct {
	work *engine.Work
	done func(*engine.Work)
}

// New starts nothing.
func New(config Config) *Lookup {
	log := config.Logger.With("lookup", config.Name)
	return &Lookup{
		config: config,
		// There is room for all works, and for a sample beside them.
		queue:  make(chan request, engine.MaxWorks+1),
		keys:   pick.New(pick.Config{Keep: config.Key, KeptAs: "its key", MaxBytes: config.MaxBytes}),
		added:  addedFields(config),
		cache:  newCache(config.Cache, config.CacheBytes),
		meters: newMeters(config.Name, config.Metrics),
		outage: outage.New(log, "the lookup is failing; holding the rows and retrying", "the lookup answers again"),
	}
}

// Name is for people.
func (l *Lookup) Name() string { return "lookup " + l.config.Name }

// Check tries the store once. One that is away is noted as the Problem, and is no error.
func (l *Lookup) Check(ctx context.Context) error {
	f := l.newFetcher()
	defer f.store.Close()
	err := f.try(ctx, f.check)
	if err == nil {
		return nil
	}
	if errors.Is(err, ErrAway) {
		l.outage.Fail(err)
		return nil
	}
	return l.named(err)
}

func (l *Lookup) named(err error) error { return fmt.Errorf("lookup %s: %w", l.config.Name, err) }

// Submit implements engine.Stage.
func (l *Lookup) Submit(_ context.Context, w *engine.Work, done func(*engine.Work)) {
	l.queue <- request{w, done}
}

// Demand implements engine.Stage.
func (l *Lookup) Demand() engine.Demand {
	stalled, problem := l.outage.Current()
	return engine.Demand{Rows: maxKeys / 2, Stalled: stalled, Problem: problem}
}

// Drain has nothing to do, as no work waits for others.
func (l *Lookup) Drain() {}

// Run fails only after GiveUpAfter.
func (l *Lookup) Run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	for range fetchers {
		running.Go(func() {
			if err := l.newFetcher().serve(ctx); err != nil && ctx.Err() == nil {
				fail(l.named(err))
			}
		})
	}
	running.Wait()
}

// persist tries until it succeeds.
func (l *Lookup) persist(ctx context.Context, try func() error) error {
	err := try()
	if err != nil {
		l.failing.Add(1)
		err = l.retry(ctx, err, try)
		l.failing.Add(-1)
	}
	if err == nil && l.failing.Load() == 0 {
		l.outage.Succeed()
	}
	return err
}

func (l *Lookup) retry(ctx context.Context, err error, try func() error) error {
	for pauses := outage.Backoff(); err != nil; err = try() {
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
		l.outage.Fail(err)
		if lasted, _ := l.outage.Current(); l.config.GiveUpAfter > 0 && lasted >= l.config.GiveUpAfter {
			return fmt.Errorf("it has failed for %s (%s): %w", l.config.GiveUpAfter, setting.GiveUpAfter, err)
		}
		outage.Sleep(ctx, pauses.NextBackOff())
	}
	return nil
}

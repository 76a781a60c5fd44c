// Package lease lets one worker at a time call a model, through a key in JetStream.
package lease

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/model"
)

const (
	bucket = "VOLLEY_LOCKS"
	// lifetime is how long a dead worker's turn lasts.
	lifetime = 10 * time.Second
	maxPause = 4 * time.Millisecond
)

type guarded struct {
	model.Model
	locks jetstream.KeyValue
	key   string
}

// Exclusive is a model that all workers together may call only once at a time.
type Exclusive interface{ LockName() string }

// GuardIfExclusive returns any other model as it is.
func GuardIfExclusive(ctx context.Context, js jetstream.JetStream, replicas int, m model.Model) (model.Model, error) {
	exclusive, ok := m.(Exclusive)
	if !ok {
		return m, nil
	}
	return guard(ctx, js, replicas, exclusive.LockName(), m)
}

// guard returns a model whose calls take turns with all others under that name.
func guard(ctx context.Context, js jetstream.JetStream, replicas int, name string, m model.Model) (model.Model, error) {
	config := jetstream.KeyValueConfig{Bucket: bucket, TTL: lifetime, Replicas: replicas}
	locks, err := streams.EnsureBucket(ctx, js, config)
	if err != nil {
		return nil, fmt.Errorf("the key-value bucket %s, through which workers take turns at this model: %w",
			bucket, err)
	}
	return guarded{m, locks, fmt.Sprintf("%.16x", sha256.Sum256([]byte(name)))}, nil
}

func (g guarded) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	revision, err := g.acquire(ctx)
	if err != nil {
		return model.Reply{}, fmt.Errorf("%w: waiting for its turn among the workers: %w", model.ErrUnavailable, err)
	}
	finished := make(chan struct{})
	held := make(chan error, 1)
	go func() { held <- g.hold(ctx, revision, finished) }()
	reply, err := g.Model.Infer(ctx, inputs)
	close(finished)
	if lost := <-held; lost != nil && err == nil {
		return model.Reply{}, fmt.Errorf("%w: another worker may have called it at the same time: %w",
			model.ErrUnavailable, lost)
	}
	return reply, err
}

// acquire pauses first, so that the last holder cannot keep all others out.
func (g guarded) acquire(ctx context.Context) (uint64, error) {
	for {
		select {
		case <-time.After(rand.N(maxPause)):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		revision, err := g.locks.Create(ctx, g.key, nil)
		isTaken := errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch)
		if !isTaken {
			return revision, err
		}
	}
}

// hold returns nil if the turn was ours to the end. After a call that was given
// up, it lets the turn run out, as the server may still be at work.
func (g guarded) hold(ctx context.Context, revision uint64, finished <-chan struct{}) (err error) {
	for err == nil {
		select {
		case <-finished:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return g.locks.Delete(ctx, g.key, jetstream.LastRevision(revision))
		case <-time.After(lifetime / 4):
			revision, err = g.locks.Update(ctx, g.key, nil, revision)
		}
	}
	return err
}

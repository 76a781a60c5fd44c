package scorer

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// exclusive lets calls run side by side, or one slot call alone. Unlike a
// sync.RWMutex, it can be waited for until a context ends.
type exclusive struct{ turns *semaphore.Weighted }

func newExclusive() exclusive { return exclusive{semaphore.NewWeighted(maxConcurrency)} }

func (e exclusive) share(ctx context.Context) error { return e.turns.Acquire(ctx, 1) }

func (e exclusive) unshare() { e.turns.Release(1) }

func (e exclusive) lock(ctx context.Context) error { return e.turns.Acquire(ctx, maxConcurrency) }

func (e exclusive) unlock() { e.turns.Release(maxConcurrency) }

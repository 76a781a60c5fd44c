package engine

import (
	"context"
	"time"
)

// Source is where work comes from.
type Source interface {
	Runner
	// Pull delivers as much work as there is room for, or less, and may wait for
	// it. It returns io.EOF when no more will come. Any other error stops the
	// engine, so a source rides out an outage by itself.
	Pull(ctx context.Context, room Room, deliver func(*Work)) error
	// Peek returns a copy of some work that is still to be delivered, or nil. It
	// chooses another each time, and may be called beside Pull.
	Peek(ctx context.Context) *Work
	// Limit is the most works that may be held at once.
	Limit() int
	// Decode fills w.Table. It is called from several goroutines at once. An error
	// rejects the work.
	Decode(w *Work) error
	// Ack is called once for each work, when all that became of it is durable.
	Ack(w *Work)
	// HandBack gives up every work that was not acked. An Ack that still comes after
	// it, from an output that was late, has to be ignored.
	HandBack()
}

// Room is how much more work the engine can take.
type Room struct{ Works, Bytes int }

// Stage adds columns or fails rows. The last stage fills w.Result.
type Stage interface {
	Runner
	// Submit owns w until it calls done, from any goroutine. It may call w.Settle as
	// it finishes rows. When ctx ends, it may drop w without a word.
	Submit(ctx context.Context, w *Work, done func(*Work))
	Demand() Demand
	// Drain says that no more work is to be waited for.
	Drain()
}

// Demand is what a stage wants, and why it is stalled, if it is.
type Demand struct {
	// Rows is how many keep the stage busy, and BatchRows how many it takes at once.
	Rows, BatchRows int
	// MaxWorks, if not zero, bounds the works that are worth having at hand.
	MaxWorks int
	// Parked works are done but for a wait of their own, and do not count against that.
	Parked int

	// Problem has stalled the stage for the time in Stalled.
	Problem error
	Stalled time.Duration
}

// Output is where work becomes durable.
type Output interface {
	Runner
	// Store owns w until it calls done, from any goroutine, and stores a rejected
	// work too. An error stops the engine, so an output rides out an outage by itself.
	Store(ctx context.Context, w *Work, done func(*Work, error))
	// Flush asks that what it was given become durable soon. It does not wait.
	Flush()
}

// Runner has work of its own, which no call from the engine triggers.
type Runner interface {
	// Run does that work until ctx ends. It calls fail to stop the engine, which
	// ends ctx. A nil error is ignored.
	Run(ctx context.Context, fail func(error))
}

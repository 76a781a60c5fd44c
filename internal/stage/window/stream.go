package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	// lookEvery is how often the stream's settings are looked at.
	lookEvery = 2 * time.Second
	// keepUpEvery bounds how much a request has to wait for.
	keepUpEvery = 100 * time.Millisecond
)

// Stream is the Input of a pipeline, and the only store of its windows.
type Stream struct {
	JetStream jetstream.JetStream
	// Find gives the stream, of which the input is these Subjects.
	Find     func(context.Context) (jetstream.Stream, error)
	Subjects []string
	// HasRequests has the windows held twice: as far as the messages at hand, and as far as the stream's end.
	HasRequests bool
	Logger      *slog.Logger
}

// following is the order of a stream.
type following struct {
	Stream
	stage              *Stage
	messages, requests chan request
	// forRequests may be nil.
	forMessages, forRequests *follower
}

func (s Stream) open(stage *Stage) order {
	f := &following{Stream: s, stage: stage}
	f.messages = make(chan request, engine.MaxWorks)
	f.requests = make(chan request, engine.MaxWorks)
	eighth := stage.plan.Shares.Windows / 8
	f.forMessages = newFollower(s, stage, 7*eighth, eighth)
	if s.HasRequests {
		f.forMessages.maxBytes /= 2
		f.forRequests = newFollower(s, stage, f.forMessages.maxBytes, 0)
	}
	return f
}

func (f *following) check(ctx context.Context) error {
	stream, err := f.Find(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return f.forMessages.checkRetention(stream.CachedInfo().Config)
}

// errRetention marks a stream that cannot serve as the store.
var errRetention = errors.New("a worker that starts has to read them again")

func (f *follower) checkRetention(c jetstream.StreamConfig) error {
	var remedy string
	switch {
	case c.Retention != jetstream.LimitsPolicy:
		remedy = "create it with limits retention"
	case c.MaxAge > 0 && c.MaxAge < f.reach:
		remedy = fmt.Sprintf("run: nats stream edit %s --max-age=%s", c.Name, 2*f.reach)
	case streams.DropsOld(c):
		remedy = fmt.Sprintf("run: nats stream edit %s --discard=new --max-msgs-per-subject=-1", c.Name)
	default:
		return nil
	}
	return fmt.Errorf("%s: stream %s may drop messages of the last %s (the longest range, and twice %s), and %w; %s",
		setting.Window, c.Name, f.reach, setting.Late, errRetention, remedy)
}

func (f *following) submit(r request) {
	if r.work.IsRequest {
		f.requests <- r
	} else {
		f.messages <- r
	}
}

func (f *following) demand() engine.Demand {
	demand := engine.Demand{Rows: 512}
	demand.Stalled, demand.Problem = f.forMessages.outage.Current()
	if f.stage.behind.Load() > 0 {
		// It is not worth a drain's wait.
		demand.Stalled = time.Hour
	}
	return demand
}

func (f *following) run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return f.forMessages.serve(ctx, f.messages, lookEvery, f.answerMessages) })
	if f.forRequests != nil {
		running.Go(func() error { return f.forRequests.serve(ctx, f.requests, keepUpEvery, f.answerRequests) })
	}
	return running.Wait()
}

// isReplay is false for the result of one, which is new to the pipeline that reads it.
func isReplay(header nats.Header) bool {
	return header.Get(wire.HeaderFirst) != "" && header.Get(wire.HeaderSource) == ""
}

// placeOf a replay is where its rows first came.
func placeOf(w *engine.Work) jet.First {
	from := jet.DeliveryOf(w)
	if isReplay(from.Header) {
		return from.First
	}
	return jet.First{Sequence: from.Source.Sequence, Time: from.Source.Time}
}

func (f *following) answerMessages(ctx context.Context, waiting []request) error {
	slices.SortFunc(waiting, func(a, b request) int {
		return cmp.Compare(placeOf(a.work).Sequence, placeOf(b.work).Sequence)
	})
	for _, r := range waiting {
		place := placeOf(r.work)
		if err := f.forMessages.takeIfNext(r.work); err != nil {
			return err
		}
		seen, err := f.forMessages.outcomeAt(ctx, place.Sequence, place.Time)
		if err != nil {
			return err
		}
		rows := r.work.Rows()
		if seen.rows != rows || place.Rows != nil {
			seen = seen.take(place.Numbers(rows), len(f.stage.plan.Computed.Windows.Functions))
		}
		f.stage.attach(r.work, seen)
		r.done(r.work)
	}
	return nil
}

// take is the outcome of some of the rows.
func (o outcome) take(rows []int, aggregates int) outcome {
	taken := outcome{rows: len(rows), values: make([]byte, 8*len(rows)*aggregates)}
	for i, row := range rows {
		if row >= o.rows {
			taken.faults.Add(i, len(rows), "the input stream no longer has the row, whose place its windows go by")
			continue
		}
		if o.faults.Has(row) {
			taken.faults.Add(i, len(rows), o.faults[row])
		}
		for a := range aggregates {
			copy(taken.values[8*(a*len(rows)+i):][:8], o.values[8*(a*o.rows+row):])
		}
	}
	return taken
}

// answerRequests lets them see all that was stored before they came.
func (f *following) answerRequests(ctx context.Context, waiting []request) error {
	if err := f.forRequests.readToEnd(ctx); err != nil {
		return err
	}
	for _, r := range waiting {
		seen, err := f.forRequests.ask(ctx, &r.work.Table)
		if err != nil {
			return err
		}
		f.stage.attach(r.work, seen)
		r.done(r.work)
	}
	return nil
}

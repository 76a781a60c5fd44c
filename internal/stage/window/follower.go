package window

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/table"
)

// follower reads a stream's input in order, as far as it is asked to. It is for one goroutine.
type follower struct {
	reading
	stage  *Stage
	parser *message.Parser
	// reach is how long before a message was stored the reading usually has to start.
	reach time.Duration

	// state is nil until the first start.
	state    *state
	maxBytes int
	gauge    gauge
	// hasLost says that input from before state.since has aged out, so that an earlier start would not help.
	hasLost bool

	// recent has the outcomes of the latest messages, for those that come late or again.
	recent                      []remembered
	recentBytes, maxRecentBytes int

	// table and events are room to work in.
	table  table.Table
	events events
}

type remembered struct {
	sequence uint64
	stored   int64
	outcome
}

func (r *remembered) size() int {
	const own, eachFault = 192, 128
	return own + len(r.values) + eachFault*len(r.faults)
}

func newFollower(s Stream, stage *Stage, maxBytes, maxRecentBytes int) *follower {
	p := stage.plan
	log := outage.New(s.Logger, "cannot read the input for the windows; retrying", "reading for the windows again")
	return &follower{
		reading:        reading{Stream: s, outage: log},
		stage:          stage,
		parser:         message.NewParser(p.Columns.MaxMessageBytes),
		reach:          p.Computed.Windows.Reach() + 2*p.Late,
		maxBytes:       maxBytes,
		maxRecentBytes: maxRecentBytes,
	}
}

// serve gives answer all that wait, which may be none.
func (f *follower) serve(
	ctx context.Context, queue chan request, every time.Duration, answer func(context.Context, []request) error,
) error {
	defer f.close()
	tick := time.NewTicker(every)
	defer tick.Stop()
	var waiting []request
	for {
		waiting = waiting[:0]
		select {
		case first := <-queue:
			waiting = append(waiting, first)
		case <-tick.C:
			if err := f.lookIfDue(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
		for range len(queue) {
			waiting = append(waiting, <-queue)
		}
		if err := answer(ctx, waiting); err != nil {
			return err
		}
	}
}

// lookIfDue forgets what a worker that started now could not know.
func (f *follower) lookIfDue(ctx context.Context) error {
	if f.state == nil || time.Since(f.lookedAt) < lookEvery/2 {
		return nil
	}
	if f.look(ctx) {
		f.Logger.Warn("the input stream was purged or created anew, and the windows start again from what it has")
		f.state = nil
		f.recent = nil
	}
	return f.checkRetention(f.info.Config)
}

// start forgets all, and goes back or ahead to what was stored from that time on.
func (f *follower) start(ctx context.Context, micros int64) error {
	if err := f.moveTo(ctx, micros); err != nil {
		return err
	}
	f.state = newState(f.stage.plan, f.maxBytes)
	f.state.since = f.stored
	f.hasLost = false
	f.recent = nil
	f.recentBytes = 0
	return f.checkRetention(f.info.Config)
}

// outcomeAt has no rows if the stream no longer has the message.
func (f *follower) outcomeAt(ctx context.Context, sequence uint64, stored time.Time) (outcome, error) {
	found := f.recall(sequence, stored)
	usualStart := stored.Add(-f.reach).UnixMicro()
	if found == nil && (f.state == nil || sequence <= f.sequence || f.stored < usualStart) {
		if err := f.start(ctx, usualStart); err != nil {
			return outcome{}, err
		}
	}
	for {
		if err := f.readUpTo(ctx, sequence); err != nil {
			return outcome{}, err
		}
		found = f.recall(sequence, stored)
		if found == nil {
			return outcome{}, nil
		}
		if !f.needsEarlierStart(found.outcome) {
			return found.outcome, nil
		}
		if err := f.start(ctx, found.needs-f.state.late); err != nil {
			return outcome{}, err
		}
	}
}

// needsEarlierStart holds for rows that were stored long after their time.
func (f *follower) needsEarlierStart(o outcome) bool { return o.needs < f.state.since && !f.hasLost }

func (f *follower) recall(sequence uint64, stored time.Time) *remembered {
	at := len(f.recent) - 1
	isThere := at >= 0 && f.recent[at].sequence == sequence
	if !isThere {
		at, isThere = slices.BinarySearchFunc(f.recent, sequence, func(r remembered, wanted uint64) int {
			return cmp.Compare(r.sequence, wanted)
		})
	}
	if !isThere || f.recent[at].stored != stored.UnixNano() {
		return nil
	}
	return &f.recent[at]
}

// ask gives what rows would see if they came next.
func (f *follower) ask(ctx context.Context, t *table.Table) (outcome, error) {
	for {
		f.stage.read(&f.events, t)
		seen, err := f.state.apply(&f.events, time.Now(), true)
		if err != nil || !f.needsEarlierStart(seen) {
			return seen, err
		}
		if err := f.start(ctx, seen.needs-f.state.late); err != nil {
			return seen, err
		}
		if err := f.readToEnd(ctx); err != nil {
			return seen, err
		}
	}
}

func (f *follower) readToEnd(ctx context.Context) error {
	if f.state == nil {
		if err := f.start(ctx, time.Now().Add(-f.reach).UnixMicro()); err != nil {
			return err
		}
	}
	last, err := f.lastSequence(ctx)
	if err != nil {
		return err
	}
	return f.readUpTo(ctx, last)
}

// readUpTo stops short if that message is gone.
func (f *follower) readUpTo(ctx context.Context, sequence uint64) error {
	if f.sequence >= sequence {
		return nil
	}
	began := time.Now()
	behind := int64(0)
	defer func() { f.stage.behind.Add(-behind) }()
	for f.sequence < sequence {
		before, storedBefore := f.sequence, f.stored
		msg, stored, err := f.next(ctx, sequence)
		if msg == nil {
			return err
		}
		if f.sequence > before+1 {
			f.noteGap(storedBefore)
		}
		if err := f.take(msg, stored); err != nil {
			return err
		}
		if left := int64(sequence) - int64(f.sequence); left > 0 && time.Since(began) > time.Second {
			f.stage.behind.Add(left - behind)
			behind = left
		}
	}
	return nil
}

// noteGap takes the sequences that were passed over for input, if they may have been and have aged out.
func (f *follower) noteGap(storedBefore int64) {
	maxAge := f.info.Config.MaxAge
	if oldest := time.Now().Add(-maxAge).UnixMicro(); maxAge > 0 && storedBefore < oldest {
		f.state.since = max(f.state.since, min(f.stored, oldest))
		f.hasLost = true
	}
}

// take passes over a replay, whose rows have had their place, and a message that has no rows to read.
func (f *follower) take(msg jetstream.Msg, stored time.Time) error {
	if isReplay(msg.Headers()) {
		return nil
	}
	if _, err := f.parser.ParseInto(&f.table, message.FormatOf(msg.Headers(), msg.Data()), msg.Data()); err != nil {
		return nil //nolint:nilerr // The worker that gets it makes its dead letter.
	}
	return f.takeRows(&f.table, stored)
}

// takeIfNext spares reading a message again that is at hand.
func (f *follower) takeIfNext(w *engine.Work) error {
	from := jet.DeliveryOf(w)
	stored := from.Source.Time
	isNext := f.sequence > 0 && from.Source.Sequence == f.sequence+1 && stored.UnixMicro() >= f.stored
	if f.state == nil || !isNext || isReplay(from.Header) {
		return nil
	}
	f.sequence++
	f.stored = stored.UnixMicro()
	return f.takeRows(&w.Table, stored)
}

func (f *follower) takeRows(t *table.Table, stored time.Time) error {
	f.stage.read(&f.events, t)
	seen, err := f.state.apply(&f.events, stored, false)
	f.gauge.update(f.stage, f.state)
	f.recent = append(f.recent, remembered{f.sequence, stored.UnixNano(), seen})
	f.recentBytes += f.recent[len(f.recent)-1].size()
	for len(f.recent) > 1 && f.recentBytes > f.maxRecentBytes {
		f.recentBytes -= f.recent[0].size()
		f.recent[0] = remembered{}
		f.recent = f.recent[1:]
	}
	return err
}

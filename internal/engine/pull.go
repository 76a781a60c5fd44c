package engine

import (
	"cmp"
	"context"
	"io"
	"time"
)

// pullAll returns when the source has no more, or ctx or the engine has ended.
func (e *Engine) pullAll(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(e.life, cancel)
	// The stages need not wait for the last pull to run out.
	for _, stage := range e.config.Stages {
		context.AfterFunc(ctx, stage.Drain)
	}

	deliver := e.receive
	for {
		room, ok := e.awaitRoom(ctx)
		if !ok {
			return nil
		}
		err := e.config.Source.Pull(ctx, room, deliver)
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is input that was cut short.
			return nil
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
}

// awaitRoom reports false if ctx ends first.
func (e *Engine) awaitRoom(ctx context.Context) (Room, bool) {
	// Not every change wakes the puller: that would cost a switch for each work.
	tick := time.NewTicker(rateWindow)
	defer tick.Stop()
	for ctx.Err() == nil {
		limit := min(e.config.Source.Limit(), MaxWorks)
		if e.Progress().Storing > limit*3/4 {
			e.config.Output.Flush()
		}
		if room := e.account.room(e.demand(), limit, time.Now()); room.Works > 0 {
			return room, true
		}
		select {
		case <-e.account.freed:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
	return Room{}, false
}

// demand is that of all stages together.
func (e *Engine) demand() Demand {
	var all Demand
	for _, stage := range e.config.Stages {
		one := stage.Demand()
		all.Rows += one.Rows
		all.BatchRows = max(all.BatchRows, one.BatchRows)
		all.MaxWorks = max(all.MaxWorks, one.MaxWorks)
		all.Parked += one.Parked
		all.Problem = cmp.Or(all.Problem, one.Problem)
		all.Stalled = max(all.Stalled, one.Stalled)
	}
	return all
}

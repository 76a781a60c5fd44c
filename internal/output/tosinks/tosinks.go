// Package tosinks gives each result to all sinks, for a stream and a job alike.
package tosinks

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/sinks"
)

// BuiltIn is a sink that takes a result as a table, and whose buffers count against the memory.
type BuiltIn interface {
	sinks.Closer
	sinks.Troubled
	// WriteTable is Write. The sink may keep the table, but not change it.
	WriteTable(ctx context.Context, r sinks.Result, t *result.Table, done func(error))
	// LimitMemory comes before the first result.
	LimitMemory(bytes int)
	// Try says why it could not store such a result, and stores nothing.
	Try(context.Context, *result.Table) error
	// Stage finds the rows that it refuses, and shows none of the others before the commit. Both
	// ride out an outage until ctx ends.
	Stage(ctx context.Context, job Job) (commit func() error, err error)
}

// Job is all results of one, which a sink takes as a whole or not at all.
type Job struct {
	// ID is the same for each run that goes on with it.
	ID string
	// Each gives the results in their order. It may be called again, and the visitor may keep them.
	Each   func(visit func(sinks.Result, *result.Table) error) error
	Refuse func(sinks.Result, sinks.Refused)
}

// Sinks are used together.
type Sinks []sinks.Sink

// LimitMemory gives each so many bytes.
func (all Sinks) LimitMemory(bytes int) {
	for _, sink := range all {
		if own, ok := sink.(BuiltIn); ok {
			own.LimitMemory(bytes)
		}
	}
}

// Write copies what it needs of the table. It calls done once: with the rows that any sink has refused
// when all have answered, or with the first other error.
func (all Sinks) Write(ctx context.Context, r sinks.Result, t *result.Table, done func(error)) {
	typed, err := t.InColumns()
	if err != nil {
		done(RefuseAll(t, "the result cannot be stored: "+err.Error()))
		return
	}
	r.Kept = typed.Kept
	answer := (&answers{left: len(all), done: done}).take
	var copied *result.Table
	for _, sink := range all {
		own, isBuiltIn := sink.(BuiltIn)
		if isBuiltIn && copied == nil {
			copied = &result.Table{Table: typed.Clone(), Kept: r.Kept}
		} else if !isBuiltIn && r.Data == nil {
			r.Data = ipc.Encode(&typed.Table)
		}
		if isBuiltIn {
			own.WriteTable(ctx, r, copied, answer)
		} else {
			sink.Write(ctx, r, answer)
		}
	}
}

// RefuseAll refuses the rows that have not failed already.
func RefuseAll(t *result.Table, reason string) (refused sinks.Refused) {
	for row := range t.All() {
		if !row.Failed() {
			refused = append(refused, sinks.Refusal{Row: row.Input, Reason: reason})
		}
	}
	return refused
}

// answers are those of the sinks to one result.
type answers struct {
	done    func(error)
	mu      sync.Mutex
	left    int
	refused sinks.Refused
}

func (a *answers) take(err error) {
	refused, isRefusal := errors.AsType[sinks.Refused](err)
	isFatal := err != nil && !isRefusal
	a.mu.Lock()
	a.refused = append(a.refused, refused...)
	isLast := a.left == 1 || a.left > 0 && isFatal
	a.left--
	if isLast {
		a.left = 0
	}
	all := a.refused
	a.mu.Unlock()
	switch {
	case !isLast:
	case isFatal || len(all) == 0:
		a.done(err)
	default:
		// A row that several sinks refuse has failed once.
		slices.SortStableFunc(all, func(x, y sinks.Refusal) int { return x.Row - y.Row })
		a.done(slices.CompactFunc(all, func(x, y sinks.Refusal) bool { return x.Row == y.Row }))
	}
}

// Flush asks that what was written become durable soon.
func (all Sinks) Flush() {
	for _, sink := range all {
		sink.Flush()
	}
}

// Problem says why one is not storing, or is nil.
func (all Sinks) Problem() error {
	for _, sink := range all {
		if troubled, ok := sink.(sinks.Troubled); ok && troubled.Problem() != nil {
			return troubled.Problem()
		}
	}
	return nil
}

// Try says why one could not store such a result, and stores nothing.
func (all Sinks) Try(ctx context.Context, t *result.Table) error {
	typed, err := t.InColumns()
	for _, sink := range all {
		if own, ok := sink.(BuiltIn); ok && err == nil {
			err = own.Try(ctx, typed)
		}
	}
	return err
}

// Package sinks holds the places where results become durable.
package sinks

import (
	"context"
	"fmt"
	"time"
)

// Sink stores results. A message is acked when every sink has stored its
// result, so a sink may be given a result again after a crash.
type Sink interface {
	// Write takes a result, which it must not change, and is called from several
	// goroutines at once. It may block to bound its memory, until ctx ends.
	//
	// It calls done once, from any goroutine: with nil when the result is
	// durable, or with [Refused]. Any other error stops the pipeline, so a sink
	// rides out an outage by itself.
	Write(ctx context.Context, result Result, done func(error))

	// Flush asks that what was written become durable soon. It does not wait.
	Flush()
}

// Closer is a Sink that holds something. Close abandons what is not yet
// durable, and is for after the pipeline has returned.
type Closer interface {
	Sink
	Close()
}

// Troubled is a Sink that can say why it is not storing, or nil if it is.
type Troubled interface{ Problem() error }

// Result is the answer to one input message.
type Result struct {
	// Data is an Arrow IPC stream: Kept columns of the input, the outputs, and _error.
	Data []byte
	Kept int
	// ID is the same for every delivery of the message.
	ID     string
	Source Source
	// Scope, if set, names who reads the Source's stream. Two results that are alike in both are
	// one and the same.
	Scope string
	// First, if set, has the place of each row in the order of the input. That is where it first came, if the
	// message replays rows of an earlier one. It is also set if some of the message's rows were skipped.
	First *First
	// Header holds the headers of the result as a message.
	Header map[string][]string
}

// Source says which input message a result is for.
type Source struct {
	Stream   string
	Sequence uint64
	// Time is when the stream stored the message.
	Time time.Time
}

// First is where rows stood when they first came.
type First struct {
	Sequence uint64
	Time     time.Time
	// Rows has the number that each had in that message.
	Rows []int
}

// Refused is the error of a sink that stored all of a result but these rows.
// The pipeline sends them to the dead letters.
type Refused []Refusal

// Refusal is one row that a sink cannot store.
type Refusal struct {
	// Row counts the rows of the input message that were not skipped, from 0.
	Row    int
	Reason string
}

func (r Refused) Error() string {
	if len(r) == 0 {
		return "no row was refused"
	}
	return fmt.Sprintf("%d rows were refused; row %d: %s", len(r), r[0].Row+1, r[0].Reason)
}

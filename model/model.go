// Package model holds the words that a pipeline and its model share. Implement
// [Model] to score rows with your own code.
package model

import (
	"context"
	"errors"
)

// Model scores batches of rows.
type Model interface {
	// Spec describes the model. A pipeline reads it once, when it starts.
	Spec() Spec

	// Infer scores one batch, and is called from several goroutines at once.
	// There is a tensor for each of the Spec's inputs, in that order. Their
	// memory is reused after Infer returns, so Infer must neither change it
	// nor keep it, not even in the reply. The reply passes to the caller.
	Infer(ctx context.Context, inputs []Tensor) (Reply, error)
}

// Replicated is a Model that is served at several addresses. A pipeline spreads
// its calls over the replicas, and rests one that fails.
type Replicated interface {
	Model
	Replicas() []Model
}

// Spec says what a model takes and gives.
type Spec struct {
	// Name is the default name of the pipeline.
	Name string
	// Version is reported for replies that name none. Empty means "1".
	Version string

	Inputs  []TensorSpec
	Outputs []TensorSpec

	// MaxBatchSize and MaxBatchBytes bound the rows and the input bytes of one
	// call, and MaxConcurrency the calls in flight. Zero is no limit.
	MaxBatchSize, MaxBatchBytes, MaxConcurrency int
	// BatchSize and Concurrency are what suits the model, if it knows.
	BatchSize, Concurrency int
}

// TensorSpec describes one input or output.
type TensorSpec struct {
	Name string
	Type DataType
	// Shape is the shape of one row, without the batch axis. Empty is one
	// value a row. In an output, -1 is a size that differs between replies.
	Shape []int
	// Features, if set, has an entry for each value of an input's row. Named
	// features are fed from the columns of those names.
	Features []Feature
}

// Feature is one position in the row of an input tensor.
type Feature struct {
	Name string
	// Categorical says that the model wants a category's code.
	Categorical bool
	// Categories lists the categories by code, integers in decimal. Without
	// them, the column has to hold the codes.
	Categories []string
}

// Reply is a model's answer to one batch.
type Reply struct {
	// Outputs are matched with the Spec's outputs by name.
	Outputs []Tensor
	// Version is the version that answered. Empty means the Spec's.
	Version string
	// InputRows gives, in ascending order, the input row of each output row,
	// for a model that answers a row any number of times. Nil is one answer
	// for each row, which is the only form that a pipeline accepts.
	InputRows []int
}

// A model wraps one of these in its error to say what the caller should do.
// Any other error may have been caused by one of the rows.
var (
	// ErrUnavailable asks for the same call again, later.
	ErrUnavailable = errors.New("model unavailable")
	// ErrTooLarge asks for the same rows in smaller calls.
	ErrTooLarge = errors.New("call too large")
	// ErrMisconfigured says that no call can succeed. It stops the pipeline.
	ErrMisconfigured = errors.New("model misconfigured")
)

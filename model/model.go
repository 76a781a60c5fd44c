// Package model holds the words that a pipeline and its model share. Implement
// [Model] to score rows with your own code.
package model

import (
	"context"
	"errors"
	"time"
)

// Model scores batches of rows.
type Model interface {
	// Spec describes the model. A pipeline reads it once, when it starts.
	Spec() Spec

	// Infer scores one batch, and is called from several goroutines at once.
	// There is a tensor for each of the Spec's inputs, in that order, but for
	// optional ones that no column feeds. Their memory is reused after Infer
	// returns, so Infer must neither change it nor keep it, not even in the
	// reply. The reply passes to the caller. Infer must return when ctx ends.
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

	// With no Inputs, the model is sent a tensor for each column that the user
	// names. With no Outputs, they are learnt from the first reply.
	Inputs  []TensorSpec
	Outputs []TensorSpec
	Takes   Form
	// DataFrame, if set, says that the model's server makes a pandas frame of the Tensors.
	DataFrame *DataFrame
	// Decoupled says that a row gets any number of answers: see [Reply.Answers].
	Decoupled bool
	// Paths names the inputs that hold the paths of files. They say which row is which, and so are kept too.
	Paths []string

	// MaxBatchSize and MaxBatchBytes bound the rows and the input bytes of one
	// call, and MaxConcurrency the calls in flight. Zero is no limit.
	MaxBatchSize, MaxBatchBytes, MaxConcurrency int
	// BatchSize and Concurrency are what suits the model, if it knows.
	BatchSize, Concurrency int
	Runs                   Place
	// CountTokens, if set, gives those of each row, for a model that takes texts. Only rows of the
	// same count share a batch, and each token counts as 8 bytes of MaxBatchBytes.
	CountTokens func(inputs []Tensor) []int
}

// Form is how a model is given its rows.
type Form uint8

// In all forms but Tensors, each input is an Arrow tensor of one column, in the type that it came in. Its
// Type only says how to read the cells of a text file and the values of JSON. Arrow leaves that to each of them.
const (
	// Tensors have the types and shapes of the Inputs.
	Tensors Form = iota
	// Frame is the columns of a pandas frame.
	Frame
	// Array is a Frame whose columns the model knows only by their order.
	Array
	// Records are written as JSON objects.
	Records
	// Prompt is texts to be put into words. It takes no null.
	Prompt
	// Nothing is for a pipeline that has no model to call. Its results have no outputs.
	Nothing
)

// Place is where a model works, and so what a call costs.
type Place uint8

const (
	// OnServer is a call that waits. More of them in flight may help.
	OnServer Place = iota
	// InProcess works on this machine's processors.
	InProcess
	// OnJSONServer sends tensors as JSON, which takes several times their memory.
	OnJSONServer
	// OnPaidServer is OnJSONServer where calls are slow or cost money. A job saves its place every few seconds.
	OnPaidServer
)

// DataFrame describes a server that makes one. Text and booleans that may be null reach it as JSON tensors.
type DataFrame struct {
	// NoJSON, if set, says why it cannot be sent JSON, and what to do about that.
	NoJSON string
	// FollowsPandas sends a null text as NaN, and not as None, where a Parquet file
	// says that pandas had NaN there.
	FollowsPandas bool
}

// TensorSpec describes one input or output.
type TensorSpec struct {
	Name string
	Type DataType
	// Shape is the shape of one row, without the batch axis. Empty is one
	// value a row, and -1 is a size that may differ between calls.
	Shape []int
	// Optional inputs are left out if no column feeds them.
	Optional bool
	// Sparse inputs have keys from 0 up to, but not including, Shape[0], or any
	// that is not negative if that is -1.
	Sparse bool
	// Entries, if not zero, is how many every row of a sparse input must have.
	Entries int
	// Features, if set, has an entry for each value of an input's row. Named
	// features are fed from the columns of those names. A column of a Frame may have one for its
	// categories, which are only words that are no gaps unless it is Categorical. So may an output of labels.
	Features []Feature
	// Schema gives the type of an Arrow output, as an IPC stream with that one column.
	Schema []byte
	// Image, if set, marks an input whose values the model can make of an image file.
	Image *Image
}

// Image describes such an input. A binary column feeds it as one Bytes value a row, whatever its Type and Shape.
type Image struct {
	// Format is "NCHW" or "NHWC", if the model says.
	Format string
	// Bytes is the size of one row once it is decoded.
	Bytes int
	// Refusal, if set, says what the model would have to be told to take files.
	Refusal string
}

// Feature is one position in the row of an input tensor.
type Feature struct {
	Name string
	// Categorical says that the model wants a category's code.
	Categorical bool
	// Categories lists the categories by code, numbers in decimal. Without
	// them, the column has to hold the codes.
	Categories []string
	// NumericCategories says that they are numbers, so that 01 and 1.0 are both 1.
	NumericCategories bool
	// UnknownIsNull treats any other category as a null. Otherwise it fails its row.
	// In a Frame, whose columns keep their values, it says that the model has its own way with one.
	UnknownIsNull bool
	// RefusesNull says that a Frame's model would raise on one. Such a row fails without a call.
	RefusesNull bool
	// Doubt, if set, says why the model may be wrong about which features have
	// Categories, and what to do. A value that bears it out fails its row with that.
	Doubt string
}

// Reply is a model's answer to one batch.
type Reply struct {
	// Outputs are matched with the Spec's outputs by name.
	Outputs []Tensor
	// Version is the version that answered. Empty means the Spec's.
	Version string
	// Answers stands in for Outputs if the model is decoupled.
	Answers []Answer
	// Failures names rows that the model cannot score. They fail at no cost in
	// further calls. Outputs still hold a row for each, whose values are not used;
	// if all rows fail, Outputs may be left out.
	Failures []Failure
	Usage    Usage
	// Classes has their names, for a model whose server tells them only with a reply.
	Classes []string
}

// Usage is what a reply has taken, for a model that reads or writes text.
type Usage struct {
	InputTokens, OutputTokens int
	// CutRows had a text that was too long, and so were scored on its start.
	CutRows int
	// Retries are the requests that the model has made besides its first.
	Retries int
}

// Failure is one row that a model cannot score.
type Failure struct {
	// Row counts the rows of the batch, from 0.
	Row int
	// Reason goes into the row's error column and its dead letter.
	Reason string
}

// Answer is one of the result rows that a decoupled model gives for a row.
type Answer struct {
	// Row counts the rows of the batch, from 0.
	Row int
	// Outputs have one row each. Those that are left out are null.
	Outputs []Tensor
}

// A model wraps one of these in its error to say what the caller should do.
// They are hints: a row that keeps failing while others succeed is taken for a bad
// row, whatever its error.
var (
	// ErrUnavailable asks for the same call again, later.
	ErrUnavailable = errors.New("model unavailable")
	// ErrTooLarge asks for the same rows in smaller calls.
	ErrTooLarge = errors.New("call too large")
	// ErrMisconfigured says that no call can succeed. It stops the pipeline if
	// every call returns it for a second.
	ErrMisconfigured = errors.New("model misconfigured")
	// ErrRaised says that the model's own code has failed, and not the way to it. It ends a
	// job if no row has been scored within a second.
	ErrRaised = errors.New("the model has raised an exception")
)

// WaitError is a server's request to pause all calls. The call is made again afterwards.
// It counts as [ErrUnavailable].
type WaitError struct {
	// After is zero if the server does not say how long.
	After time.Duration
	// Reason is the server's.
	Reason string
}

func (e *WaitError) Error() string { return "the server asks to wait: " + e.Reason }

func (e *WaitError) Unwrap() error { return ErrUnavailable }

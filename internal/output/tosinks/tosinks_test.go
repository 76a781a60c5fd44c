package tosinks

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/sinks"
)

// answering is a sink that answers when the test says so.
type answering struct{ done func(error) }

func (a *answering) Write(_ context.Context, _ sinks.Result, done func(error)) { a.done = done }
func (a *answering) Flush()                                                    {}

func write(t *testing.T) (first, second *answering, answers *[]error) {
	scored, err := result.Parse(testkit.Stream(t, testkit.Col("_error", arrow.BinaryTypes.String, "[null, null]")), 0)
	testkit.Must(t, err)
	first, second, answers = &answering{}, &answering{}, &[]error{}
	Sinks{first, second}.Write(t.Context(), sinks.Result{}, scored, func(err error) { *answers = append(*answers, err) })
	return first, second, answers
}

func TestAResultIsDurableOnlyWhenEverySinkHasIt(t *testing.T) {
	first, second, answers := write(t)
	first.done(sinks.Refused{{Row: 1, Reason: "too long"}})
	testkit.Equal(t, "answers after one sink", len(*answers), 0)
	second.done(nil)
	testkit.Equal(t, "answers", *answers, []error{sinks.Refused{{Row: 1, Reason: "too long"}}})
}

func TestAFailureIsToldOnce(t *testing.T) {
	first, second, answers := write(t)
	first.done(io.ErrShortWrite)
	second.done(io.ErrClosedPipe)
	testkit.Equal(t, "one answer, the first", len(*answers) == 1 && errors.Is((*answers)[0], io.ErrShortWrite), true)
}

package table

import (
	"errors"
	"fmt"
)

const (
	// MaxLength bounds arrays that take no bytes, such as those of type null.
	MaxLength = 1<<31 - 1
	// MaxBytes is the most that 32-bit offsets allow.
	MaxBytes = 1<<31 - 1
	// ArrayCost is charged for each array, on top of its buffers.
	ArrayCost = 160
)

// ErrTooLarge marks input that may be sound but is past a limit.
var ErrTooLarge = errors.New("too large")

// Budget counts bytes before they are allocated.
type Budget struct{ Spent, Limit int }

// Spend calls [Fail] past the limit.
func (b *Budget) Spend(bytes int) {
	if bytes < 0 || bytes > b.Limit-b.Spent {
		Fail("%w: it decodes to more than %d MiB; write smaller batches", ErrTooLarge, b.Limit>>20)
	}
	b.Spent += bytes
}

type fault struct{ error }

// Fail carries an error out of deep recursion, up to a deferred [Catch].
func Fail(format string, args ...any) {
	panic(fault{fmt.Errorf(format, args...)})
}

// Catch, deferred, turns a [Fail] into the error that is returned.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case fault:
		*err = caught.error
	default:
		panic(caught)
	}
}

// Package arrowipc reads and writes Arrow IPC in place, checking every length,
// offset and index before it is used.
//
// The Arrow library is not used for this because it costs several times the
// broker's work on small messages, and because one damaged byte can end its
// process beyond the reach of recover. The checks that would make it safe are
// most of a reader already. It serves as this package's oracle in tests.
package arrowipc

import (
	"errors"
	"fmt"
)

const (
	maxFields = 1 << 16
	maxDepth  = 32
	// maxLength bounds arrays that take no bytes, such as those of type null.
	maxLength = 1<<31 - 1
	// arrayCost is charged for each array, on top of its buffers.
	arrayCost = 160
)

// Limits bound what one message, or one batch of a file, may decode to.
type Limits struct {
	Rows  int
	Bytes int
}

// ErrTooLarge marks input that may be sound but is past a limit.
var ErrTooLarge = errors.New("too large")

// fault carries an error out of deep recursion. It never leaves the package.
type fault struct{ error }

func fail(format string, args ...any) {
	panic(fault{fmt.Errorf(format, args...)})
}

// catch, deferred, turns a fault into the error that is returned.
func catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case fault:
		*err = caught.error
	default:
		panic(caught)
	}
}

// budget counts decoded bytes, before they are allocated.
type budget struct{ spent, limit int }

func (b *budget) spend(bytes int) {
	if bytes < 0 || bytes > b.limit-b.spent {
		fail("%w: it decodes to more than %d MiB; write smaller batches", ErrTooLarge, b.limit>>20)
	}
	b.spent += bytes
}

// Package ipc reads and writes Arrow IPC in place, checking every length,
// offset and index before it is used.
//
// The Arrow library is not used for this because it costs several times the
// broker's work on small messages, and because one damaged byte can end its
// process beyond the reach of recover. The checks that would make it safe are
// most of a reader already. It serves as this package's oracle in tests.
package ipc

const (
	maxFields = 1 << 16
	maxDepth  = 32
)

// Limits bound what one message, or one batch of a file, may decode to.
type Limits struct {
	Rows  int
	Bytes int
}

// FileLimits are for one batch of a file, which is read whole.
var FileLimits = Limits{Rows: 1 << 30, Bytes: 2 << 30}

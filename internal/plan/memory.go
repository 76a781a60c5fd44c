package plan

import (
	"cmp"
	"fmt"
)

// Shares divide a pipeline's memory, in bytes. They add up to the whole.
type Shares struct {
	// Source is for files that are read ahead, or a stream's recent messages and its dead letters.
	Source int
	// Received is for input that is held, and Decoded for what that grows by. One message may fill the latter.
	Received, Decoded int
	// Caches is for all lookups together.
	Caches int
	// Calls is for those in flight. The scores of one message may be as large.
	Calls int
	// Copies and SecondCalls are for a shadow or a canary.
	Copies, SecondCalls int
	// Output is for the buffers of the sinks, or of a job's file.
	Output int
	// Windows is for the rows that they hold.
	Windows int
}

// Divide has the one table of them. Windows take half of the memory, and all else is then halved.
func (s Settings) Divide() Shares {
	memory := cmp.Or(s.Memory, DefaultMemory)
	windows := 0
	if len(s.Windows) > 0 {
		windows = memory / 2
	}
	sixteenth := (memory - windows) / 16
	return Shares{
		Source:      1 * sixteenth,
		Received:    2 * sixteenth,
		Decoded:     2 * sixteenth,
		Caches:      2 * sixteenth,
		Calls:       4 * sixteenth,
		Copies:      1 * sixteenth,
		SecondCalls: 2 * sixteenth,
		Output:      2 * sixteenth,
		Windows:     windows,
	}
}

// Batch bounds the inputs of one call.
func (s Shares) Batch() int { return s.Calls / 4 }

// Reply bounds the answer to one.
func (s Shares) Reply() int { return s.Calls / 2 }

// Chunk is the size of a piece of a file, of which many are held.
func (s Shares) Chunk() int { return s.Received / 16 }

// secondMemory is the whole of which the Calls are these SecondCalls.
func (s Shares) secondMemory() int { return 4 * s.SecondCalls }

// DescribeLimits is for people.
func (p *Plan) DescribeLimits() string {
	s := p.Shares
	windows := ""
	if s.Windows > 0 {
		windows = fmt.Sprintf(" windows %d,", s.Windows>>20)
	}
	return fmt.Sprintf(
		"A call has up to %d rows. Of %d MiB, input gets %d,%s calls %d, output %d, caches %d and a second model %d.\n",
		p.MaxBatchSize, p.Memory>>20, (s.Source+s.Received+s.Decoded)>>20, windows, s.Calls>>20, s.Output>>20,
		s.Caches>>20, (s.Copies+s.SecondCalls)>>20)
}

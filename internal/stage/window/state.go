package window

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/stage/compute"
	"github.com/volley-inference/volley/internal/stage/window/history"
)

const (
	// never is before all times.
	never = -2 * maxTime
	// firstSweep is the memory from which old rows are looked for.
	firstSweep = 1 << 20
)

// state is all windows, after some of the input. Times are microseconds.
type state struct {
	*plan.Windows
	held   []*history.Window
	newest int64
	late   int64
	// since is when the first of that input was stored, or never if there was none before it.
	since int64
	// advice follows the error of a late row.
	advice string

	maxBytes, sweepAt int
	cursor            cursor
	seen              history.Seen
}

// outcome is what the rows of one table have seen.
type outcome struct {
	rows int
	// values has each aggregate's for all rows in turn, in eight bytes.
	values []byte
	faults compute.Faults
	late   int
	// needs is how far back input would have to be read to spare rows their failure, or else maxTime.
	needs int64
}

func newState(p *plan.Plan, maxBytes int) *state {
	s := &state{Windows: p.Computed.Windows, newest: never, since: never, late: p.Late.Microseconds()}
	s.maxBytes = maxBytes
	s.sweepAt = firstSweep
	s.seen.NeedsNoDeviation = !slices.Contains(s.Functions, "stddev")
	for _, w := range s.All {
		s.held = append(s.held, history.New(w.Range.Microseconds(), w.ExcludesRow, len(w.Numbers), len(w.Distinct)))
	}
	return s
}

// apply gives each row its values, and unless it is only asking, lets later rows see it.
func (s *state) apply(e *events, stored time.Time, isAsking bool) (outcome, error) {
	o := outcome{rows: e.rows, values: make([]byte, 8*e.rows*len(s.Functions)), needs: maxTime}
	o.faults = slices.Clone(e.lacks)
	s.cursor = cursor{events: e}
	latest := stored.UnixMicro() + s.late
	reach := s.Reach().Microseconds()
	for row, moment := range e.times {
		if e.faults.Has(row) {
			o.faults.Add(row, o.rows, e.faults[row])
			continue
		}
		s.lookAhead()
		if moment < s.newest-s.late || moment > latest {
			o.faults.Add(row, o.rows, s.whyNotInTime(moment, latest))
			o.late++
			for i, window := range s.All {
				s.cursor.next(i, window)
			}
			continue
		}
		if !isAsking {
			s.newest = max(s.newest, moment)
		}
		for i, window := range s.All {
			s.held[i].See(s.cursor.next(i, window), &s.seen, !isAsking, s.newest-s.late)
			o.note(row, window, &s.seen)
		}
		// A row that was stored before this has a time before the range.
		if needs := moment - reach - s.late; needs < s.since {
			o.faults.Add(row, o.rows, whyShort)
			o.needs = min(o.needs, needs)
		}
	}
	return o, s.sweepIfDue()
}

func (s *state) lookAhead() {
	const rows = 64
	for i := 0; s.cursor.key%rows == 0 && i < len(s.held); i++ {
		keys := s.cursor.keys[i][s.cursor.key:]
		s.held[i].Expect(keys[:min(rows, len(keys))])
	}
}

const whyShort = "its window reaches back to input that the stream no longer has"

func (s *state) whyNotInTime(moment, latest int64) string {
	show := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
	late := time.Duration(s.late) * time.Microsecond
	if moment > latest {
		return fmt.Sprintf("its time, %s, is more than %s (%s) in the future", show(moment), late, setting.Late)
	}
	return fmt.Sprintf("its time, %s, is more than %s (%s) behind an earlier row's%s",
		show(moment), late, setting.Late, s.advice)
}

func (o *outcome) note(row int, window *plan.Window, seen *history.Seen) {
	for _, a := range window.Aggregates {
		var bits uint64
		switch a.Function {
		case "count *":
			bits = uint64(seen.Rows)
		case "count distinct":
			bits = uint64(seen.Distinct[a.Argument])
		case "count":
			bits = uint64(seen.Numbers[a.Argument].Count)
		default:
			bits = o.numberOf(a.Function, &seen.Numbers[a.Argument], row)
		}
		binary.LittleEndian.PutUint64(o.values[8*(a.Index*o.rows+row):], bits)
	}
}

func (o *outcome) numberOf(function string, total *history.Total, row int) uint64 {
	var value float64
	switch {
	case total.Count == 0, total.Count == 1 && function == "stddev":
		return history.NullBits
	case function == "sum":
		value = total.Sum()
	case function == "avg":
		value = total.Sum() / float64(total.Count)
	case function == "min":
		value = total.Min
	case function == "max":
		value = total.Max
	default:
		if value = total.Deviation(); !(value <= math.MaxFloat64) {
			o.faults.Add(row, o.rows, "stddev is out of range, as its window has NaN or a huge number")
		}
	}
	return math.Float64bits(value)
}

// size is the keys and the memory that are held.
func (s *state) size() (keys, bytes int) {
	for _, w := range s.held {
		keys += w.Keys()
		bytes += w.Bytes
	}
	return keys, bytes
}

func (s *state) sweepIfDue() error {
	if _, bytes := s.size(); bytes < s.sweepAt {
		return nil
	}
	for _, w := range s.held {
		w.Sweep(s.newest - s.late)
	}
	keys, bytes := s.size()
	// With less room than this, the time would go to sweeping.
	if bytes > s.maxBytes/8*7 {
		return fmt.Errorf("the windows hold %d keys in %d MiB, which fills their share of %s; raise that, "+
			"shorten them or %s, or split the input by key", keys, bytes>>20, setting.Memory, setting.Late)
	}
	s.sweepAt = min(max(3*bytes, firstSweep), s.maxBytes)
	return nil
}

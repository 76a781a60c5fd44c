package jet

import (
	"fmt"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// First is where rows stood in the input when they first came. A dead letter and its replay carry it.
type First struct {
	Sequence uint64
	Time     time.Time
	// Rows has their numbers in that message. It is nil if they are all of its rows.
	Rows []table.Range
}

// String is the header: NANOSECONDS:SEQUENCE, and then a colon and FROM-TO for each range of rows.
func (f First) String() string {
	text := fmt.Appendf(nil, "%d:%d", f.Time.UnixNano(), f.Sequence)
	for _, r := range f.Rows {
		text = fmt.Appendf(text, ":%d-%d", r.From, r.To)
	}
	return string(text)
}

var errFirst = fmt.Errorf("the header %s is not as a dead letter of these rows has it; leave it out", wire.HeaderFirst)

// ParseFirst gives zero for no header.
func ParseFirst(header string) (First, error) {
	if header == "" {
		return First{}, nil
	}
	var f First
	var nanoseconds int64
	if _, err := fmt.Sscanf(header, "%d:%d", &nanoseconds, &f.Sequence); err != nil || f.Sequence == 0 {
		return First{}, errFirst
	}
	f.Time = time.Unix(0, nanoseconds)
	for _, text := range strings.Split(header, ":")[2:] {
		var r table.Range
		if _, err := fmt.Sscanf(text, "%d-%d", &r.From, &r.To); err != nil || r.From < 0 || r.To <= r.From {
			return First{}, errFirst
		}
		f.Rows = append(f.Rows, r)
	}
	return f, nil
}

// Numbers gives those of a message's rows, or fewer if it does not have so many.
func (f First) Numbers(rows int) (numbers []int) {
	ranges := f.Rows
	if ranges == nil {
		ranges = []table.Range{{To: rows}}
	}
	for _, r := range ranges {
		for number := r.From; number < r.To && len(numbers) < rows; number++ {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Check refuses one that has too few rows for its message.
func (f First) Check(rows int) error {
	if f.Rows != nil && len(f.Numbers(rows)) < rows {
		return errFirst
	}
	return nil
}

// Part is that of some of the message's rows.
func (f First) Part(rows table.Range) First {
	numbers := f.Numbers(rows.To)
	f.Rows = nil
	for _, number := range numbers[min(rows.From, len(numbers)):] {
		f.Rows = table.AppendRow(f.Rows, number)
	}
	return f
}

// Place is the message's own, unless it is a replay.
func (d *Delivery) Place() First {
	if d.First.Sequence > 0 {
		return d.First
	}
	return First{Sequence: d.Source.Sequence, Time: d.Source.Time}
}

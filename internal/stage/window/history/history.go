// Package history holds the recent rows of one window by their keys, and sums up those in a row's range. It
// has no clock and no I/O. Times are microseconds.
package history

import (
	"math"
	"slices"
	"sort"
)

// keyBytes is about what a map takes for a key.
const keyBytes = 80

// Row is what a window has of one.
type Row struct {
	Key Key
	// Cells has its time, and then the bits of each number, or NullBits.
	Cells []uint64
	// Distinct has one for each value that is counted, together with the row's key, or none for a null.
	Distinct []Key
}

// Seen is what a row sees.
type Seen struct {
	Totals
	Distinct []int64
}

// Window is for one goroutine.
type Window struct {
	length      int64
	excludesRow bool
	rows        keyed
	distinct    []distinct
	warmth      uint64
	// Bytes is at least what it holds. Sweep makes it exact.
	Bytes int
}

// distinct counts values. A row makes its value count from its time until the window has passed it. Each
// stretch that it adds to those of earlier rows is marked with 1 at its end, and -1 just before its start. The
// marks from any time on then add up to the values that count at that time.
type distinct struct {
	marks     keyed
	stretches map[Key][]stretch
	totals    Totals
}

type stretch struct{ from, to int64 }

// New takes how many numbers each row has, and how many values to count.
func New(length int64, excludesRow bool, numbers, values int) *Window {
	w := &Window{length: length, excludesRow: excludesRow, rows: newKeyed(1 + numbers)}
	for range values {
		w.distinct = append(w.distinct, distinct{marks: newKeyed(2), stretches: map[Key][]stretch{}})
	}
	return w
}

// Keys counts those that are held.
func (w *Window) Keys() int { return w.rows.count }

// Expect takes the keys of the next few dozen rows, which are then seen sooner.
func (w *Window) Expect(keys []Key) { w.warmth = w.rows.warm(keys) }

// See sums up a row's range. If isKept, later rows see it too. None of those is before earliest.
func (w *Window) See(row *Row, seen *Seen, isKept bool, earliest int64) {
	time := int64(row.Cells[0])
	seen.reset(w.rows.stride - 1)
	w.rows.find(row.Key).root.sum(&seen.Totals, time-w.length, time, w.rows.stride)
	if !w.excludesRow {
		seen.addRows(row.Cells)
	}
	seen.Distinct = seen.Distinct[:0]
	for i, value := range row.Distinct {
		seen.Distinct = append(seen.Distinct, w.count(&w.distinct[i], row.Key, value, time))
	}
	if !isKept {
		return
	}
	w.Bytes += w.rows.add(row.Key, row.Cells, earliest-w.length)
	for i, value := range row.Distinct {
		if value != (Key{}) {
			w.cover(&w.distinct[i], row.Key, value, time, earliest)
		}
	}
}

// around finds the first stretch that does not end before the time.
func around(stretches []stretch, time int64) (at int, isCovered bool) {
	at = sort.Search(len(stretches), func(i int) bool { return stretches[i].to >= time })
	return at, at < len(stretches) && stretches[at].from <= time
}

func (w *Window) count(d *distinct, key, value Key, time int64) int64 {
	d.totals.reset(1)
	d.marks.find(key).root.sum(&d.totals, time, math.MaxInt64, d.marks.stride)
	count := int64(d.totals.Numbers[0].Sum())
	if _, isCovered := around(d.stretches[value], time); value != (Key{}) && !isCovered && !w.excludesRow {
		count++
	}
	return count
}

func (w *Window) cover(d *distinct, key, value Key, time, earliest int64) {
	stretches := d.stretches[value]
	if stretches == nil {
		w.Bytes += keyBytes
	}
	added := stretch{time, time + w.length}
	joined := added
	first, isCovered := around(stretches, time)
	end := first
	if isCovered {
		added.from = stretches[first].to + 1
		joined = stretch{stretches[first].from, max(joined.to, stretches[first].to)}
		end++
	}
	// None is shorter than the window, so the new one can reach only into the next.
	if end < len(stretches) && stretches[end].from <= added.to {
		added.to = stretches[end].from - 1
		joined.to = stretches[end].to
		end++
	}
	if added.from > added.to {
		return
	}
	d.stretches[value] = slices.Replace(stretches, first, end, joined)
	w.Bytes += 2 * 16
	w.Bytes += d.marks.add(key, []uint64{uint64(added.to), math.Float64bits(1)}, earliest)
	w.Bytes += d.marks.add(key, []uint64{uint64(added.from - 1), math.Float64bits(-1)}, earliest)
}

// Sweep drops what no row from earliest on can see.
func (w *Window) Sweep(earliest int64) {
	w.Bytes = w.rows.sweep(earliest - w.length)
	for i := range w.distinct {
		d := &w.distinct[i]
		w.Bytes += d.marks.sweep(earliest)
		for value, stretches := range d.stretches {
			old, _ := around(stretches, earliest)
			if old == len(stretches) {
				delete(d.stretches, value)
				continue
			}
			if old > 0 {
				d.stretches[value] = slices.Delete(stretches, 0, old)
			}
			w.Bytes += keyBytes + 16*cap(stretches)
		}
	}
}

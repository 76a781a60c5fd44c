package history

import "math"

// NullBits is a number that is not there. It is a NaN that no arithmetic gives.
const NullBits = 0x7ff4_0000_0000_0001

// Totals sum up some rows, with one Total for each of their numbers.
type Totals struct {
	Rows    int64
	Numbers []Total
	// NeedsNoDeviation spares the squares.
	NeedsNoDeviation bool
}

// Total sums up the numbers that are not null. NaN is the greatest, as in SQL.
type Total struct {
	Count        int64
	Min, Max     float64
	sum, squares wide
}

func (t *Totals) reset(width int) {
	t.Rows = 0
	t.Numbers = t.Numbers[:0]
	for range width {
		t.Numbers = append(t.Numbers, Total{Min: math.NaN(), Max: math.Inf(-1)})
	}
}

// addRows takes the cells of each, of which the first is its time.
func (t *Totals) addRows(cells []uint64) {
	stride := 1 + len(t.Numbers)
	t.Rows += int64(len(cells) / stride)
	for i := range t.Numbers {
		own := &t.Numbers[i]
		sum := own.sum
		for at := 1 + i; at < len(cells); at += stride {
			if cells[at] == NullBits {
				continue
			}
			x := math.Float64frombits(cells[at])
			own.Count++
			own.widen(x, x)
			sum = sum.plus(wide{high: x})
			if !t.NeedsNoDeviation {
				own.squares = own.squares.plus(product(x, x))
			}
		}
		own.sum = sum
	}
}

func (t *Totals) add(more *Totals) {
	t.Rows += more.Rows
	for i := range more.Numbers {
		own, other := &t.Numbers[i], &more.Numbers[i]
		own.Count += other.Count
		own.widen(other.Min, other.Max)
		own.sum = own.sum.plus(other.sum)
		own.squares = own.squares.plus(other.squares)
	}
}

func (t *Total) widen(low, high float64) {
	if low < t.Min || math.IsNaN(t.Min) {
		t.Min = low
	}
	if high > t.Max || math.IsNaN(high) {
		t.Max = high
	}
}

// Sum does not depend on the order of the numbers.
func (t *Total) Sum() float64 { return t.sum.rounded() }

// Deviation is that of a sample of two or more. It is not finite if a number or its square is not.
func (t *Total) Deviation() float64 {
	if t.Min == t.Max {
		return t.Max - t.Min
	}
	count := float64(t.Count)
	// The mean's square takes away all that the numbers have in common, which needs the extra digits.
	mean := wide{high: t.sum.high / count}
	mean.low = t.sum.plus(product(-mean.high, count)).rounded() / count
	shared := product(-mean.high, t.sum.high)
	shared.low -= mean.high*t.sum.low + mean.low*t.sum.high
	return math.Sqrt(max(0, t.squares.plus(shared).rounded()) / (count - 1))
}

// wide is a number of about 32 digits. The low part has what rounding has taken from the high one.
type wide struct{ high, low float64 }

func (a wide) plus(b wide) wide {
	high := a.high + b.high
	taken := high - a.high
	return wide{high, a.low + b.low + ((a.high - (high - taken)) + (b.high - taken))}
}

func product(a, b float64) wide {
	high := float64(a * b)
	return wide{high, math.FMA(a, b, -high)}
}

func (a wide) rounded() float64 {
	if math.IsInf(a.high, 0) {
		return a.high
	}
	return a.high + a.low
}

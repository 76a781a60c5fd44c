package history

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

type event struct {
	key, value string
	time       int64
	number     float64
}

func (e event) row() *Row {
	row := &Row{Key: KeyOf([]byte(e.key)), Cells: []uint64{uint64(e.time), math.Float64bits(e.number)}, Distinct: []Key{{}}}
	if e.value != "" {
		row.Distinct[0] = KeyOf([]byte(e.key + " " + e.value))
	} else {
		row.Cells[1] = NullBits
	}
	return row
}

func TestARowSeesWhatAScanOfTheEarlierOnesFinds(t *testing.T) {
	random := testkit.Random()
	for range 30 {
		length, late, excludesRow := random.Int64N(1<<random.IntN(12)), random.Int64N(1<<random.IntN(10)), random.IntN(2) == 0
		keys, values := 1+random.IntN(1<<random.IntN(8)), 2+random.IntN(1<<random.IntN(9))
		w := New(length, excludesRow, 1, 1)
		var earlier []event
		var newest int64
		for range 1500 {
			e := event{key: fmt.Sprint(random.IntN(keys)), time: newest + random.Int64N(3), number: float64(random.IntN(99) - 50)}
			if random.IntN(3) == 0 {
				e.time = newest - random.Int64N(late+1)
			}
			if value := random.IntN(values); value > 0 {
				e.value = fmt.Sprint(value)
			}
			isKept := random.IntN(10) > 0
			inRange := slices.DeleteFunc(slices.Clone(earlier), func(o event) bool {
				return o.key != e.key || o.time < e.time-length || o.time > e.time
			})
			if !excludesRow {
				inRange = append(inRange, e)
			}
			if isKept {
				newest = max(newest, e.time)
				earlier = append(earlier, e)
			}
			var seen Seen
			w.See(e.row(), &seen, isKept, newest-late)
			wantSeen(t, &seen, inRange)
			if random.IntN(100) == 0 {
				w.Sweep(newest - late)
			}
		}
		w.Sweep(newest + length + 1)
		testkit.Equal(t, "keys and bytes that are left", []int{w.Keys(), w.Bytes}, []int{0, 0})
	}
}

func wantSeen(t *testing.T, seen *Seen, inRange []event) {
	t.Helper()
	distinct, count, sum, low, high := map[string]bool{}, 0.0, 0.0, 99.0, -99.0
	for _, e := range inRange {
		if e.value != "" {
			distinct[e.value] = true
			count, sum, low, high = count+1, sum+e.number, min(low, e.number), max(high, e.number)
		}
	}
	total := seen.Numbers[0]
	got := [...]float64{float64(seen.Rows), float64(seen.Distinct[0]), float64(total.Count), total.Sum(), total.Min, total.Max}
	want := [...]float64{float64(len(inRange)), float64(len(distinct)), count, sum, low, high}
	if got != want && (count > 0 || [4]float64(got[:]) != [4]float64(want[:])) {
		t.Fatalf("rows, distinct, count, sum, min and max are %v, not %v", got, want)
	}
}

func TestSumsAndDeviationsAreExactBesideLargeNumbers(t *testing.T) {
	random := testkit.Random()
	draws := map[string]func(time int64) float64{
		"that cancel":    func(time int64) float64 { return []float64{1e15, random.Float64(), -1e15}[time%3] },
		"that are times": func(int64) float64 { return 1.8e9 + random.Float64()/1000 },
	}
	for name, draw := range draws {
		const length = 299
		w := New(length, false, 1, 0)
		var numbers []float64
		for time := range int64(900) {
			numbers = append(numbers, draw(time))
			var seen Seen
			w.See(&Row{Key: KeyOf(nil), Cells: []uint64{uint64(time), math.Float64bits(numbers[time])}}, &seen, true, time)
			if time < length || time%10 > 0 {
				continue
			}
			sum, deviation := exactly(numbers[time-length:])
			if own := seen.Numbers[0]; math.Abs(own.Sum()/sum-1) > 1e-12 || math.Abs(own.Deviation()/deviation-1) > 1e-5 {
				t.Fatalf("numbers %s: got %v and %v, want %v and %v", name, own.Sum(), own.Deviation(), sum, deviation)
			}
		}
	}
}

func exactly(numbers []float64) (sum, deviation float64) {
	total, squares, count := new(big.Rat), new(big.Rat), big.NewRat(int64(len(numbers)), 1)
	for _, number := range numbers {
		x := new(big.Rat).SetFloat64(number)
		total.Add(total, x)
		squares.Add(squares, x.Mul(x, x))
	}
	sum, _ = total.Float64()
	spread, _ := squares.Sub(squares, total.Quo(total.Mul(total, total), count)).Float64()
	return sum, math.Sqrt(spread / float64(len(numbers)-1))
}

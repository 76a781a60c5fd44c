package drift

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire"
)

// The PSI itself is compared with numpy's in integration/real.

// draw gives a number, a text, or nil for a null.
type draw func() any

func featureOf(name string, rows int, next draw) result.Feature {
	f := result.Feature{Name: name}
	for range rows {
		switch value := next().(type) {
		case float64:
			f.Numbers = append(f.Numbers, value)
		case string:
			f.Texts = append(f.Texts, value)
		default:
			f.Nulls++
		}
	}
	return f
}

func baselineOf(features ...result.Feature) *Baseline {
	builder := NewBuilder(1 << 30)
	builder.Add(Sample{features: features})
	return builder.Finish("1")
}

func compare(then, now result.Feature) Comparison {
	baseline := baselineOf(then)
	return baseline.Compare(baseline.Count(Sample{features: []result.Feature{now}, weight: 1}), 0)[0]
}

func always(value any) draw { return func() any { return value } }

func mix(random *rand.Rand, share float64, first, other draw) draw {
	return func() any {
		if random.Float64() < share {
			return first()
		}
		return other()
	}
}

func categories(random *rand.Rand, count int) draw {
	return func() any { return fmt.Sprint("c", random.IntN(count)) }
}

func TestTwoSamplesOfOneDistributionPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	normal := func() any { return random.NormFloat64() }
	zipf := rand.NewZipf(random, 1.2, 2, 399)
	draws := []draw{
		normal, mix(random, 0.03, always(nil), normal), mix(random, 0.9, always(0.0), normal),
		func() any { return float64(random.IntN(7)) }, categories(random, 4), categories(random, 40),
		categories(random, 400), categories(random, 1e9), func() any { return fmt.Sprint("c", zipf.Uint64()) },
	}
	sizes := [][2]int{{100, 100}, {300, 300}, {200, 3000}, {3000, 200}, {2000, 2000}}
	if testing.Short() {
		sizes = sizes[:1]
	}
	for _, rows := range sizes {
		failed := 0
		for range 100 {
			drifts := func(d draw) bool {
				return compare(featureOf("x", rows[0], d), featureOf("x", rows[1], d)).Verdict == Drifted
			}
			if slices.ContainsFunc(draws, drifts) {
				failed++
			}
		}
		t.Logf("%v rows: %d of 100 draws pass", rows, 100-failed)
		testkit.Equal(t, "at most one fails", failed <= 1, true)
	}
}

func TestAccidentsAreFoundInAFewHundredRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	income := func() any { return math.Exp(10 + random.NormFloat64()) }
	flag := func(share float64) draw { return mix(random, share, always(1.0), always(0.0)) }
	for name, c := range map[string][2]draw{
		"a hundred times as large":  {income, func() any { return 100 * income().(float64) }},
		"all null":                  {income, always(nil)},
		"null no more":              {always(nil), income},
		"words for numbers":         {income, always("high")},
		"infinite":                  {income, always(math.Inf(1))},
		"finite again":              {mix(random, 0.5, always(math.Inf(-1)), income), income},
		"a common flag is gone":     {flag(0.95), always(0.0)},
		"a rare flag is everywhere": {flag(0.05), always(1.0)},
		"a constant has fallen":     {always(5.0), always(4.0)},
		"few categories renamed":    {categories(random, 4), func() any { return "new " + categories(random, 4)().(string) }},
		"400 categories renamed":    {categories(random, 400), func() any { return "new " + categories(random, 400)().(string) }},
		"400 categories made one":   {categories(random, 400), always("c7")},
	} {
		for rows, want := range map[int]Verdict{99: TooFewRows, 300: Drifted} {
			got := compare(featureOf("x", 1000, c[0]), featureOf("x", rows, c[1]))
			testkit.Equal(t, fmt.Sprint(name, " in ", rows, " rows"), got.Verdict, want)
		}
	}
}

func TestALargeBaselineCountsFromItsStartToItsEnd(t *testing.T) {
	builder, next := NewBuilder(0), 0.0
	count := func() any { next++; return next }
	for range 100 {
		builder.Add(Sample{features: []result.Feature{featureOf("x", 1000, count)}})
	}
	b := builder.Finish("1").byName["x"]
	testkit.Equal(t, "rows", total(b.rows), 100_000)
	testkit.Equal(t, fmt.Sprint("the median is near the middle: ", b.edges), math.Abs(b.edges[4]-50_000) < 5000, true)
}

func TestTalliesAddUpAndSurviveAJobsState(t *testing.T) {
	random := testkit.Random()
	values := mix(random, 0.1, always(math.Inf(1)), mix(random, 0.1, categories(random, 2), func() any { return float64(random.IntN(99)) }))
	baseline := baselineOf(featureOf("x", 500, values))
	first, second := featureOf("x", 200, values), featureOf("x", 200, values)
	count := func(features ...result.Feature) Tallies { return baseline.Count(Sample{features: features, weight: 2}) }
	stored, err := json.Marshal(count(first))
	testkit.Must(t, err)
	var resumed Tallies
	testkit.Must(t, json.Unmarshal(stored, &resumed))
	testkit.Equal(t, "tallies", resumed.Plus(count(second)), count(first, second))
}

func TestTheRadixSortSorts(t *testing.T) {
	random, numbers := testkit.Random(), []float64{math.Inf(1), 0, math.Inf(-1)}
	for range 1000 {
		numbers = append(numbers, rounded(random.NormFloat64()*math.Pow10(random.IntN(60)-30)))
	}
	want := slices.Sorted(slices.Values(numbers))
	roundAndSort(numbers)
	testkit.Equal(t, "numbers", numbers, want)
}

func TestNeighbouringBinsHaveOtherLabels(t *testing.T) {
	testkit.Equal(t, "labels", labelsBetween([]float64{1.7e9 + 1, 1.7e9 + 20}), []string{"up to 1,700,000,000", "1,700,000,000 to 1,700,000,020", "over 1,700,000,020"})
	testkit.Equal(t, "labels", labelsBetween([]float64{math.Nextafter(0, -1), 0, 0.12345}), []string{"under 0", "0", "0 to 0.123", "over 0.123"})
}

// rows stand in for a message of one feature, x.
type rows struct {
	count int
	next  draw
}

func (r rows) Rows() int { return r.count }

func (r rows) Features(chosen []int) []result.Feature {
	return []result.Feature{featureOf("x", len(chosen), r.next)}
}

func send(w *Watch, version string, count int, next draw) {
	for range count / 10 {
		t := &result.Table{Given: rows{10, next}}
		t.Schema = &table.Schema{Fields: []*table.Field{table.NewField(wire.ErrorColumn, table.Utf8)}}
		w.Note(t, version)
	}
}

func TestAFeatureThatTurnsAllNullIsAProblem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := NewWatch(nil, 0, metrics.Discard())
	send(w, "1", 500, always(1.0))
	send(w, "1", 90, always(nil))
	testkit.Must(t, w.Warning())
	send(w, "1", 10, always(nil))
	testkit.WantError(t, w.Warning(), `null for "x"`)
	send(w, "1", 10, always(1.0))
	testkit.Must(t, w.Warning())

	seldom := NewWatch(nil, 0, metrics.Discard())
	for range 500 {
		send(seldom, "1", 100, mix(random, 0.01, always(1.0), always(nil)))
		testkit.Must(t, seldom.Warning())
	}
	never := NewWatch(nil, 0, metrics.Discard())
	send(never, "1", 1000, always(nil))
	testkit.WantError(t, never.Warning(), `"x"`)
}

func TestDriftInAStreamComesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := testkit.Random()
		usual, profiles := func() any { return random.NormFloat64() }, 0
		w := NewWatch(func(context.Context) (*Baseline, error) {
			profiles++
			baseline := baselineOf(featureOf("x", 2000, usual))
			baseline.Version = fmt.Sprint(profiles)
			return baseline, nil
		}, 0, metrics.Discard())
		testkit.Must(t, w.Start(t.Context()))
		send(w, "1", 1000, usual)
		testkit.Must(t, w.Warning())
		send(w, "1", 1000, always(9.0))
		testkit.WantError(t, w.Warning(), `"x" (PSI `)
		for range 2 {
			time.Sleep(period)
			send(w, "1", 1000, usual)
		}
		testkit.Must(t, w.Warning())

		send(w, "2", 10, usual)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		w.Run(ctx)
		testkit.Equal(t, "how often the baseline was scored", profiles, 2)
	})
}

package drift

import (
	"math/rand/v2"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Baseline has the bins of each feature and of the score, and how its own rows fill them. It never changes.
type Baseline struct {
	// Version is that of the model that has scored it.
	Version   string
	scoreName string
	bins      []*bins
	byName    map[string]*bins
}

// Layout is the same for baselines that have the same bins, and empty for nil.
func (b *Baseline) Layout() string {
	if b == nil {
		return ""
	}
	var all []any
	for _, own := range b.bins {
		all = append(all, own.name, own.labels)
	}
	return stored.Hash(all...)
}

// Builder makes a Baseline of samples that have every row. The same rows in the same order give the same one.
type Builder struct {
	maxBytes  int
	chance    *rand.Rand
	scoreName string
	columns   []*column
	byName    map[string]*column
}

// column is all that a baseline has had of one feature.
type column struct {
	name          string
	isCategorical bool
	numbers       reservoir[float64]
	texts         reservoir[string]
	nulls, others int
	unknown       int64
}

// reservoir keeps a fair sample of the values.
type reservoir[T any] struct {
	kept []T
	seen int
}

func (r *reservoir[T]) add(values []T, room int, chance *rand.Rand) {
	if r.kept == nil && len(values) > 0 {
		r.kept = make([]T, 0, room)
	}
	if len(r.kept) == r.seen {
		fitting := min(len(values), max(0, room-r.seen))
		r.kept = append(r.kept, values[:fitting]...)
		r.seen += fitting
		values = values[fitting:]
	}
	for _, value := range values {
		r.seen++
		if at := chance.IntN(r.seen); at < len(r.kept) {
			r.kept[at] = value
		}
	}
}

// weight is how many rows each value that is kept stands for.
func (r *reservoir[T]) weight() float64 { return float64(r.seen) / float64(max(1, len(r.kept))) }

// NewBuilder keeps fewer values of each feature if there are many features.
func NewBuilder(maxBytes int) *Builder {
	return &Builder{maxBytes: maxBytes, chance: rand.New(rand.NewPCG(1, 1)), byName: map[string]*column{}}
}

// Add takes the next rows.
func (b *Builder) Add(s Sample) {
	const leastValues, mostValues, valueBytes = 1000, 100_000, 16
	if s.scoreName != "" {
		b.scoreName = s.scoreName
	}
	for _, f := range s.features {
		b.declare(f)
	}
	room := min(max(b.maxBytes/valueBytes/max(1, len(b.columns)), leastValues), mostValues)
	for _, f := range s.features {
		c := b.byName[f.Name]
		c.numbers.add(f.Numbers, room, b.chance)
		c.texts.add(f.Texts, room, b.chance)
		c.nulls += f.Nulls
		c.others += f.Others
	}
	for _, count := range s.counts {
		if c := b.byName[count.Feature]; c != nil {
			c.unknown += count.Unknown
		}
	}
}

func (b *Builder) declare(f result.Feature) {
	if b.byName[f.Name] == nil {
		b.byName[f.Name] = &column{name: f.Name, isCategorical: f.IsCategorical}
		b.columns = append(b.columns, b.byName[f.Name])
	}
}

// Finish takes the version of the model.
func (b *Builder) Finish(version string) *Baseline {
	baseline := &Baseline{Version: version, scoreName: b.scoreName, byName: map[string]*bins{}}
	if b.byName[b.scoreName] != nil {
		baseline.scoreName += " (score)"
	}
	var sorting parallel.Queue[*bins]
	for _, c := range b.columns {
		sorting.Start(func() *bins { return newBins(c) })
	}
	for _, c := range b.columns {
		baseline.byName[c.name] = sorting.Take()
		baseline.bins = append(baseline.bins, baseline.byName[c.name])
	}
	return baseline
}

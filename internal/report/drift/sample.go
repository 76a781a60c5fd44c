// Package drift compares the features and the scores of rows with those of a baseline.
package drift

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

// scoreKey stands for the score among the names of features.
const scoreKey = ""

// Sample is some rows of a result, and outlasts it.
type Sample struct {
	features []result.Feature
	// scoreName is that of the score's column.
	scoreName string
	// weight is how many rows each stands for.
	weight int
	counts []result.Count
}

// Take chooses one row in so many, by the seed. A row that has failed gives its features, and no score.
func Take(t *result.Table, every int, seed uint64) Sample {
	s := Sample{weight: every, counts: slices.Clone(t.Counts)}
	s.features = t.Given.Features(choose(t.Given.Rows(), every, seed))
	own, _ := scores.Find(t)
	at := own.Score
	if at < 0 {
		at = own.Class
	}
	if at < 0 {
		return s
	}
	score := result.Feature{Name: scoreKey}
	var values []float64
	for _, index := range choose(t.Rows(), every, seed) {
		row := t.Row(index)
		values = own.Values(values[:0], row)
		switch {
		case row.Failed():
		case len(values) > 0 && !math.IsNaN(scores.Headline(values)):
			score.Numbers = append(score.Numbers, scores.Headline(values))
		case own.Score < 0 && own.Has(row):
			const maxBytes = 200
			label := table.AppendText(nil, &row.Columns[at], row.At)
			score.Texts = append(score.Texts, string(label[:min(len(label), maxBytes)]))
		default:
			score.Nulls++
		}
	}
	s.scoreName = t.Schema.Fields[at].Name
	s.features = append(s.features, score)
	return s
}

// choose takes one of each run of so many rows by chance, as rows may repeat with just that period.
func choose(rows, every int, seed uint64) []int {
	chosen := make([]int, 0, rows/every+1)
	chance := rand.NewPCG(seed, 0)
	for row := 0; row < rows; row += every {
		offset := 0
		if every > 1 {
			offset = int(chance.Uint64() % uint64(every))
		}
		if row+offset < rows {
			chosen = append(chosen, row+offset)
		}
	}
	return chosen
}

package trees

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

// drawTree appends a tree whose splits are on small whole numbers, and returns its root.
func drawTree(t *rapid.T, nodes *[]Node, features, depth int) int {
	at := len(*nodes)
	*nodes = append(*nodes, Node{Leaf: true, Value: rapid.Float64Range(-1, 1).Draw(t, "value"), Cover: float64(rapid.IntRange(1, 9).Draw(t, "cover"))})
	if depth == 0 {
		return at
	}
	left := drawTree(t, nodes, features, depth-1)
	right := drawTree(t, nodes, features, rapid.IntRange(0, min(2, depth-1)).Draw(t, "depth"))
	(*nodes)[at] = Node{
		Feature: rapid.IntRange(0, features-1).Draw(t, "feature"), Left: left, Right: right,
		Cover:       (*nodes)[left].Cover + (*nodes)[right].Cover,
		MissingLeft: rapid.Bool().Draw(t, "missing"), Threshold: float32(rapid.IntRange(0, 4).Draw(t, "threshold")),
		Categorical: rapid.Bool().Draw(t, "categorical"), RightCategories: []int{rapid.IntRange(0, 3).Draw(t, "code")},
	}
	return at
}

// meanKnowing is the tree's mean when only the features in the set are known.
func meanKnowing(nodes []Node, at int, row []float32, known uint) float64 {
	n := nodes[at]
	if n.Leaf {
		return n.Value
	}
	left, right := meanKnowing(nodes, n.Left, row, known), meanKnowing(nodes, n.Right, row, known)
	value := row[n.Feature]
	goesLeft := value < n.Threshold
	switch {
	case known>>n.Feature&1 == 0:
		return (left*nodes[n.Left].Cover + right*nodes[n.Right].Cover) / n.Cover
	case isNaN(value):
		goesLeft = n.MissingLeft
	case n.Categorical:
		goesLeft = !slices.Contains(n.RightCategories, int(value))
	}
	return map[bool]float64{true: left, false: right}[goesLeft]
}

func TestContributionsAreShapleyValuesByTheirDefinition(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		features := rapid.IntRange(1, 10).Draw(t, "features")
		var nodes []Node
		drawTree(t, &nodes, features, rapid.IntRange(0, 20).Draw(t, "depth"))
		forest, err := New(features, []float64{0.25}, []Tree{{Nodes: nodes}})
		testkit.Must(t, err)
		row := rapid.SliceOfN(rapid.SampledFrom([]float32{0, 1, 2, 3, float32(math.NaN())}), features, features).Draw(t, "row")

		means := make([]float64, 1<<features)
		for known := range means {
			means[known] = meanKnowing(nodes, 0, row, uint(known))
		}
		want, ownerOf := make([]float64, features), make([]int, features)
		for feature := range want {
			ownerOf[feature] = feature
			for known, mean := range means {
				if size := float64(bits.OnesCount(uint(known))); known>>feature&1 == 0 {
					weight := math.Gamma(size+1) * math.Gamma(float64(features)-size) / math.Gamma(float64(features)+1)
					want[feature] += weight * (means[known|1<<feature] - mean)
				}
			}
		}
		want = append(want, 0.25+means[0])
		if got := forest.Explain(row, ownerOf, features); !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

package trees

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

// walk is the plain reading of a tree.
func walk(nodes []Node, row []float32) float32 {
	node := nodes[0]
	for !node.Leaf {
		value := row[node.Feature]
		left := value < node.Threshold
		if node.Categorical {
			left = value < 0 || value > 1000 || !slices.Contains(node.RightCategories, int(value))
		}
		if math.IsNaN(float64(value)) {
			left = node.MissingLeft
		}
		if left {
			node = nodes[node.Left]
		} else {
			node = nodes[node.Right]
		}
	}
	return float32(node.Value)
}

var awkward = []float32{
	0, float32(math.Copysign(0, -1)), 1, math.Nextafter32(1, 0), math.Nextafter32(1, 2), -1, -0.5, 2, 31, 32, 63, 64,
	math.SmallestNonzeroFloat32, -math.SmallestNonzeroFloat32, math.MaxFloat32, float32(math.Inf(1)), float32(math.Inf(-1)),
}

func drawNodes(t *rapid.T, features int) []Node {
	nodes := []Node{{Leaf: true}}
	for range rapid.IntRange(0, 25).Draw(t, "splits") {
		at := rapid.IntRange(0, len(nodes)-1).Draw(t, "node")
		if !nodes[at].Leaf {
			at = len(nodes) - 1
		}
		nodes[at] = Node{
			Feature: rapid.IntRange(0, features-1).Draw(t, "feature"), Left: len(nodes) + 1, Right: len(nodes),
			MissingLeft: rapid.Bool().Draw(t, "missing"), Threshold: rapid.SampledFrom(awkward).Draw(t, "threshold"),
			Categorical:     rapid.IntRange(0, 5).Draw(t, "kind") == 5,
			RightCategories: rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 2, 31, 32, 63})).Draw(t, "set"),
		}
		nodes = append(nodes, Node{Leaf: true, Value: float64(len(nodes)) / 7}, Node{Leaf: true, Value: -float64(len(nodes)) / 3})
	}
	return nodes
}

func TestBlocksScoreAsAPlainWalkDoes(t *testing.T) {
	values := rapid.SampledFrom(append([]float32{float32(math.NaN()), -float32(math.NaN())}, awkward...))
	testkit.Property(t, func(t *rapid.T) {
		const features = 3
		base, trees := []float32{0.5, -1}, make([]Tree, rapid.IntRange(0, 5).Draw(t, "trees"))
		for i := range trees {
			trees[i] = Tree{Output: i % 2, Nodes: drawNodes(t, features)}
		}
		forest, err := New(features, base, trees)
		testkit.Must(t, err)

		count := features * rapid.SampledFrom([]int{0, 1, 63, 64, 65, 130}).Draw(t, "rows")
		rows := rapid.SliceOfN(values, count, count).Draw(t, "values")
		var want []float32
		for row := range slices.Chunk(rows, features) {
			sums := slices.Clone(base)
			for _, tree := range trees {
				sums[tree.Output] += walk(tree.Nodes, row)
			}
			want = append(want, sums...)
		}
		if got := forest.Predict(rows); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestDamagedTreesAreRefused(t *testing.T) {
	leaf := Node{Leaf: true}
	for _, c := range []struct {
		want string
		tree Tree
	}{
		{"form a tree", Tree{Nodes: []Node{{Left: 0, Right: 1}, leaf}}},
		{"form a tree", Tree{Nodes: []Node{{Left: 1, Right: 7}, leaf}}},
		{"feature 2 of 2", Tree{Nodes: []Node{{Feature: 2, Left: 1, Right: 2}, leaf, leaf}}},
		{"categories", Tree{Nodes: []Node{{Categorical: true, RightCategories: []int{-1}, Left: 1, Right: 2}, leaf, leaf}}},
		{"no output", Tree{Output: 1, Nodes: []Node{leaf}}},
	} {
		_, err := New(2, []float32{0}, []Tree{c.tree})
		testkit.WantError(t, err, c.want)
	}
}

func BenchmarkPredict(b *testing.B) {
	const features, depth, count, rows = 30, 6, 300, 4096
	random := rand.New(rand.NewPCG(1, 1))
	trees := make([]Tree, count)
	for i := range trees {
		for n := range 2<<depth - 1 {
			trees[i].Nodes = append(trees[i].Nodes, Node{
				Leaf: n >= 1<<depth-1, Value: random.Float64(), Feature: random.IntN(features),
				Left: 2*n + 1, Right: 2*n + 2, MissingLeft: random.IntN(2) == 0, Threshold: random.Float32(),
			})
		}
	}
	forest, err := New(features, []float32{0}, trees)
	testkit.Must(b, err)
	values := make([]float32, rows*features)
	for i := range values {
		values[i] = random.Float32()
	}
	for b.Loop() {
		forest.Predict(values)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows*count), "ns/tree/row")
}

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
			left = value < 0 || value > 100000 || !slices.Contains(node.RightCategories, int(value))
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
	0, float32(math.Copysign(0, -1)), 1, math.Nextafter32(1, 0), math.Nextafter32(1, 2), -1, -0.5, 2, 31, 32, 63, 64, maxVectorCode - 1, maxVectorCode,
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
			RightCategories: rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 2, 31, 32, 63, 64, maxVectorCode - 1, maxVectorCode})).Draw(t, "set"),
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

		count := features * rapid.SampledFrom([]int{0, 1, 19, 20, 127, 128, 129, 150}).Draw(t, "rows")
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

func TestAValueFindsItsPlaceAmongAnyNumberOfThresholds(t *testing.T) {
	random := testkit.Random()
	var stumps []Tree
	rows, want := []float32{float32(math.NaN())}, []float32{0}
	for count := range 2*thresholdsPerColumn + 2 {
		threshold := float32(random.NormFloat64())
		nodes := []Node{{Threshold: threshold, MissingLeft: count%2 == 0, Left: 1, Right: 2}, {Leaf: true}, {Leaf: true, Value: 1}}
		for _, value := range []float32{threshold, math.Nextafter32(threshold, -100)} {
			rows, want = append(rows, value), append(want, 0)
			for _, earlier := range stumps {
				want[len(want)-1] += walk(earlier.Nodes, []float32{value})
			}
		}
		for i := range rows {
			want[i] += walk(nodes, rows[i:])
		}
		stumps = append(stumps, Tree{Nodes: nodes})
		forest, err := New(1, []float32{0}, stumps)
		testkit.Must(t, err)
		if got := forest.Predict(rows); !slices.Equal(got, want) {
			t.Fatalf("with %d thresholds: got %v, want %v", len(stumps), got, want)
		}
	}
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

// grow splits leaves at random, the oldest first if balanced, on a few hundred thresholds.
func grow(random *rand.Rand, features, leaves int, balanced, categorical bool) []Node {
	nodes, open := []Node{{Leaf: true}}, []int{0}
	for range leaves - 1 {
		pick := 0
		if !balanced {
			pick = random.IntN(len(open))
		}
		nodes[open[pick]] = Node{
			Feature: random.IntN(features), Left: len(nodes), Right: len(nodes) + 1, MissingLeft: random.IntN(2) == 0, Threshold: float32(random.IntN(256)),
			Categorical: categorical && random.IntN(4) == 0,
		}
		for range random.IntN(1 << random.IntN(8)) {
			if node := &nodes[open[pick]]; node.Categorical {
				node.RightCategories = append(node.RightCategories, random.IntN(256))
			}
		}
		open = append(slices.Delete(open, pick, pick+1), len(nodes), len(nodes)+1)
		nodes = append(nodes, Node{Leaf: true, Value: random.Float64()}, Node{Leaf: true, Value: random.Float64()})
	}
	return nodes
}

func randomRows(random *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		if values[i] = float32(random.IntN(520)-4) / 2; random.IntN(20) == 0 {
			values[i] = float32(math.NaN())
		}
	}
	return values
}

func TestVectorsScoreAsThePortablePathDoes(t *testing.T) {
	if !hasVectors {
		t.Skip("this processor has no vector path")
	}
	testkit.Property(t, func(t *rapid.T) {
		random, features := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.IntRange(1, 30).Draw(t, "features")
		var trees []Tree
		for i, leaves := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 3, 7, 12, 16, 24, 31, 33, 64, 65, 128, 129, 255, 256, 257}), 1, 6).Draw(t, "leaves") {
			trees = append(trees, Tree{Output: i % 2, Nodes: grow(random, features, leaves, random.IntN(2) == 0, random.IntN(2) == 0)})
		}
		rows := randomRows(random, features*rapid.IntRange(minVectorRows, 3*blockRows).Draw(t, "rows"))
		wantAllPathsAlike[float32](t, features, trees, rows)
		wantAllPathsAlike[float64](t, features, trees, rows)
	})
}

func TestATreeOfSeveralValuesScoresAsOneTreeForEach(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		const features = 5
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		nodes := grow(random, features, rapid.SampledFrom([]int{2, 64, 300, 2000}).Draw(t, "leaves"), false, false)
		negated := slices.Clone(nodes)
		var values []float64
		for i, node := range nodes {
			negated[i].Value = -node.Value
			values = append(values, node.Value, -node.Value)
		}
		together, err := New(features, []float64{0.5, -1}, []Tree{{Nodes: nodes, Values: values}})
		testkit.Must(t, err)
		apart, err := New(features, []float64{0.5, -1}, []Tree{{Nodes: nodes}, {Output: 1, Nodes: negated}})
		testkit.Must(t, err)
		together.span = 2
		rows := randomRows(random, features*rapid.IntRange(1, 3*blockRows).Draw(t, "rows"))
		testkit.Equal(t, "sums", together.Predict(rows), apart.Predict(rows))
	})
}

func wantAllPathsAlike[T Sum](t *rapid.T, features int, trees []Tree, rows []float32) {
	forest, err := New(features, []T{0.5, -1}, trees)
	testkit.Must(t, err)
	widest := forest.Predict(rows)
	forest.vectors.wide = false
	forest.vectors.chooseAdders()
	testkit.Equal(t, "sums with AVX2", forest.Predict(rows), widest)
	forest.vectors = nil
	testkit.Equal(t, "portable sums", forest.Predict(rows), widest)
}

func TestSigmoidIsAsGoodAsFloat32(t *testing.T) {
	sums := append([]float32{float32(math.NaN()), -1e30}, awkward...)
	for x := -110.0; x < 110; x += 0.00731 {
		sums = append(sums, float32(x))
	}
	got := slices.Clone(sums)
	Sigmoid(got)
	for i, sum := range sums {
		want := 1 / (1 + math.Exp(-float64(sum)))
		if math.Abs(float64(got[i])-want) > 2.5e-7*want+1e-38 || isNaN(got[i]) != isNaN(sum) {
			t.Fatalf("the sigmoid of %v is %v, not %v", sum, want, got[i])
		}
		if Sigmoid(sums[i : i+1]); math.Float32bits(sums[i]) != math.Float32bits(got[i]) {
			t.Fatalf("%v gives %v alone, and %v in a batch", sum, sums[i], got[i])
		}
	}
}

func BenchmarkPredict(b *testing.B) {
	const features, rows = 30, 4096
	for _, c := range []struct {
		name          string
		count, leaves int
		categorical   bool
	}{{"20x64", 20, 64, false}, {"300x64", 300, 64, false}, {"300x256", 300, 256, false}, {"deep", 50, 2000, false}, {"categorical", 300, 64, true}} {
		b.Run(c.name, func(b *testing.B) {
			random, trees := rand.New(rand.NewPCG(1, 1)), make([]Tree, c.count)
			for i := range trees {
				trees[i].Nodes = grow(random, features, c.leaves, c.leaves < 1000, c.categorical)
			}
			forest, err := New(features, []float32{0}, trees)
			testkit.Must(b, err)
			values := randomRows(random, rows*features)
			for b.Loop() {
				forest.Predict(values)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows*c.count), "ns/tree/row")
		})
	}
}

package lightgbm

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// small.txt is two trees that LightGBM 4.7 saved, without its list of parameters.
// The scores are compared with LightGBM's in integration.
func small(t testing.TB) string { return string(testkit.ReadFile(t, "testdata/small.txt")) }

func TestLineEndsAndAByteOrderMarkChangeNothing(t *testing.T) {
	var replies []model.Reply
	for _, text := range []string{small(t), "\ufeff" + strings.ReplaceAll(small(t), "\n", "\r\n")} {
		testkit.Equal(t, "is LightGBM", Is([]byte(text)), true)
		m, err := Load([]byte(text))
		testkit.Must(t, err)
		testkit.Equal(t, "categories", m.Spec().Inputs[0].Features[1].Categories, strings.Split("pqrstu", ""))
		reply, err := m.Infer(t.Context(), []model.Tensor{model.NewTensor("features", []float64{math.NaN(), 0, -1, 1}, 2, 2)})
		testkit.Must(t, err)
		replies = append(replies, reply)
	}
	testkit.Equal(t, "replies", replies[1], replies[0])
}

func TestAFileCutAmongItsTreesIsRefused(t *testing.T) {
	text := small(t)
	for end := range strings.Index(text, "end of trees") {
		if _, err := Load([]byte(text[:end])); err == nil {
			t.Fatalf("the first %d bytes load", end)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(small(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Load(data); err == nil {
			width := m.Spec().Inputs[0].Shape[0]
			_, err = m.Infer(t.Context(), []model.Tensor{model.NewTensor("features", slices.Repeat([]float64{1}, 70*width), 70, width)})
			testkit.Must(t, err)
		}
	})
}

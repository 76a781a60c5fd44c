package arrowcodec

import (
	"fmt"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func givenIn(t *testing.T, codec *Codec, payload []byte) (all []string) {
	m, err := codec.decode(payload)
	testkit.Must(t, err)
	defer m.Release()
	for _, f := range m.Features([]int{0, 1}) {
		all = append(all, fmt.Sprint(f.Name, f.Numbers, f.Texts, f.Nulls, f.Others))
	}
	return all
}

func TestFeaturesAreGivenAlikeByAnyFormat(t *testing.T) {
	config := Config{Features: []string{"Zip", "day", "flag"}}
	codec, err := open(model.Spec{Takes: model.Frame}, config, quiet)
	testkit.Must(t, err)
	for _, payload := range [][]byte{
		testkit.Stream(t, col("zip", texts, `["007", "7"]`), col("day", arrow.FixedWidthTypes.Date32, `["2026-01-31", null]`), col("flag", bools, `[true, false]`)),
		testkit.Stream(t, csv("zip", `["007", "7"]`), csv("day", `["2026-01-31", "NA"]`), csv("flag", `["True", "false"]`)),
		[]byte(`[{"zip": "007", "day": "2026-01-31", "flag": true}, {"zip": 7, "day": null, "flag": 0}]`),
	} {
		testkit.Equal(t, "features", givenIn(t, codec, payload), []string{"Zip[7] [007] 0 0", "day[] [] 1 1", "flag[1 0] [] 0 0"})
	}
}

func TestAListGivesTheFeaturesThatItStandsFor(t *testing.T) {
	codec := newCodec(t, Config{Missing: []string{"-9"}, Fill: 0}, features("a", "b"))
	for _, payload := range [][]byte{
		testkit.Stream(t, col("x", arrow.ListOf(float8), `[[1, -9], [2, 3]]`)),
		[]byte(`[{"x": [1, -9]}, {"a": "2", "b": 3}]`),
	} {
		testkit.Equal(t, "features", givenIn(t, codec, payload), []string{"a[1 2] [] 0 0", "b[3] [] 1 0"})
	}
}

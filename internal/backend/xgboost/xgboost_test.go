package xgboost

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"log/slog"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/format/ipc"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// The archives in testdata come from real XGBoost, through write_fixtures.py.
func archives(t testing.TB, pattern string) map[string]fs.FS {
	paths, _ := filepath.Glob("testdata/xgboost-" + pattern + ".zip")
	if len(paths) == 0 {
		t.Fatalf("no fixtures for %s", pattern)
	}
	opened := map[string]fs.FS{}
	for _, path := range paths {
		data := testkit.ReadFile(t, path)
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		testkit.Must(t, err)
		opened[filepath.Base(path)] = archive
	}
	return opened
}

func read(t testing.TB, archive fs.FS, name string) []byte {
	data, err := fs.ReadFile(archive, name)
	testkit.Must(t, err)
	return data
}

func load(t *testing.T, archive fs.FS, name string, choice Trees) *Model {
	m, err := Load(read(t, archive, name), choice)
	testkit.Must(t, err)
	return m
}

// difference is the largest gap between our predictions and XGBoost's.
func difference(t *testing.T, m *Model, stream []byte) float64 {
	planned, err := arrowcodec.NewPlan(m.Spec(), arrowcodec.Config{})
	testkit.Must(t, err)
	codec := arrowcodec.New(planned, slog.New(slog.DiscardHandler))
	rows, err := ipc.ParseOwn(stream)
	testkit.Must(t, err)
	message, err := codec.Bind(rows)
	testkit.Must(t, err)
	testkit.Equal(t, "failed rows", message.Failed(), 0)
	var batch arrowcodec.Batch
	batch.Add(message, 0, message.Rows())
	reply, err := m.Infer(t.Context(), batch.Tensors())
	testkit.Must(t, err)
	_, err = codec.Check(reply, message.Rows())
	testkit.Must(t, err)

	var want []float64
	for _, cell := range testkit.ReadStream(t, stream).Cells["expected"] {
		var row []float64
		testkit.Must(t, json.Unmarshal([]byte(cell), &row))
		want = append(want, row...)
	}
	got, largest := model.Values[float32](reply.Outputs[0]), 0.0
	if len(got) != len(want) || len(got) == 0 {
		t.Fatalf("got %d predictions, want %d", len(got), len(want))
	}
	for i := range want {
		largest = max(largest, math.Abs(float64(got[i]-float32(want[i]))))
	}
	return largest
}

func TestPredictionsEqualXGBoosts(t *testing.T) {
	tested, largest := map[string]bool{"reg:linear": true}, 0.0
	for version, archive := range archives(t, "*") {
		streams, _ := fs.Glob(archive, "*.arrows")
		for _, stream := range streams {
			name := strings.TrimSuffix(stream, ".arrows")
			tested[strings.Replace(name, "_", ":", 1)] = true
			for _, file := range []string{name + ".json", name + ".ubj"} {
				t.Run(version+"/"+file, func(t *testing.T) {
					gap := difference(t, load(t, archive, file, ""), read(t, archive, stream))
					if largest = max(largest, gap); gap > 1e-5 || math.IsNaN(gap) {
						t.Fatalf("off by %g", gap)
					}
				})
			}
		}
	}
	for name := range objectives {
		if !tested[name] {
			t.Errorf("no fixture for %s", name)
		}
	}
	t.Logf("largest difference: %g", largest)
}

func TestEarlyStoppingSaysWhichTreesAndCanBeOverridden(t *testing.T) {
	const sklearn, booster = "early_stopping_sklearn", "early_stopping_booster"
	for _, archive := range archives(t, "*") {
		testkit.WantText(t, load(t, archive, sklearn+".json", "").Notes[0], "using the first", "Options.Trees all")
		testkit.WantText(t, load(t, archive, booster+".json", "").Notes[0], "using all", "Options.Trees best")
		if difference(t, load(t, archive, sklearn+".ubj", AllTrees), read(t, archive, booster+".arrows")) > 1e-5 ||
			difference(t, load(t, archive, booster+".ubj", BestTrees), read(t, archive, sklearn+".arrows")) > 1e-5 {
			t.Fatal("Options.Trees did not give the other interface's predictions")
		}
	}
}

func TestGarbledCategoriesAreNotUsed(t *testing.T) {
	for _, archive := range archives(t, "3.[1-3].*") {
		m := load(t, archive, "accents.json", "")
		if got := m.Spec().Inputs[0].Features[0]; got.Categories != nil || !got.Categorical {
			t.Fatalf("got %+v", got)
		}
		testkit.WantText(t, m.Notes[0], "garbles", `"town"`)
	}
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	for _, archive := range archives(t, "[23].*") {
		valid := read(t, archive, "count_poisson.json")
		for want, data := range map[string][]byte{
			`"gblinear"`:           read(t, archive, "gblinear.ubj"),
			`"multi_output_tree"`:  read(t, archive, "multi_output_tree.json"),
			`"reg:expectileerror"`: bytes.Replace(valid, []byte("count:poisson"), []byte("reg:expectileerror"), 1),
			"old binary format":    []byte("binf\x00\x00\x00?"),
			"a dump":               []byte(`[{"nodeid": 0}]`),
			"no XGBoost model":     []byte(`{"name": "x"}`),
			"damaged":              valid[:len(valid)/2],
			"cut short":            read(t, archive, "dart.ubj")[:900],
		} {
			_, err := Load(data, "")
			testkit.WantError(t, err, want)
		}
	}
}

func loadAndScore(t *testing.T, data []byte) {
	m, err := Load(data, "")
	if err != nil {
		return
	}
	width := m.Spec().Inputs[0].Shape[0]
	reply, err := m.Infer(t.Context(), []model.Tensor{model.NewTensor("features", make([]float32, width), 1, width)})
	if err != nil || reply.Outputs[0].Shape[0] != 1 {
		t.Fatalf("got %v, %v", reply, err)
	}
}

func TestChangedBytesNeverPanic(t *testing.T) {
	random := testkit.Random()
	for _, archive := range archives(t, "3.4.*") {
		for _, name := range []string{"dart.json", "dart.ubj"} {
			original := read(t, archive, name)
			for range 1500 {
				data := bytes.Clone(original)
				data[random.IntN(len(data))] = "\x00\xff-19"[random.IntN(5)]
				loadAndScore(t, data)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, archive := range archives(f, "3.4.*") {
		f.Add(read(f, archive, "accents.json"))
		f.Add(read(f, archive, "accents.ubj"))
	}
	f.Fuzz(loadAndScore)
}

// In 1.7, XGBRegressor(missing=0) saves that among the attributes, and its predict treats 0 as NaN.
func TestAStoredMissingValueIsScoredAsNaN(t *testing.T) {
	data := string(testkit.ReadFile(t, "../../../examples/penguins.json"))
	predict := func(data string, value float32) []float32 {
		m, err := Load([]byte(data), "")
		testkit.Must(t, err)
		width := m.Spec().Inputs[0].Shape[0]
		reply, err := m.Infer(t.Context(), []model.Tensor{model.NewTensor("", slices.Repeat([]float32{value}, width), 1, width)})
		testkit.Must(t, err)
		return model.Values[float32](reply.Outputs[0])
	}
	stored := regexp.MustCompile(`"attributes":\{.*?\},"feature_names"`).
		ReplaceAllString(data, `"attributes":{"scikit_learn":"{\"missing\": 0}"},"feature_names"`)
	nan := predict(data, float32(math.NaN()))
	testkit.Equal(t, "with the setting", predict(stored, 0), nan)
	testkit.Equal(t, "without it", slices.Equal(predict(data, 0), nan), false)
}

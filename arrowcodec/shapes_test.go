package arrowcodec

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// sent describes what the model would get for each row alone, or why the row fails.
func sent(t *testing.T, codec *Codec, describe func([]model.Tensor) string, columns ...testkit.Column) []string {
	t.Helper()
	m, err := codec.decode(testkit.Stream(t, columns...))
	testkit.Must(t, err)
	rows := make([]string, m.Rows())
	for span := range m.Unfailed() {
		for row := span.From; row < span.To; row++ {
			var batch Batch
			batch.Add(m, row, row+1)
			rows[row] = describe(batch.Tensors())
		}
	}
	for row := range rows {
		if rows[row] != "" {
			m.Fail(row, row+1, rows[row])
		}
	}
	result, err := m.resultStream(nil)
	testkit.Must(t, err)
	return testkit.ReadStream(t, result).Cells["_error"]
}

func sparseCodec(t *testing.T, config Config, keys int) *Codec {
	t.Helper()
	codec, err := open(model.Spec{Inputs: []model.TensorSpec{{Name: "x", Type: model.Float32, Shape: []int{keys}, Sparse: true}}}, config, quiet)
	testkit.Must(t, err)
	return codec
}

func entries(in []model.Tensor) string { return fmt.Sprint(in[0].Keys, model.Values[float32](in[0])) }

func TestEveryFormOfSparseRowGivesTheSameEntries(t *testing.T) {
	const pairs = `[[{"key":3,"value":0.5},{"key":0,"value":null},{"key":1,"value":2}], [], null]`
	want := []string{"[1 3] [2 0.5]", "[] []", "[] []"}
	for _, column := range []testkit.Column{
		col("x", arrow.MapOf(arrow.PrimitiveTypes.Int32, float4), pairs),
		col("x", arrow.MapOf(int64s, float8), pairs),
		col("x", arrow.ListOf(float4), "[[null,2,0,0.5], [0,0,0,0], null]"),
		csv("x", `["3:0.5 1:2", "{}", ""]`),
		csv("x", `["{\"3\": 0.5, \"1\": 2}", "[0,0,0,0]", "NA"]`),
	} {
		testkit.Equal(t, column.Type.String(), sent(t, sparseCodec(t, Config{}, 4), entries, column), want)
	}
	testkit.Equal(t, "two lists", sent(t, sparseCodec(t, Config{Features: []string{"k", "v"}}, 4), entries,
		col("v", arrow.ListOf(float4), "[[0.5,2], [], null]"), col("k", arrow.ListOf(int8s), "[[3,1], [], null]")), want)
}

func TestLargeKeysStayExact(t *testing.T) {
	const want = "[4294967297 9007199254740993] [1 2]"
	for _, column := range []testkit.Column{
		col("x", arrow.MapOf(int64s, float4), `[[{"key":"9007199254740993","value":2},{"key":"4294967297","value":1}]]`),
		csv("x", `["9007199254740993:2 4294967297:1"]`),
	} {
		testkit.Equal(t, "entries", sent(t, sparseCodec(t, Config{}, -1), entries, column)[0], want)
	}
}

func TestABadKeyFailsItsRowAlone(t *testing.T) {
	rows := sent(t, sparseCodec(t, Config{}, 4), entries, col("x", arrow.MapOf(int64s, float4),
		`[[{"key":-2,"value":1}], [{"key":1,"value":1},{"key":1,"value":2}], [{"key":4,"value":1}], [{"key":2,"value":"NaN"}], [{"key":3,"value":1}]]`))
	for row, want := range []string{"key -2 is negative", "key 1 is repeated", "key 4 is out of range", "key 2: its value is NaN", "[3] [1]"} {
		testkit.WantText(t, rows[row], want)
	}
}

func TestPaddingFollowsFromARowsOwnLength(t *testing.T) {
	config := Config{Inputs: map[string]Input{"x": {Pad: 9, PadTo: []int{2, 4}, Mask: "mask"}}}
	codec := newCodec(t, config, tensor("x", model.Int64, -1), tensor("mask", model.Int64, -1))
	rows := sent(t, codec, func(in []model.Tensor) string {
		return fmt.Sprint(model.Values[int64](in[0]), model.Values[int64](in[1]))
	},
		col("x", arrow.ListOf(int64s), "[[1], [1,null,3], [], [1,2,3,4,5], null]"))
	testkit.Equal(t, "rows", rows[:3], []string{"[1 9] [1 0]", "[1 9 3 9] [1 0 1 0]", "[9 9] [0 0]"})
	testkit.WantText(t, rows[3], `column "x"`, "has 5 values")
	testkit.WantText(t, rows[4], `column "x"`, "the list is null")
}

func TestBareNaNInACellKeepsItsPlace(t *testing.T) {
	result := scoreColumns(t, newCodec(t, Config{}, tensor("x", model.Float32, 3)), csv("x", `["[NaN, 1, 2]", "[1, Infinity, -Infinity]"]`))
	result.Want(t, "saw_x", `["NaN",1,2]|[1,"+Inf","-Inf"]`)
	testkit.WantText(t, sent(t, sparseCodec(t, Config{}, 4), entries, csv("x", `["{\"1\": NaN, \"2\": 3}"]`))[0], "key 1: its value is NaN")
}

func FuzzCells(f *testing.F) {
	for _, cell := range []string{"1,5", "[[1, NaN], [2, 3]]", `{"3": 1}`, "3:1 2:0.5", "2026-01-31T08:00:00Z", "True"} {
		f.Add(cell)
	}
	var codecs []*Codec
	for _, spec := range []model.TensorSpec{
		tensor("x", model.Float16), tensor("x", model.Int8, -1, 2), tensor("x", model.Text, -1), tensor("x", model.DateTime), tensor("x", model.JSON),
		{Name: "x", Type: model.Float32, Shape: []int{4}, Sparse: true},
	} {
		codec, err := open(model.Spec{Inputs: []model.TensorSpec{spec}}, Config{}, quiet)
		testkit.Must(f, err)
		codecs = append(codecs, codec)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		values, _ := json.Marshal([]string{cell})
		for _, codec := range codecs {
			if outcome := sent(t, codec, func([]model.Tensor) string { return "sent" }, csv("x", string(values)))[0]; outcome != "sent" {
				testkit.WantText(t, outcome, `column "x"`)
			}
		}
	})
}

func TestAnUnknownCategoryThatCountsAsMissingIsLoggedOnce(t *testing.T) {
	spec, log := features("city"), &testkit.Buffer{}
	spec.Features[0].Categories, spec.Features[0].UnknownIsNull = []string{"Oslo"}, true
	codec, err := open(echoSpec(spec), Config{}, slog.New(slog.NewTextHandler(log, nil)))
	testkit.Must(t, err)
	scoreColumns(t, codec, col("city", texts, `["Oslo", "oslo", "Rome"]`)).Want(t, "saw_x", "0|NaN|NaN")
	testkit.Equal(t, "lines", strings.Count(log.String(), "\n"), 1)
	testkit.WantText(t, log.String(), "column=city", "oslo")
}

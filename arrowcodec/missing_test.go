package arrowcodec

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestUnknownCategoriesAreCountedWhateverTheirFate(t *testing.T) {
	spec := features("c", "n")
	spec.Features[0].Categories = []string{"p", "q"}
	columns := []testkit.Column{col("c", texts, `["z", "q", null, "y"]`), col("n", float4, "[1, 2, 3, 4]")}
	for policy, want := range map[UnknownPolicy]string{
		UnknownMissing: `["NaN",1]|[1,2]|["NaN",3]|["NaN",4]`,
		UnknownReject:  `(null)|[1,2]|["NaN",3]|(null)`,
	} {
		spec.Features[0].UnknownIsNull = policy == UnknownReject
		codec := newCodec(t, Config{Unknown: policy}, spec)
		scoreColumns(t, codec, columns...).Want(t, "saw_x", want)
		testkit.Equal(t, "unknown", codec.Unknown(), map[string]int64{"c": 2})
	}
}

func TestValuesThatStandForNullsBecomeNulls(t *testing.T) {
	config := Config{Missing: []string{"-999.9", "?"}, Inputs: map[string]Input{"b": {Missing: []string{"0"}, Fill: 7}}}
	codec := newCodec(t, config, features("a", "b"))
	want := `["NaN",7]|[0,1]|["NaN",-999.9]`
	scoreColumns(t, codec, col("a", float4, "[-999.9, 0, null]"), col("b", float8, "[0, 1, -999.9]")).Want(t, "saw_x", want)
	scoreColumns(t, codec, csv("a", `["-999.90", "0", " ? "]`), csv("b", `["0.0", "1", "-999.9"]`)).Want(t, "saw_x", want)
}

func TestAFillForOneColumnLeavesTheOthersMissing(t *testing.T) {
	columns := []testkit.Column{col("A", float4, "[null]"), col("b", float4, "[null]")}
	one := map[string]Input{"A": {Fill: 0}}
	for name, codec := range map[string]*Codec{
		"a feature, by a near name": newCodec(t, Config{Inputs: one}, features("a", "b")),
		"a feature without a name":  newCodec(t, Config{Inputs: one, Features: []string{"A", "b"}}, features("", "")),
		"a part of a tensor":        newCodec(t, Config{Inputs: one, Features: []string{"A", "b"}}, tensor("x", model.Float32, 2)),
	} {
		t.Run(name, func(t *testing.T) { scoreColumns(t, codec, columns...).Want(t, "saw_x", `[0,"NaN"]`) })
	}
}

func TestANullListIsNeverSentAsAnEmptyOne(t *testing.T) {
	column := col("x", arrow.ListOf(float4), "[null, []]")
	for _, config := range []Config{{}, {Fill: 0}, {Nulls: NullsReject}} {
		config.Inputs = map[string]Input{"x": {Pad: 0}}
		for _, length := range []int{-1, 8} {
			result := scoreColumns(t, newCodec(t, config, tensor("x", model.Float32, length)), column)
			result.Want(t, "saw_x", "(null)|[0,0,0,0,0,0,0,0]")
		}
	}
	masked := Config{Nulls: NullsReject, Inputs: map[string]Input{"x": {Pad: 0, PadTo: []int{2}, Mask: "mask"}}}
	codec := newCodec(t, masked, tensor("x", model.Int64, -1), tensor("mask", model.Int64, -1))
	scoreColumns(t, codec, col("x", arrow.ListOf(int64s), "[[1, null], [1]]")).Want(t, "saw_mask", "(null)|[1,0]")
}

func TestInputsThatArePaddedUnlikeAreRefused(t *testing.T) {
	spec := echoSpec(tensor("ids", model.Int64, -1), tensor("types", model.Int64, -1))
	for _, types := range []Input{{}, {Pad: 0, PadTo: []int{4}}} {
		_, err := NewPlan(spec, Config{Inputs: map[string]Input{"ids": {Pad: 0}, "types": types}})
		testkit.WantError(t, err, `input "types" is not padded as "ids" is`)
	}
	_, err := NewPlan(spec, Config{Inputs: map[string]Input{"ids": {Pad: 0}, "types": {Pad: 1}}})
	testkit.Must(t, err)
}

func TestAFrameGetsNaNFromCSVAndNoneFromArrow(t *testing.T) {
	var log testkit.Buffer
	spec := model.Spec{Inputs: []model.TensorSpec{tensor("k", model.Text)}, DataFrame: &model.DataFrame{}}
	codec, err := open(spec, Config{}, slog.New(slog.NewTextHandler(&log, nil)))
	testkit.Must(t, err)
	show := func(in []model.Tensor) string { return string(in[0].Bytes(0)) }
	testkit.Equal(t, "CSV", sent(t, codec, show, csv("k", `["", "NULL", "a"]`)), []string{"NaN", "NaN", `"a"`})
	testkit.Equal(t, "log", log.String(), "")
	testkit.Equal(t, "Arrow", sent(t, codec, show, col("k", texts, `[null, "NULL"]`)), []string{"null", `"NULL"`})
	testkit.WantText(t, log.String(), "imputers", "Nulls = nan")
}

func TestSparkVectorsFeedDenseAndSparseInputs(t *testing.T) {
	vector := arrow.StructOf(
		arrow.Field{Name: "type", Type: int8s}, arrow.Field{Name: "size", Type: int64s, Nullable: true},
		arrow.Field{Name: "indices", Type: arrow.ListOf(int64s), Nullable: true},
		arrow.Field{Name: "values", Type: arrow.ListOf(float8), Nullable: true})
	column := col("v", vector, `[{"type": 1, "values": [1, 0, 3]}, {"type": 0, "size": 3, "indices": [1], "values": [2]},
		{"type": 0, "size": 3, "indices": [3], "values": [2]}, {"type": 0, "size": 2000000000, "indices": [], "values": []}]`)
	dense := scoreColumns(t, newCodec(t, Config{}, tensor("x", model.Float32, 3)), column)
	dense.Want(t, "saw_x", "[1,0,3]|[0,2,0]|(null)|(null)")
	wantFailed(t, dense, 2, "no sound Spark vector")
	wantFailed(t, dense, 3, "has 2000000000 values, and the model takes 3")

	sparse := tensor("x", model.Float32, -1)
	sparse.Sparse = true
	codec, err := open(model.Spec{Inputs: []model.TensorSpec{sparse}}, Config{}, quiet)
	testkit.Must(t, err)
	rows := sent(t, codec, func(in []model.Tensor) string { return fmt.Sprint(in[0].Keys, model.Values[float32](in[0])) }, column)
	testkit.Equal(t, "entries", []string{rows[0], rows[1], rows[3]}, []string{"[0 2] [1 3]", "[1] [2]", "[] []"})
}

func TestAnOutputThatWasLearntWidens(t *testing.T) {
	codec, err := open(model.Spec{Inputs: []model.TensorSpec{tensor("x", model.Float64)}}, Config{}, quiet)
	testkit.Must(t, err)
	m, err := codec.decode(testkit.Stream(t, col("x", float8, "[1, 2.5, 3]")))
	testkit.Must(t, err)
	var answers []Answer
	for row, y := range []model.Tensor{
		model.NewTensor("y", []int64{1}), model.NewTensor("y", []float64{2.5}), model.NewTensor("y", []int64{3}),
	} {
		scores, err := codec.Check(model.Reply{Outputs: []model.Tensor{y}}, 1)
		testkit.Must(t, err)
		answers = append(answers, Answer{From: row, To: row + 1, Scores: scores})
	}
	result, err := m.resultStream(answers)
	testkit.Must(t, err)
	testkit.ReadStream(t, result).Want(t, "y", "1|2.5|3")
}

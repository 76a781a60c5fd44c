package arrowcodec

import (
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var int16s = arrow.PrimitiveTypes.Int16

// typedCodec is for an echo model of one column, x, whose output is learnt.
func typedCodec(t *testing.T, wants model.DataType, config Config) *Codec {
	spec := model.Spec{Takes: model.Frame, Inputs: []model.TensorSpec{tensor("x", wants)}}
	codec, err := open(spec, config, quiet)
	testkit.Must(t, err)
	return codec
}

func TestATypedFrameGetsEachColumnInItsOwnType(t *testing.T) {
	for _, c := range []struct {
		column     testkit.Column
		wants      model.DataType
		config     Config
		kind, seen string
	}{
		{col("x", int16s, "[1, null, 3, 4]"), model.Float64, Config{}, "int16", "1|(null)|3|4"},
		{col("x", int16s, "[1, null, -9]"), model.Arrow, Config{Fill: 7, Missing: []string{"-9"}}, "int16", "1|7|7"},
		{col("x", arrow.PrimitiveTypes.Float32, "[null]"), model.Arrow, Config{Fill: "0.1"}, "float32", "0.1"},
		{col("x", arrow.Null, "[null]"), model.Arrow, Config{Fill: "none"}, "utf8", "none"},
		{col("x", arrow.ListOf(int16s), "[[1, null], null, []]"), model.Arrow, Config{}, "list", "[1,null]|(null)|[]"},
		{csv("x", `["007", "", "NULL"]`), model.Text, Config{}, "utf8", "007|(null)|(null)"},
		{csv("x", `["007", "3.0"]`), model.Int64, Config{}, "int64", "7|3"},
		{csv("x", `["7", "2"]`), model.Arrow, Config{}, "int64", "7|2"},
		{csv("x", `["007"]`), model.Int64, Config{Inputs: map[string]Input{"x": {Type: "text"}}}, "utf8", "007"},
		{csv("x", `["True", "", "false"]`), model.Arrow, Config{}, "bool", "true|(null)|false"},
	} {
		result := scoreColumns(t, typedCodec(t, c.wants, c.config), c.column)
		result.Want(t, "saw_x", c.seen)
		testkit.Equal(t, "the type of "+c.seen, result.Schema.Field(0).Type.Name(), c.kind)
	}
}

func TestATypedFrameFailsOnlyTheRowsThatDoNotFit(t *testing.T) {
	result := scoreColumns(t, typedCodec(t, model.Int64, Config{Nulls: NullsReject}), csv("x", `["1", "", "2.5", "4"]`))
	result.Want(t, "saw_x", "1|(null)|(null)|4")
	wantFailed(t, result, 1, `column "x" has a null`)
	wantFailed(t, result, 2, `"2.5" is not an integer`)
	result = scoreColumns(t, typedCodec(t, model.Arrow, Config{Fill: 0.5}), col("x", int16s, "[1]"))
	wantFailed(t, result, 0, `does not suit column "x"`)
}

func TestOnlyRowsOfLikeTypesAndCategoriesShareABatch(t *testing.T) {
	codec := typedCodec(t, model.Arrow, Config{})
	var messages []*Message
	var shapes []string
	for _, column := range []testkit.Column{
		col("x", encText, `["a", "b"]`), col("x", encText, `["a", "b", "a"]`),
		col("x", encText, `["b", "a"]`), col("x", texts, `["a"]`), col("x", int16s, "[1]"),
	} {
		m, err := codec.decode(testkit.Stream(t, column))
		testkit.Must(t, err)
		messages = append(messages, m)
		shapes = append(shapes, slices.Collect(m.Unfailed())[0].Shape)
	}
	testkit.Equal(t, "the first two share one", shapes[0], shapes[1])
	testkit.Equal(t, "batches", len(slices.Compact(slices.Sorted(slices.Values(shapes)))), 4)

	var batch Batch
	batch.Add(messages[0], 1, 2)
	batch.Add(messages[1], 1, 3)
	sent := testkit.ReadStream(t, batch.Tensors()[0].Data)
	sent.Want(t, "x", "b|b|a")
	testkit.Equal(t, "type", sent.Schema.Field(0).Type.ID(), arrow.DICTIONARY)
}

func TestTheBatchesOfAMessageMayHaveOtherCategories(t *testing.T) {
	record := func(values string) arrow.Record { return testkit.Record(t, col("x", encText, values)) }
	payload := testkit.WriteStream(t, record(`["a", "b"]`), record(`["c", "a"]`))
	score(t, typedCodec(t, model.Arrow, Config{}), payload).Want(t, "saw_x", "a|b|c|a")
}

func TestAnArrowOutputWidensWithLaterReplies(t *testing.T) {
	codec := typedCodec(t, model.Arrow, Config{})
	scoreColumns(t, codec, col("x", arrow.ListOf(arrow.Null), "[null]")).Want(t, "saw_x", "(null)")
	scoreColumns(t, codec, col("x", arrow.ListOf(int16s), "[[1]]")).Want(t, "saw_x", "[1]")
	scoreColumns(t, codec, col("x", arrow.ListOf(arrow.PrimitiveTypes.Float64), "[[0.5, 2]]")).Want(t, "saw_x", "[0.5,2]")
	scoreColumns(t, codec, col("x", arrow.Null, "[null]")).Want(t, "saw_x", "(null)")
	_, err := codec.Check(model.Reply{Outputs: []model.Tensor{model.NewTextTensor("saw_x", []string{"a"})}}, 1)
	testkit.WantError(t, err, `output "saw_x"`, "another type than before")
}

package arrowcodec

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func twoBatches(t *testing.T) []byte {
	return testkit.WriteStream(t,
		testkit.Record(t, col("x", int64s, "[1, null, 3, 4]"), col("id", encText, `["a", "b", null, "d"]`)),
		testkit.Record(t, col("x", int64s, "[]"), col("id", encText, `[]`)),
		testkit.Record(t, col("x", int64s, "[5, 6, 700]"), col("id", encText, `["e", "a", "g"]`)))
}

func TestResultKeepsRowOrderAcrossBatchesAndFailures(t *testing.T) {
	result := score(t, newCodec(t, Config{}, tensor("x", model.Int8)), twoBatches(t))
	result.Want(t, "id", "a|b|(null)|d|e|a|g")
	result.Want(t, "saw_x", "1|(null)|3|4|5|6|(null)")
	if got := result.Schema.Field(0).Type; !arrow.TypeEqual(got, encText) {
		t.Fatalf("kept column became %s", got)
	}
}

func TestRowThatArrivesAsFailedStaysFailed(t *testing.T) {
	result := scoreColumns(t, newCodec(t, Config{}, tensor("x", model.Int8)),
		col("_error", texts, `[null, "upstream", ""]`), col("x", int8s, "[1, null, 3]"))
	result.Want(t, "_error", "(null)|upstream|failed, with no reason given")
	result.Want(t, "saw_x", "1|(null)|(null)")
}

func TestResultDropsOnlyPandasMetadata(t *testing.T) {
	codec, column := newCodec(t, Config{}, tensor("x", model.Int8)), testkit.Record(t, col("x", int8s, "[1]"))
	for _, job := range []string{"first", "second"} {
		metadata := arrow.MetadataFrom(map[string]string{"pandas": "{}", "job": job})
		record := array.NewRecord(arrow.NewSchema(column.Schema().Fields(), &metadata), column.Columns(), 1)
		if got := score(t, codec, testkit.WriteStream(t, record)).Schema.Metadata(); !slices.Equal(got.Values(), []string{job}) {
			t.Fatalf("metadata is %v", got)
		}
	}
}

func TestTinyMessageOfManyBadRowsHasNoHugeResult(t *testing.T) {
	const rows = 1 << 20
	schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: arrow.Null, Nullable: true}}, nil)
	payload := testkit.WriteStream(t, array.NewRecord(schema, []arrow.Array{array.NewNull(rows)}, rows))

	m, err := newCodec(t, Config{}, tensor("x", model.Int8)).decode(payload)
	testkit.Must(t, err)
	_, err = m.resultStream(nil)
	testkit.WantError(t, err, `column "x" has a null`, "32 MiB")

	_, err = newCodec(t, Config{}, tensor("x", model.Float32, 1000)).decode(payload)
	testkit.WantError(t, err, "as tensors; send fewer")
}

func TestSpansCountTheBytesOfText(t *testing.T) {
	m, err := newCodec(t, Config{}, tensor("x", model.Text), tensor("n", model.Int8)).
		decode(testkit.Stream(t, col("x", texts, `["a", "b", "ccc", null, "ddd"]`), col("n", int8s, "[1, 2, 3, 4, 5]")))
	testkit.Must(t, err)
	if got, want := slices.Collect(m.Unfailed()), []Span{{0, 2, 6, ""}, {2, 3, 8, ""}, {4, 5, 8, ""}}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestWrongRepliesAreRefused(t *testing.T) {
	codec := newCodec(t, Config{}, tensor("x", model.Float32, 2, 3), tensor("s", model.Text))
	values, words := make([]float32, 12), model.NewTextTensor("saw_s", []string{"a", "b"})
	good := model.NewTensor("saw_x", values, 2, 2, 3)
	for want, outputs := range map[string][]model.Tensor{
		`lacks output "saw_s"`:       {good},
		`is float64, not float32`:    {model.NewTensor("saw_x", slices.Repeat([]float64{0.1}, 12), 2, 2, 3), words},
		`shape [1 2 3] for 2 rows`:   {model.NewTensor("saw_x", values[:6], 1, 2, 3), words},
		`shape [3 2], not [2 3]`:     {model.NewTensor("saw_x", values, 2, 3, 2), words},
		`has 44 bytes`:               {model.NewTensor("saw_x", values[:11], 2, 2, 3), words},
		`does not hold the 2 values`: {good, model.NewTextTensor("saw_s", []string{"a"}, 2)},
		`not UTF-8`:                  {good, model.NewTextTensor("saw_s", []string{"a", "\xff"})},
	} {
		_, err := codec.Check(model.Reply{Outputs: outputs}, 2)
		testkit.WantError(t, err, want)
	}
}

func BenchmarkOneRowMessage(b *testing.B) {
	names, all := make([]string, 30), columns{col("id", int64s, "[1]")}
	for i := range names {
		names[i] = fmt.Sprint("f", i)
		all = append(all, col(names[i], float4, "[0.5]"))
	}
	spec := model.Spec{Inputs: []model.TensorSpec{features(names...)}, Outputs: []model.TensorSpec{tensor("y", model.Float32)}}
	codec, err := open(spec, Config{}, quiet)
	testkit.Must(b, err)
	scores, err := codec.Check(model.Reply{Outputs: []model.Tensor{model.NewTensor("y", []float32{1})}}, 1)
	testkit.Must(b, err)
	payload, answers := testkit.Stream(b, all...), []Answer{{To: 1, Scores: scores}}
	b.ReportAllocs()
	for b.Loop() {
		m, _ := codec.decode(payload)
		_, _ = m.resultStream(answers)
		m.Release()
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(testkit.Stream(f, col("a", encText, `["p", null]`), col("s", pair("b", "c"), `[{"b":1,"c":2}, null]`),
		col("v", arrow.ListOf(float8), `[[1,null], null]`), csv("t", `["x", "NA"]`), col("_error", texts, `[null, "e"]`)))
	named := features("a", "b")
	named.Features[0].Categories = []string{"p"}
	codec := newCodec(f, Config{Inputs: map[string]Input{"t": {Fill: "none"}}}, named, tensor("v", model.Float16, 2), tensor("t", model.Bytes))
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := codec.decode(bytes.Clone(payload))
		if err != nil || m.Rows() > 1000 {
			return
		}
		var answers []Answer
		for span := range m.Unfailed() {
			var batch Batch
			batch.Add(m, span.From, span.To)
			scores, err := codec.Check(echo(batch.Tensors()), batch.rows)
			testkit.Must(t, err)
			answers = append(answers, Answer{From: span.From, To: span.To, Scores: scores})
		}
		_, err = m.resultStream(answers)
		testkit.Must(t, err)
	})
}

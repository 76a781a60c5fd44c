package arrowcodec

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestValuesConvertOrFailTheirRow(t *testing.T) {
	for _, c := range []struct {
		to     model.DataType
		column testkit.Column
		want   string
	}{
		{model.Int8, col("x", int64s, "[-128, 127, 128, -129]"), "-128|127|!|!"},
		{model.Uint8, col("x", int8s, "[0, -1, 127]"), "0|!|127"},
		{model.Int64, col("x", arrow.PrimitiveTypes.Uint64, "[9223372036854775807, 9223372036854775808]"), "9223372036854775807|!"},
		{model.Uint64, col("x", int64s, "[9007199254740993, -1]"), "9007199254740993|!"},
		{model.Int32, col("x", float8, `[2, 2.5, "NaN", 1e30, -0.0]`), "2|!|!|!|0"},
		{model.Bool, col("x", int8s, "[0, 1, 2]"), "false|true|!"},
		{model.Bool, col("x", bools, "[true, null, false]"), "true|!|false"},
		{model.Float32, col("x", bools, "[true, null, false]"), "1|NaN|0"},
		{model.Float32, col("x", float8, `[0.1, 1e39, "-Inf", null]`), "0.1|!|-Inf|NaN"},
		{model.Float16, col("x", float4, "[0.5, 70000, 2049, 2051]"), "0.5|!|2048|2052"},
		{model.BFloat16, col("x", float4, `[257, 259, null]`), "256|260|NaN"},
		{model.Float64, col("x", arrow.FixedWidthTypes.Float16, "[0.25, null]"), "0.25|NaN"},
		{model.Float64, col("x", &arrow.Decimal128Type{Precision: 9, Scale: 2}, `["-1.10", null]`), "-1.1|NaN"},
		{model.Float32, col("x", arrow.Null, "[null, null]"), "NaN|NaN"},
		{model.Float32, col("x", arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, int64s), "[7, 7, null, 8]"), "7|7|NaN|8"},
		{model.Text, col("x", encText, `["a", null, "", "a", "null"]`), "a|!||a|null"},
		{model.Text, col("x", arrow.BinaryTypes.StringView, `["longer than twelve bytes", "b"]`), "longer than twelve bytes|b"},
		{model.Float32, csv("x", `["1.5", " 2 ", "", "NA", "True", "1,5", "0x1p2", "1e3"]`), "1.5|2|NaN|NaN|1|1.5|!|1000"},
		{model.Int64, csv("x", `["9007199254740993", "9007199254740993.0", "-3", "", "1.5"]`), "9007199254740993|9007199254740993|-3|!|!"},
		{model.Text, csv("x", `["007", "None", "NA"]`), "007|None|!"},
	} {
		t.Run(fmt.Sprint(c.column.Type, " to ", c.to), func(t *testing.T) {
			result := scoreColumns(t, newCodec(t, Config{}, tensor("x", c.to)), c.column)
			result.Want(t, "saw_x", strings.ReplaceAll(c.want, "!", null))
			for row, want := range strings.Split(c.want, "|") {
				if want == "!" {
					wantFailed(t, result, row, `column "x"`)
				} else {
					wantFailed(t, result, row, null)
				}
			}
		})
	}
}

func TestNullPoliciesReachEveryDepth(t *testing.T) {
	column := col("x", arrow.ListOf(float4), `[[1,2], [null,4], null, [5], ["NaN",6]]`)
	x, present := tensor("x", model.Float32, 2), tensor("present", model.Bool, 2)

	result := scoreColumns(t, newCodec(t, Config{}, x), column)
	result.Want(t, "saw_x", `[1,2]|["NaN",4]|["NaN","NaN"]|(null)|["NaN",6]`)
	wantFailed(t, result, 3, `column "x"`, "has 1 values", "takes 2")

	result = scoreColumns(t, newCodec(t, Config{Nulls: NullsReject}, x), column)
	result.Want(t, "saw_x", `[1,2]|(null)|(null)|(null)|(null)`)
	wantFailed(t, result, 1, `column "x" has a null`, `Config.Inputs["x"].Fill`)

	result = scoreColumns(t, newCodec(t, Config{Fill: -1}, x), column)
	result.Want(t, "saw_x", `[1,2]|[-1,4]|[-1,-1]|(null)|[-1,6]`)

	result = scoreColumns(t, newCodec(t, Config{Inputs: map[string]Input{"x": {Mask: "present", Fill: 0}}}, x, present), column)
	result.Want(t, "saw_x", `[1,2]|[0,4]|[0,0]|(null)|[0,6]`)
	result.Want(t, "saw_present", `[true,true]|[false,true]|[false,false]|(null)|[false,true]`)
}

func TestEachFeatureHasItsOwnPolicy(t *testing.T) {
	config := Config{Inputs: map[string]Input{"a": {Fill: 7, Mask: "m"}, "c": {Nulls: NullsReject}}}
	result := scoreColumns(t, newCodec(t, config, features("a", "b", "c"), tensor("m", model.Int8, 3)),
		col("a", int64s, "[null, 1, 1]"), col("b", float8, "[2, null, 2]"), col("c", float4, "[3, 3, null]"))
	result.Want(t, "saw_x", `[7,2,3]|[1,"NaN",3]|(null)`)
	result.Want(t, "saw_m", `[0,1,1]|[1,0,1]|(null)`)
}

func TestNullStructHidesItsFields(t *testing.T) {
	result := scoreColumns(t, newCodec(t, Config{}, features("a", "b")), col("s", pair("a", "b"), `[null, {"a":null,"b":2}]`))
	result.Want(t, "saw_x", `["NaN","NaN"]|["NaN",2]`)
}

func TestTextFillMayBeEmpty(t *testing.T) {
	scoreColumns(t, newCodec(t, Config{Fill: ""}, tensor("x", model.Text)), col("x", texts, `["a", null]`)).Want(t, "saw_x", "a|")
}

func TestCategories(t *testing.T) {
	categorical := func(categories ...string) model.TensorSpec {
		spec := features("c")
		spec.Features[0].Categorical, spec.Features[0].Categories = true, categories
		return spec
	}
	numeric := func(categories ...string) model.TensorSpec {
		spec := categorical(categories...)
		spec.Features[0].NumericCategories = true
		return spec
	}
	listed := Config{Inputs: map[string]Input{"c": {Categories: []string{"q", "p"}}}}
	for name, c := range map[string]struct {
		spec        model.TensorSpec
		config      Config
		column      testkit.Column
		want, error string
	}{
		"another order":    {categorical("p", "q"), Config{}, col("c", encText, `["z", "q", "p", null]`), "(null)|1|0|NaN", `"z" is not one of the model's categories ("p", "q")`},
		"integers":         {categorical("10", "20"), Config{}, col("c", int64s, `[1, 20, 10]`), "(null)|1|0", `"1" is not one`},
		"floats with gaps": {categorical("10", "20"), Config{}, col("c", float8, `[10.5, 20, "NaN"]`), "(null)|1|NaN", `"10.5" is not one`},
		"cells":            {categorical("NA", "20"), Config{}, csv("c", `["no", "NA", "", "20.0", " 20", "NULL"]`), "(null)|0|NaN|1|1|NaN", `"no" is not one`},
		"numbers in cells": {numeric("1", "1.5", "0.10000000149011612"), Config{}, csv("c", `["2", "01", "1.50", "1,5", "1e0", "0.1"]`), "(null)|0|1|1|0|2", `"2" is not one`},
		"digits as text":   {categorical("01", "2"), Config{}, csv("c", `["1", "01"]`), "(null)|0", `"1" is not one`},
		"codes":            {categorical(), Config{}, col("c", int8s, `[-1, 3]`), "(null)|3", "send a null"},
		"text for codes":   {categorical(), Config{}, col("c", texts, `["p"]`), "(null)", "does not store its categories"},
		"listed in config": {categorical(), listed, col("c", texts, `["", "p"]`), "(null)|1", `"" is not one`},
		"a list":           {categorical("10", "20"), Config{}, col("v", arrow.ListOf(int64s), `[[1]]`), "(null)", `"c" is missing`},
	} {
		t.Run(name, func(t *testing.T) {
			result := scoreColumns(t, newCodec(t, c.config, c.spec), c.column)
			result.Want(t, "saw_x", c.want)
			wantFailed(t, result, 0, c.error)
		})
	}
}

// The library reads the same message, and Go converts what it finds.
func TestTensorEqualsWhatTheLibraryReads(t *testing.T) {
	types := []arrow.DataType{float4, float8, int8s, int64s, arrow.PrimitiveTypes.Uint16, arrow.FixedWidthTypes.Float16,
		&arrow.DictionaryType{IndexType: int8s, ValueType: float8}}
	names := []string{"a", "b", "c", "d"}
	codec := newCodec(t, Config{}, features(names...))
	testkit.Property(t, func(t *rapid.T) {
		order, kinds := rapid.Permutation(names).Draw(t, "order"), rapid.SliceOfN(rapid.SampledFrom(types), 4, 4).Draw(t, "types")
		var records []arrow.Record
		var want []float32
		for range rapid.IntRange(1, 3).Draw(t, "batches") {
			rows := rapid.IntRange(0, 30).Draw(t, "rows")
			var columns columns
			for i, name := range order {
				values, err := json.Marshal(rapid.SliceOfN(rapid.Ptr(rapid.IntRange(0, 127), true), rows, rows).Draw(t, name))
				testkit.Must(t, err)
				columns = append(columns, col(name, kinds[i], string(values)))
			}
			record := testkit.Record(t, columns...)
			skip := rapid.IntRange(0, rows).Draw(t, "slice")
			records = append(records, record.NewSlice(int64(skip), int64(rows)))
			for row := skip; row < rows; row++ {
				for _, name := range names {
					want = append(want, libraryValue(t, record.Column(record.Schema().FieldIndices(name)[0]), row))
				}
			}
		}

		m, err := codec.decode(testkit.WriteStream(t, records...))
		testkit.Must(t, err)
		defer m.Release()
		var batch Batch
		var got []float32
		for span := range m.Unfailed() {
			batch.Add(m, span.From, span.To)
			got = model.Values[float32](batch.Tensors()[0])
		}
		if fmt.Sprint(got) != fmt.Sprint(want) || m.Failed() > 0 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func libraryValue(t testkit.Fataler, column arrow.Array, row int) (value float32) {
	if column.ValueStr(row) == array.NullValueStr {
		return float32(math.NaN())
	}
	_, err := fmt.Sscan(column.ValueStr(row), &value)
	testkit.Must(t, err)
	return value
}

// A message of one row takes none of the ways that larger ones are copied in.
func TestRowsEncodeTogetherAsTheyDoAlone(t *testing.T) {
	types := []arrow.DataType{float4, float4, float4, float8, float8, int64s, arrow.PrimitiveTypes.Uint16}
	testkit.Property(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		size := rapid.SampledFrom([][2]int{{minTileRows, 1}, {9, 8}, {63, 13}, {64, 16}, {65, tileColumns + 9}, {tileRows + 1, 1}, {tileRows + 13, 9}}).Draw(t, "rows and columns")
		rows, mayFail := size[0], rapid.Bool().Draw(t, "may fail")
		var names []string
		var all columns
		for i := range size[1] {
			kind, values := types[random.IntN(len(types)-random.IntN(2))], make([]string, rows)
			for row := range values {
				switch values[row] = strconv.Itoa(random.IntN(1000)); {
				case random.IntN(20) == 0:
					values[row] = "null"
				case random.IntN(200) == 0 && kind == float8 && mayFail:
					values[row] = "1e300"
				}
			}
			names, all = append(names, "c"+strconv.Itoa(i)), append(all, col("c"+strconv.Itoa(i), kind, "["+strings.Join(values, ",")+"]"))
		}
		record := testkit.Record(t, all...)
		var single []arrow.Record
		for row := range int64(rows) {
			single = append(single, record.NewSlice(row, row+1))
		}
		together, alone := newCodec(t, Config{}, features(names...)), newCodec(t, Config{}, features(names...))
		testkit.Equal(t, "results", score(t, together, testkit.WriteStream(t, record)).Cells, score(t, alone, testkit.WriteStream(t, single...)).Cells)
		// The nulls of a row that has failed need not be counted.
		if !mayFail {
			testkit.Equal(t, "nulls", together.Nulls(), alone.Nulls())
		}
	})
}

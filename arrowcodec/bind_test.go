package arrowcodec

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

type columns = []testkit.Column

func pair(a, b string) arrow.DataType {
	return arrow.StructOf(arrow.Field{Name: a, Type: float8, Nullable: true}, arrow.Field{Name: b, Type: int64s, Nullable: true})
}

func shapedTensor(metadata string) testkit.Column {
	return testkit.Column{Name: "x", Type: arrow.FixedSizeListOf(6, float4), Values: `[[1,2,3,4,5,6]]`,
		Metadata: map[string]string{"ARROW:extension:name": "arrow.fixed_shape_tensor", "ARROW:extension:metadata": metadata}}
}

func TestColumnsReachTheirPositions(t *testing.T) {
	a, b, id := col("a", float8, "[1]"), col("b", int64s, "[2]"), col("id", texts, `["r"]`)
	list := col("v", arrow.ListOf(float8), "[[1,2]]")
	for name, c := range map[string]struct {
		input       model.TensorSpec
		config      Config
		columns     columns
		names, seen string
	}{
		"by name, in any order": {features("a", "b"), Config{}, columns{b, id, a}, "id", "[1,2]"},
		"case and spaces":       {features("bill_len", "b"), Config{}, columns{col(" Bill Len ", float4, "[1]"), b}, "", "[1,2]"},
		"exact before near":     {features("a", "b"), Config{}, columns{col("A", float4, "[9]"), a, b}, "A", "[1,2]"},
		"PyTorch suffix":        {tensor("A__0", model.Float32), Config{}, columns{b, a}, "b", "1"},
		"the only list":         {tensor("x", model.Float32, 2), Config{}, columns{id, list, col("tags", arrow.ListOf(texts), `[["t"]]`)}, "id,tags", "[1,2]"},
		"a list for features":   {features("a", "b"), Config{}, columns{list}, "", "[1,2]"},
		"struct fields":         {features("a", "b"), Config{}, columns{col("s", pair("b", "a"), `[{"b":2,"a":1}]`)}, "", "[1,2]"},
		"part of a struct":      {features("s.a", "b"), Config{}, columns{b, col("s", pair("a", "c"), `[{"a":1,"c":5}]`)}, "s", "[1,2]"},
		"features in order":     {tensor("x", model.Float32, 2), Config{Features: []string{"b", "a"}}, columns{a, b}, "", "[2,1]"},
		"features reordered":    {features("a", "b"), Config{Features: []string{"b", "a"}}, columns{a, b}, "", "[1,2]"},
		"features renamed":      {features("p", "q"), Config{Features: []string{"b", "a"}}, columns{a, b}, "", "[2,1]"},
		"one feature renamed":   {features("a", "q"), Config{Inputs: map[string]Input{"q": {Columns: []string{"b"}}}}, columns{a, b}, "", "[1,2]"},
		"list beside values":    {tensor("x", model.Float32, 4), Config{Features: []string{"b", "v", "a"}}, columns{a, b, list}, "", "[2,1,2,1]"},
		"nested lists":          {tensor("x", model.Int8, 2, 2), Config{}, columns{col("x", arrow.ListOf(arrow.LargeListOf(float8)), "[[[1,2],[3,4]]]")}, "", "[[1,2],[3,4]]"},
		"fixed-shape tensor":    {tensor("x", model.Float32, 2, 3), Config{}, columns{shapedTensor(`{"shape":[2,3]}`)}, "", "[[1,2,3],[4,5,6]]"},
		"keep in given order":   {features("a", "b"), Config{Keep: []string{"ID", "a"}}, columns{a, b, id}, "id,a", "[1,2]"},
		"keep nothing":          {features("a", "b"), Config{Keep: []string{}}, columns{a, b, id}, "", "[1,2]"},
	} {
		t.Run(name, func(t *testing.T) {
			result := scoreColumns(t, newCodec(t, c.config, c.input), c.columns...)
			result.Want(t, "_error", null)
			result.Want(t, "saw_"+c.input.Name, c.seen)
			if want := strings.TrimPrefix(c.names+",saw_"+c.input.Name+",_error", ","); result.Names() != want {
				t.Fatalf("columns are %s, want %s", result.Names(), want)
			}
		})
	}
}

func TestSchemaThatDoesNotFitFailsItsRows(t *testing.T) {
	a, b := col("a", float8, "[1]"), col("b", int64s, "[2]")
	list := func(name string) testkit.Column { return col(name, arrow.ListOf(float8), "[[1,2]]") }
	for want, c := range map[string]struct {
		input   model.TensorSpec
		config  Config
		columns columns
	}{
		`"weight" is missing (did you mean "wieght"?)`: {features("a", "weight"), Config{}, columns{a, col("wieght", float8, "[1]")}},
		`"b" is missing`:                       {features("a", "b"), Config{}, columns{a, list("v")}},
		`"A" is missing`:                       {features("a", "A"), Config{}, columns{a}},
		`"n__2" is missing`:                    {features("n__2"), Config{}, columns{col("m", float8, "[1]"), col("n__1", float8, "[1]")}},
		`"b" is "binary", but feature`:         {features("a", "b"), Config{}, columns{a, col("b", arrow.BinaryTypes.Binary, `["Mg=="]`)}},
		`"b" is "date32"`:                      {features("a", "b"), Config{}, columns{a, col("b", arrow.FixedWidthTypes.Date32, `["2026-01-01"]`)}},
		`takes one value`:                      {features("a", "b"), Config{}, columns{a, col("b", arrow.FixedSizeListOf(2, float8), "[[1,2]]")}},
		`"a" matches 2 columns`:                {features("a"), Config{}, columns{a, a}},
		`"a_b" matches 2 columns`:              {features("a_b"), Config{}, columns{col("A B", float8, "[1]"), col("a b", float8, "[1]")}},
		`with Config.Features A,B`:             {tensor("x", model.Float32, 2), Config{}, columns{a, b}},
		`no column feeds input "x"`:            {tensor("x", model.Float32, 2), Config{}, columns{list("v"), list("w")}},
		`takes 3 values, but its 2`:            {tensor("x", model.Float32, 3), Config{Features: []string{"a", "b"}}, columns{a, b}},
		`takes shape [2 3]`:                    {tensor("x", model.Float32, 2, 3), Config{}, columns{shapedTensor(`{"shape":[3,2]}`)}},
		`takes shape [6]`:                      {tensor("x", model.Float32, 6), Config{}, columns{shapedTensor(`{"shape":[3,2],"permutation":[1,0]}`)}},
		`Config.Rename saw_x=NEW`:              {features("a"), Config{}, columns{a, col("saw_x", float8, "[1]")}},
		`Config.Keep names column "id", which`: {features("a"), Config{Keep: []string{"id"}}, columns{a}},
		`"_error" is reserved`:                 {features("a"), Config{}, columns{a, col("_error", float8, "[1]")}},
	} {
		t.Run(want, func(t *testing.T) {
			codec, payload := newCodec(t, c.config, c.input), testkit.Stream(t, c.columns...)
			result := score(t, codec, payload)
			wantFailed(t, result, 0, want)
			result.Want(t, "saw_x", null)
			err := codec.Explain(parse(t, payload)).Problem
			testkit.WantError(t, err, want)
		})
	}
}

func TestSettingsThatCannotWorkAreRefusedAtTheStart(t *testing.T) {
	inputs := func(name string, in Input) Config { return Config{Inputs: map[string]Input{name: in}} }
	for want, config := range map[string]Config{
		`no input or feature of that name (did you mean "weight"?)`: inputs("wieght", Input{}),
		`input "n": int32 has no NaN`:                               {Nulls: NullsNaN},
		`needs a value`:                                             {Nulls: NullsFill},
		`"zero" is not a null policy`:                               {Nulls: "zero"},
		`0.5 does not fit the model's int32`:                        inputs("n", Input{Fill: 0.5}),
		`no use under the null policy reject`:                       inputs("n", Input{Nulls: NullsReject, Fill: 0}),
		`the model has no input "m"`:                                inputs("x", Input{Mask: "m", Fill: 0}),
		`for each value of`:                                         inputs("x", Input{Mask: "n", Fill: 0}),
		`go together`:                                               inputs("x", Input{Nulls: NullsMask, Fill: 0}),
		`"p" is listed twice`:                                       inputs("age", Input{Categories: []string{"p", "p"}}),
		`Config.Features has "weight" where the model has "age"`:    inputs("x", Input{Columns: []string{"weight", "other"}}),
		`the model has 2 inputs`:                                    {Features: []string{"a"}},
		`no output "y"`:                                             {Rename: map[string]string{"y": "z"}},
		`two columns named "saw_n"`:                                 {Rename: map[string]string{"saw_x": "saw_n"}},
	} {
		_, err := open(echoSpec(features("age", "weight"), tensor("n", model.Int32)), config, quiet)
		testkit.WantError(t, err, want)
	}
}

func TestInexactBindingIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	codec, err := open(echoSpec(features("age")), Config{}, slog.New(slog.NewTextHandler(&log, nil)))
	testkit.Must(t, err)
	for _, dataType := range []arrow.DataType{float4, float4, int64s} {
		scoreColumns(t, codec, col("AGE", dataType, "[1]"))
	}
	if strings.Count(log.String(), "AGE") != 1 {
		t.Fatalf("log is:\n%s", &log)
	}
}

func TestRenameSettlesAClash(t *testing.T) {
	codec := newCodec(t, Config{Rename: map[string]string{"saw_x": "score"}}, features("a"))
	result := scoreColumns(t, codec, col("a", float8, "[1]"), col("saw_x", texts, `["mine"]`))
	result.Want(t, "saw_x", "mine")
	result.Want(t, "score", "1")
}

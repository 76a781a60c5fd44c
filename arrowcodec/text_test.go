package arrowcodec

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestAConstantFeedsAnInputThatHasNoColumn(t *testing.T) {
	inputs := []model.TensorSpec{tensor("x", model.Float32), tensor("k", model.Int32, 2), tensor("mode", model.Text, -1)}
	config := Config{Inputs: map[string]Input{"k": {Constant: 7}, "mode": {Constant: "007"}}}
	result := scoreColumns(t, newCodec(t, config, inputs...), csv("x", `["1","2"]`), csv("k", `["a","b"]`))
	result.Want(t, "saw_k", "[7,7]|[7,7]")
	result.Want(t, "saw_mode", `["007"]|["007"]`)
	result.Want(t, "k", "a|b")

	for want, settings := range map[string]map[string]Input{
		"does not fit":        {"k": {Constant: 1.5}},
		"cannot have columns": {"k": {Constant: 1, Columns: []string{"a"}}},
		"every input":         {"x": {Constant: 1}, "k": {Constant: 1}, "mode": {Constant: 1}},
	} {
		_, err := New(echoSpec(inputs...), Config{Inputs: settings}, quiet)
		testkit.WantError(t, err, want)
	}
}

func TestATextModelTakesTheOnlyText(t *testing.T) {
	input := model.TensorSpec{Name: "text", Type: model.Text, AnyText: true}
	id, review, title := csv("id", `["1"]`), csv("review", `["fine"]`), testkit.Col("title", texts, `["Hi"]`)
	scoreColumns(t, newCodec(t, Config{}, input), id, review).Want(t, "saw_text", "fine")
	scoreColumns(t, newCodec(t, Config{Features: []string{"title"}}, input), review, title).Want(t, "saw_text", "Hi")
	wantFailed(t, scoreColumns(t, newCodec(t, Config{}, input), review, title), 0, "there are several", "Features")
	wantFailed(t, scoreColumns(t, newCodec(t, Config{}, input), title, csv("review", "[null]")), 0, "there are several")
	both := Config{Features: []string{"title", "review"}}
	wantFailed(t, scoreColumns(t, newCodec(t, both, input), review, title), 0, "one text", "join them")
	codec := newCodec(t, Config{}, input)
	scoreColumns(t, codec, review).Want(t, "saw_text", "fine")
	wantFailed(t, scoreColumns(t, codec, title), 0, `"review" is missing`)
	wantFailed(t, scoreColumns(t, newCodec(t, Config{}, input), id), 0, "none of the columns is one")
}

func TestBytesThatLookLikeTextGetAHint(t *testing.T) {
	for value, isText := range map[string]bool{"positive": true, "\x00\x01": false, "\xff": false} {
		var log testkit.Buffer
		codec, err := New(echoSpec(tensor("b", model.Bytes)), Config{}, slog.New(slog.NewTextHandler(&log, nil)))
		testkit.Must(t, err)
		output := model.NewTextTensor("saw_b", []string{value})
		output.Type = model.Bytes
		_, err = codec.Check(model.Reply{Outputs: []model.Tensor{output}}, 1)
		testkit.Must(t, err)
		testkit.Equal(t, "a hint for "+value, strings.Contains(log.String(), "TextOutputs = saw_b"), isText)
	}
}

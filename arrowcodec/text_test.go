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
		_, err := open(echoSpec(inputs...), Config{Inputs: settings}, quiet)
		testkit.WantError(t, err, want)
	}
}

func TestBytesThatLookLikeTextGetAHint(t *testing.T) {
	for value, isText := range map[string]bool{"positive": true, "\x00\x01": false, "\xff": false} {
		var log testkit.Buffer
		codec, err := open(echoSpec(tensor("b", model.Bytes)), Config{}, slog.New(slog.NewTextHandler(&log, nil)))
		testkit.Must(t, err)
		output := model.NewTextTensor("saw_b", []string{value})
		output.Type = model.Bytes
		_, err = codec.Check(model.Reply{Outputs: []model.Tensor{output}}, 1)
		testkit.Must(t, err)
		testkit.Equal(t, "a hint for "+value, strings.Contains(log.String(), "TextOutputs = saw_b"), isText)
	}
}

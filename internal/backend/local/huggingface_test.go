package local

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestThePlainGraphIsChosenOrNone(t *testing.T) {
	for names, want := range map[string]string{
		"onnx/model_quantized.onnx onnx/model.onnx tokenizer.json": "onnx/model.onnx",
		"encoder.onnx decoder.onnx tokenizer.json":                 "",
	} {
		testkit.Equal(t, names, graphAmong(strings.Fields(names)), want)
	}
}

func TestOnlyWhatTheModelNeedsIsDownloaded(t *testing.T) {
	needed, err := neededOf(strings.Fields("README.md model.safetensors onnx/model.onnx onnx/model_fp16.onnx tokenizer.json 1_Pooling/config.json"), t.TempDir())
	testkit.Must(t, err)
	slices.Sort(needed)
	testkit.Equal(t, "files", needed, []string{"1_Pooling/config.json", "onnx/model.onnx", "tokenizer.json"})
}

func TestTheFilesThatAGraphNamesAreDownloaded(t *testing.T) {
	// This is how protobuf spells a tensor's entry for its file.
	graph := testkit.WriteFile(t, "model.onnx", "\x0a\x08location\x12\x0b./weights/7")
	needed, err := neededOf(strings.Fields("model.onnx weights/7 weights/8 preprocessor_config.json"), filepath.Dir(graph))
	testkit.Must(t, err)
	testkit.Equal(t, "files", needed, []string{"model.onnx", "weights/7", "preprocessor_config.json"})
}

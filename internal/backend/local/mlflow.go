package local

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/python"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// loadMLflow spares Python where the folder has a file that Volley scores itself, and that fits the signature.
func loadMLflow(folder string, config modelconfig.Config, options Options) (*version, error) {
	at := slices.IndexFunc(usualFiles, func(name string) bool { return exists(folder, name) })
	columns, hasParameters, err := readSignature(folder)
	if at < 0 || options.Python.Interpreter != "" || hasParameters || err != nil {
		return loadConfigured(folder, config, options)
	}
	v, err := loadConfigured(filepath.Join(folder, usualFiles[at]), config, options)
	if err == nil && takeNames(&v.spec, columns) {
		options.log.Info(fmt.Sprintf("scoring the MLflow model's own file, with no Python; "+
			"with %s, MLflow's predict is called", setting.Python), "file", usualFiles[at])
		return v, nil
	}
	if err == nil {
		_ = v.close()
	}
	return loadConfigured(folder, config, options)
}

// readSignature gives no columns for one of tensors.
func readSignature(folder string) (columns []string, hasParameters bool, err error) {
	var described struct {
		Signature struct{ Inputs, Params string }
	}
	text, err := os.ReadFile(filepath.Join(folder, python.MLflowFile))
	if err == nil {
		err = yaml.Unmarshal(text, &described)
	}
	for _, input := range gjson.Parse(described.Signature.Inputs).Array() {
		if input.Get("type").Str != "tensor" && input.Get("name").Exists() {
			columns = append(columns, input.Get("name").String())
		}
	}
	return columns, len(gjson.Parse(described.Signature.Params).Array()) > 0, err
}

// takeNames gives the columns' names to the features. It reports false if those are others.
func takeNames(spec *model.Spec, columns []string) bool {
	if len(columns) == 0 || len(spec.Inputs) != 1 {
		return true
	}
	input := &spec.Inputs[0]
	if !slices.Equal(input.Shape, []int{len(columns)}) {
		return len(columns) == 1
	}
	if input.Features == nil {
		input.Features = make([]model.Feature, len(columns))
	}
	for i, name := range columns {
		// LightGBM stores no spaces.
		if own := input.Features[i].Name; own != "" && own != name && own != strings.ReplaceAll(name, " ", "_") {
			return false
		}
		input.Features[i].Name = name
	}
	return true
}

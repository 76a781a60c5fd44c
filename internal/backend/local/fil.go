package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

const filInput, filOutput = "input__0", "output__0"

// filFiles has the default file of each of FIL's model types.
var filFiles = map[string]string{
	"xgboost_json":        "xgboost.json",
	"xgboost_ubj":         "xgboost.ubj",
	"xgboost":             "xgboost.model",
	"lightgbm":            "model.txt",
	"treelite_checkpoint": "checkpoint.tl",
}

func parameter(config modelconfig.Config, name string) string {
	return config.GetParameters()[name].GetStringValue()
}

// fil gives a tree model's predictions as Triton's FIL backend does.
type fil struct {
	model.Model
	// picksClass asks for a class, and width is the values in a row of the output.
	picksClass bool
	threshold  float64
	width      int
}

func (v *version) actAsFIL(config modelconfig.Config, layout modelconfig.Layout) error {
	if len(v.spec.Inputs) != 1 || v.spec.Inputs[0].Features == nil {
		return errors.New(`the backend "fil" is for XGBoost and LightGBM models`)
	}
	input := v.spec.Inputs[0]
	own := append(slices.Clone(v.spec.Outputs[0].Shape), 1)[0]
	// Where both are given, FIL goes by the older name.
	classifies, errClass := strconv.ParseBool(cmp.Or(parameter(config, "output_class"),
		parameter(config, "is_classifier")))
	wantsProba, errProba := strconv.ParseBool(cmp.Or(parameter(config, "predict_proba"), "false"))
	threshold, errThreshold := strconv.ParseFloat(cmp.Or(parameter(config, "threshold"), "0.5"), 64)
	if cmp.Or(errClass, errProba, errThreshold) != nil {
		return fmt.Errorf("%s: the parameter is_classifier must be true or false, "+
			"and so must predict_proba if given; threshold is a number", modelconfig.FileName)
	}
	f := fil{Model: v.Model, picksClass: classifies && !wantsProba, threshold: threshold, width: own}
	if picker, ok := v.Model.(interface{ PicksClass() bool }); ok && picker.PicksClass() {
		f.picksClass = false
		if wantsProba {
			return errors.New("predict_proba needs a model that gives probabilities; train it with multi:softprob")
		}
	}
	if f.picksClass {
		f.width = 1
	}
	for _, t := range slices.Concat(layout.Inputs, layout.Outputs) {
		switch size := t.Shape[len(t.Shape)-1]; {
		case t.Name == filOutput && size == 2 && own == 1 && classifies && wantsProba:
			f.width = 2
		case t.Name == filInput && size != input.Shape[0], t.Name == filOutput && size != f.width:
			return fmt.Errorf("%s gives %s the dims %v, but the model has %d features and gives %d values",
				modelconfig.FileName, t.Name, t.Shape, input.Shape[0], f.width)
		case t.Name != filInput && t.Name != filOutput:
			return fmt.Errorf("%s names %q; of FIL's tensors only %s and %s are supported",
				modelconfig.FileName, t.Name, filInput, filOutput)
		}
	}
	input.Name = filInput
	// FIL reads 32 bits, also for a LightGBM model.
	input.Type = model.Float32
	v.Model = f
	v.spec.Inputs = []model.TensorSpec{input}
	v.spec.Outputs = []model.TensorSpec{{Name: filOutput, Type: model.Float32, Shape: []int{f.width}}}
	return nil
}

func (f fil) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if f.Spec().Inputs[0].Type == model.Float64 {
		inputs = []model.Tensor{model.NewTensor(inputs[0].Name, number.Floats(inputs[0]), inputs[0].Shape...)}
	}
	reply, err := f.Model.Infer(ctx, inputs)
	if err != nil {
		return reply, err
	}
	rows := inputs[0].Shape[0]
	predictions := number.Floats(reply.Outputs[0])
	out := make([]float32, 0, rows*f.width)
	for row := range slices.Chunk(predictions, len(predictions)/rows) {
		switch {
		case f.picksClass && len(row) > 1:
			out = append(out, float32(slices.Index(row, slices.Max(row))))
		case f.picksClass && row[0] > f.threshold:
			out = append(out, 1)
		case f.picksClass:
			out = append(out, 0)
		case f.width > len(row):
			out = append(out, float32(1-row[0]), float32(row[0]))
		default:
			for _, value := range row {
				out = append(out, float32(value))
			}
		}
	}
	return model.Reply{Outputs: []model.Tensor{model.NewTensor(filOutput, out, rows, f.width)}}, nil
}

// Classes implements added.Classifier.
func (f fil) Classes() added.Classes {
	classifier, ok := f.Model.(added.Classifier)
	if !ok {
		return added.Classes{}
	}
	classes := classifier.Classes()
	if f.picksClass || classes.Label != "" {
		return added.Classes{WhyNone: classes.WhyNone, Count: classes.Count, Label: filOutput}
	}
	classes.Probabilities = filOutput
	return classes
}

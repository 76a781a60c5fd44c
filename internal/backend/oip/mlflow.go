package oip

import (
	"fmt"

	"github.com/volley-inference/volley/model"
)

// renumber is for MLServer's MLflow runtime. It declares outputs without names as
// output-0 and up, and answers them as output-1 and up.
func renumber(outputs []model.Tensor, declared []model.TensorSpec) {
	if len(outputs) != len(declared) {
		return
	}
	for i := range outputs {
		if declared[i].Name != fmt.Sprint("output-", i) || outputs[i].Name != fmt.Sprint("output-", i+1) {
			return
		}
	}
	for i := range outputs {
		outputs[i].Name = declared[i].Name
	}
}

// hasMLflowSignature goes by the name that the runtime gives to a result that has none.
func hasMLflowSignature(spec model.Spec) bool {
	return len(spec.Inputs) > 0 && len(spec.Outputs) > 0 && spec.Outputs[0].Name == "output-0"
}

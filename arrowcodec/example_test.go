package arrowcodec_test

import (
	"fmt"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/model"
)

// A Config goes into pipeline.Config.Columns. Its plan shows what it means for a model.
func ExampleConfig() {
	features := []model.Feature{{Name: "age"}, {Name: "income"}}
	spec := model.Spec{
		Inputs:  []model.TensorSpec{{Name: "x", Type: model.Float32, Shape: []int{2}, Features: features}},
		Outputs: []model.TensorSpec{{Name: "risk", Type: model.Float32}},
	}
	config := arrowcodec.Config{
		Nulls:  arrowcodec.NullsReject,
		Inputs: map[string]arrowcodec.Input{"income": {Columns: []string{"job.salary"}, Fill: 0}},
	}
	plan, err := arrowcodec.NewPlan(spec, config)
	if err != nil {
		panic(err)
	}
	fmt.Print(plan.Explain(nil).Text)
	// Output:
	// Input "x", float32 [2]:
	//   FEEDS             COLUMN        TYPE  NULLS     TAKES
	//   feature "age"     "age"         -     reject    float32
	//   feature "income"  "job.salary"  -     fill "0"  float32
	//
	// Result:
	//   "risk"    float32
	//   "_error"  string
}

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func put(t *testing.T, content string, path ...string) {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Join(path[:len(path)-1]...), 0o750))
	testkit.Must(t, os.WriteFile(filepath.Join(path...), []byte(content), 0o600))
}

func TestVersionsComeAndGoUnderLoad(t *testing.T) {
	t.Parallel()
	js, folder := natstest.Start(t), filepath.Join(t.TempDir(), "m")
	rig.PutConstantModel(t, folder, "x", 1)
	worker := rig.StartRun(t, "--model", folder, "--nats", js.URL, "--max-batch-size", "3", "--keep", "id")
	load, sent := slices.Repeat([][]byte{rig.Numbers(t, make([]int, 50)...)}, 10), 0
	loadUntil := func(what string, done func(version string) bool) {
		worker.Until(t, what, func() bool {
			js.Send("volley.m.in", load...)
			sent += len(load)
			last, err := js.Covering("volley.m.out").GetLastMsgForSubject(t.Context(), "volley.m.out")
			return err == nil && done(last.Header.Get("Volley-Model-Version"))
		})
	}
	serves := func(want string) { loadUntil("version "+want, func(version string) bool { return version == want }) }
	serves("1")
	put(t, rig.ConstantModel("x", 2)[:130], folder, "2", "model.txt")
	loadUntil("the half-copied version is reported", func(version string) bool {
		testkit.Equal(t, "version", version, "1")
		return strings.Contains(worker.Log.String(), "version 2: model.txt")
	})
	rig.PutConstantModel(t, folder, "x", 2)
	serves("2")
	// This one has another input.
	rig.PutConstantModel(t, folder, "id", 3)
	serves("3")
	testkit.Must(t, errors.Join(os.RemoveAll(filepath.Join(folder, "2")), os.RemoveAll(filepath.Join(folder, "3"))))
	serves("1")

	js.AwaitAcks("m")
	results := js.All("volley.m.out")
	testkit.Equal(t, "results", len(results), sent)
	for _, msg := range results {
		testkit.Equal(t, "scores", testkit.ReadStream(t, msg.Data()).Cells["prediction"], slices.Repeat([]string{msg.Headers().Get("Volley-Model-Version")}, 50))
	}
}

func TestAVersionThatNeedsAnotherColumnWaitsForTheProducers(t *testing.T) {
	t.Parallel()
	js, folder := natstest.Start(t), filepath.Join(t.TempDir(), "m")
	score := func(message []byte) string {
		js.Send("volley.m.in", message)
		js.AwaitAcks("m")
		results := js.All("volley.m.out")
		return testkit.ReadStream(t, results[len(results)-1].Data()).Cells["prediction"][0]
	}
	check := func() rig.Outcome { return rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL)) }
	rig.PutConstantModel(t, folder, "x", 1)
	worker := rig.StartRun(t, "--model", folder, "--nats", js.URL)
	testkit.Equal(t, "score", score(rig.Numbers(t, 1)), "1")

	rig.PutConstantModel(t, folder, "age", 2)
	worker.Until(t, "the check fails", func() bool { return check().Code == 1 })
	check().Want(t, 1, "version 2", "age")
	testkit.Equal(t, "score beside the unfit version", score(rig.Numbers(t, 1)), "1")
	worker.Terminate(t)

	worker = rig.StartRun(t, "--model", folder, "--nats", js.URL)
	testkit.Equal(t, "score after a restart", score(rig.Numbers(t, 1)), "1")
	worker.Terminate(t)

	withAge := testkit.Stream(t, testkit.Col("x", arrow.PrimitiveTypes.Int64, "[1]"), testkit.Col("age", arrow.PrimitiveTypes.Int64, "[1]"))
	js.Send("volley.m.in", withAge)
	rig.StartRun(t, "--model", folder, "--nats", js.URL)
	testkit.Equal(t, "score once the column comes", score(withAge), "2")
	check().Want(t, 0)
	testkit.Equal(t, "dead letters", js.Count("volley.m.dead"), 0)
}

func TestVersionPoliciesChooseTheVersion(t *testing.T) {
	t.Parallel()
	folder, input := filepath.Join(t.TempDir(), "m"), testkit.WriteFile(t, "in.csv", "x\n1\n")
	for _, version := range []int{1, 2, 10} {
		rig.PutConstantModel(t, folder, "x", version)
	}
	for policy, want := range map[string]string{"latest {num_versions: 2}": "10.0", "all {}": "10.0", "specific {versions: [1, 2]}": "2.0"} {
		put(t, "version_policy {"+policy+"}", folder, "config.pbtxt")
		testkit.Equal(t, policy, readCSV(t, rig.Succeed(t, "score", input, "--model", folder))[1][0], want)
	}
	testkit.Equal(t, "pinned", readCSV(t, rig.Succeed(t, "score", input, "--model", filepath.Join(folder, "1")))[1][0], "1.0")
	put(t, `name: "other"`, folder, "config.pbtxt")
	rig.Run(t, rig.Worker("score", input, "--model", folder)).Want(t, 1, `its folder is "m"`)
}

func TestAFILConfigGivesClassesOrProbabilities(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "m")
	put(t, string(testkit.ReadFile(t, penguinModel)), folder, "1", "xgboost.json")
	score := func(width int, proba bool) string {
		put(t, fmt.Sprintf(`backend: "fil" max_batch_size: 8
			input {name: "input__0" data_type: TYPE_FP32 dims: 6} output {name: "output__0" data_type: TYPE_FP32 dims: %d}
			parameters [{key: "model_type" value {string_value: "xgboost_json"}}, {key: "is_classifier" value {string_value: "false"}},
				{key: "output_class" value {string_value: "true"}},
				{key: "predict_proba" value {string_value: "%v"}}]`, width, proba), folder, "config.pbtxt")
		return rig.Succeed(t, "score", penguins, "--model", folder)
	}
	wantPenguinScores(t, score(3, true))
	rows := readCSV(t, score(1, false))
	testkit.Equal(t, "the output's name", rows[0][3], "output__0")
	for row, scores := range xgboostScores(t) {
		var class float64
		testkit.Must(t, json.Unmarshal([]byte(rows[row+1][3]), &class))
		testkit.Equal(t, "class", int(class), slices.Index(scores, slices.Max(scores)))
	}
}

func TestAFILConfigRoundsTheFeaturesOfLightGBMTo32Bits(t *testing.T) {
	t.Parallel()
	folder, model := filepath.Join(t.TempDir(), "m"), signModel(t, "x")
	put(t, string(testkit.ReadFile(t, model)), folder, "1", "model.txt")
	put(t, `backend: "fil" max_batch_size: 8
		input {name: "input__0" data_type: TYPE_FP32 dims: 1} output {name: "output__0" data_type: TYPE_FP32 dims: 1}
		parameters [{key: "model_type" value {string_value: "lightgbm"}}, {key: "is_classifier" value {string_value: "false"}}]`,
		folder, "config.pbtxt")
	input := testkit.WriteFile(t, "in.csv", "x\n0.50000000001\n")
	for ref, want := range map[string]string{model: "1.0", folder: "-1.0"} {
		testkit.Equal(t, ref, readCSV(t, rig.Succeed(t, "score", input, "--model", ref))[1][0], want)
	}
}

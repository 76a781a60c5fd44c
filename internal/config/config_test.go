package config

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/testkit"
)

func load(t *testing.T, file string, args ...string) ([]Settings, error) {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := AddFlags(set, ^Group(0))
	testkit.Must(t, set.Parse(append(args, "--config", testkit.WriteFile(t, "volley.yaml", file))))
	return flags.Load()
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("VOLLEY_MAX_BATCH_SIZE", "2")
	t.Setenv("VOLLEY_CONCURRENCY", "2")
	all, err := load(t, "max_batch_size: 1\nconcurrency: 1\nreplicas: 1", "--concurrency", "3")
	testkit.Must(t, err)
	p := all[0].Pipeline
	testkit.Equal(t, "settings", []int{p.Replicas, p.MaxBatchSize, p.Concurrency}, []int{1, 2, 3})
}

func TestPipelinesInheritTheTopLevelAndShareNothing(t *testing.T) {
	const file = `
pipelines:
  - {name: a, keep: [id], inputs: {x: {pad: 0, pad_to: [8, 16]}}}
  - {name: b, timeout: 2s}
timeout: 1s
keep: 007, no
`
	all, err := load(t, file)
	testkit.Must(t, err)
	a, b := all[0].Pipeline, all[1].Pipeline
	testkit.Equal(t, "timeouts", []time.Duration{a.Timeout, b.Timeout}, []time.Duration{time.Second, 2 * time.Second})
	testkit.Equal(t, "a", a.Columns, arrowcodec.Config{Keep: []string{"id"}, Inputs: map[string]arrowcodec.Input{"x": {Pad: "0", PadTo: []int{8, 16}}}})
	testkit.Equal(t, "b", b.Columns, arrowcodec.Config{Keep: []string{"007", "no"}})

	all, err = load(t, file, "--name", "b")
	testkit.Must(t, err)
	testkit.Equal(t, "chosen", []any{len(all), all[0].Pipeline.Timeout}, []any{1, 2 * time.Second})
}

func TestAFileAsEditorsSaveIt(t *testing.T) {
	all, err := load(t, "\ufeff---\r\nmodel: m.json # comment\r\nkeep: []\r\nrename: {a: b}\r\nnats:\r\n---\r\n", "--features", `"a,b", c`)
	testkit.Must(t, err)
	testkit.Equal(t, "model", all[0].Model, "m.json")
	testkit.Equal(t, "columns", all[0].Pipeline.Columns, arrowcodec.Config{Keep: []string{}, Features: []string{"a,b", "c"}, Rename: map[string]string{"a": "b"}})
}

func TestABadFileNamesItsLineAndKey(t *testing.T) {
	for file, want := range map[string]string{
		"model: m\nmax_batchsize: 3":           `volley.yaml:2: unknown key "max_batchsize" (did you mean "max_batch_size"?)`,
		"max_delay: 5":                         `volley.yaml:1: max_delay: "5" is not a time like`,
		"model: a\nmodel: b":                   "volley.yaml:2: model: is given twice",
		"model: [a, b]":                        "volley.yaml:1: model: give one value",
		"pipelines:\n  - nats: x":              "volley.yaml:2: nats: holds for the whole process",
		"pipelines: {a: b}":                    "volley.yaml:1: pipelines: write a list",
		"inputs:\n  x:\n    nulls: zero":       `volley.yaml:3: nulls: "zero" is not one of`,
		"inputs:\n  x:\n    colums: [a]":       `volley.yaml:3: unknown key "colums" (did you mean "columns"?)`,
		"header:\n  - Authorization: Bearer x": "volley.yaml:1: header: an item is not plain text",
		"model: a\n---\nmodel: b":              "volley.yaml:2: a second document",
		"model: a\n\tname: b":                  "volley.yaml: yaml: line 2",
	} {
		_, err := load(t, file)
		testkit.WantError(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("keep: &k [a]\nrename: {a: b}\npipelines:\n  - {features: *k, memory: 1GiB, inputs: {x: {pad_to: [8], fill: 0}}}\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if all, err := parse(file); err == nil && len(all) == 0 {
			t.Fatal("no pipeline, and no error")
		}
	})
}

package plan

import (
	"errors"
	"reflect"
	"testing"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var oneNumber = model.Spec{Inputs: []model.TensorSpec{{Name: "x", Type: model.Float32}}}

func TestTheSharesAddUpToTheMemory(t *testing.T) {
	for _, settings := range []Settings{{}, {Expressions: Expressions{Windows: []string{"any"}}}} {
		shares, sum := reflect.ValueOf(settings.Divide()), 0
		for _, share := range shares.Fields() {
			sum += int(share.Int())
		}
		testkit.Equal(t, "sum", sum, DefaultMemory)
	}
}

func TestSettingsThatCannotWorkAreMistakes(t *testing.T) {
	spec := oneNumber
	spec.MaxBatchSize, spec.MaxConcurrency = 8, 1
	for want, settings := range map[string]Settings{
		"negative":          {Timeout: -1},
		"at most 8 rows":    {MaxBatchSize: 9},
		"only safe with 1":  {Concurrency: 2},
		"32 MiB or more":    {Memory: 1 << 20},
		"not a null policy": {Columns: arrowcodec.Config{Nulls: "zero"}},
		"like 30s":          {Lookups: []string{"kv:birds?key=id&cache=long"}},
	} {
		_, err := New(settings, spec, Survey{})
		testkit.WantError(t, err, want)
		testkit.Equal(t, "it is a mistake", errors.As(err, &Mistake{}), true)
	}
}

func TestTheModelsOwnLimitIsTheDefaultBatch(t *testing.T) {
	spec := oneNumber
	spec.MaxBatchSize = 8
	p, err := New(Settings{}, spec, Survey{})
	testkit.Must(t, err)
	testkit.Equal(t, "rows", p.MaxBatchSize, 8)
}

func TestASurveyGivesOnlyTheTypesThatAreMissingAndChangesNoSetting(t *testing.T) {
	stated := map[string]arrowcodec.Input{"a": {Type: "text"}}
	settings := Settings{Columns: arrowcodec.Config{Features: []string{"a", "b"}, Inputs: stated}}
	spec := model.Spec{Takes: model.Frame}
	stream, err := New(settings, spec, Survey{})
	testkit.Must(t, err)
	testkit.Equal(t, "untyped in a stream", stream.Codec.Untyped(), []string{"", "b"})

	job, err := New(settings, spec, Survey{Types: map[string]schema.Type{"a": schema.Integer, "b": schema.Integer}})
	testkit.Must(t, err)
	testkit.Equal(t, "untyped in a job", job.Codec.Untyped(), []string{"", ""})
	testkit.Equal(t, "the settings", stated, map[string]arrowcodec.Input{"a": {Type: "text"}})
}

func TestAModelWithNoNamesNeverTakesTheOrderOfARow(t *testing.T) {
	_, err := New(Settings{Columns: arrowcodec.Config{Keep: []string{"id"}}}, model.Spec{Takes: model.Array}, Survey{})
	testkit.WantError(t, err, "Features")
}

package scores

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire"
)

func TestTwoModelsAreComparedRowByRow(t *testing.T) {
	list := arrow.ListOf(arrow.PrimitiveTypes.Float64)
	scored, err := result.Parse(testkit.Stream(t,
		testkit.Col("p", list, "[[0.75, 0.25], [0.75, 0.25]]"), testkit.Col("shadow_p", list, "[[0.625, 0.375], [0.25, 0.75]]"),
		testkit.Col("_error", arrow.BinaryTypes.String, "[null, null]")), 0)
	testkit.Must(t, err)
	scored.Schema.Fields[0].Metadata = []table.KeyValue{{Key: wire.OutputKey, Value: "p"}}
	scored.Schema.Fields[1].Metadata = []table.KeyValue{{Key: wire.ShadowKey, Value: "p"}, {Key: wire.OutputKey, Value: "shadow_p"}}
	own, shadow := Find(scored)
	near, far := Compare(scored.Row(0), own, shadow), Compare(scored.Row(1), own, shadow)
	testkit.Equal(t, "sizes", []float64{near.Size, far.Size}, []float64{0.125, 0.5})
	testkit.Equal(t, "another class", []bool{near.OtherClass, far.OtherClass}, []bool{false, true})
}

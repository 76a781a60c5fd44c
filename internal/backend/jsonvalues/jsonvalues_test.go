package jsonvalues

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestAColumnHoldsAllItsValues(t *testing.T) {
	for values, want := range map[string]string{
		`[1, 2.5, null]`:  "1.0|2.5||",
		`[[1, 2], [3]]`:   "[1,2]|[3]|",
		`["a", {"b": 1}]`: `a|{"b": 1}|`,
		`[true, false]`:   "true|false|",
	} {
		items := gjson.Parse(values).Array()
		tensor, err := Tensor("y", TypeOf(items), items)
		testkit.Must(t, err)
		array, err := tensors.ToCheckedArray(tensor, len(items))
		testkit.Must(t, err)
		var got []byte
		for i := range items {
			got = append(table.AppendText(got, array, i), '|')
		}
		testkit.Equal(t, values, string(got), want)
	}
}

func TestANumberAndAWordHaveNoType(t *testing.T) {
	testkit.Equal(t, "it has none", TypeOf(gjson.Parse(`[1, "a"]`).Array()) == nil, true)
}

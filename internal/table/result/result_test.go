package result

import (
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func example(t *testing.T) *Table {
	scored, err := Parse(testkit.Stream(t,
		testkit.Col("id", arrow.BinaryTypes.String, `["a", "b", "c", "d"]`),
		testkit.Col("y", arrow.PrimitiveTypes.Int64, "[2, null, null, 8]"),
		testkit.Col("_error", arrow.BinaryTypes.String, `[null, "first", "second", null]`)), 1)
	testkit.Must(t, err)
	return scored
}

func TestFailedRowsAreFoundWithTheFirstReason(t *testing.T) {
	failures := example(t).Failures()
	testkit.Equal(t, "rows", failures.Rows, []table.Range{{From: 1, To: 3}})
	testkit.Equal(t, "reason", failures.Reason(), "row 2: first (2 rows failed in all)")
}

func TestAStandInKeepsItsIdAndHasNoScore(t *testing.T) {
	data, err := example(t).StandIn(3, "too large", 1<<20)
	testkit.Must(t, err)
	row := testkit.ReadStream(t, data)
	row.Want(t, "id", "d")
	row.Want(t, "_error", "too large")
	testkit.Equal(t, "it has its score", slices.Contains(row.Cells["y"], "8"), false)
}

// Package doubler is a model whose faults a test chooses, with messages for it.
package doubler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// Fault sees each call first. Its version goes into the reply.
type Fault func(ctx context.Context, call int64, xs []int64) (version string, err error)

// Model answers y = 2x, and fails a whole call that holds a negative x: a poison row.
type Model struct {
	Fault Fault
	// Calls counts all. Rows and Largest go by those that were answered.
	Calls, Rows, Largest atomic.Int64
}

var errPoison = errors.New("500: negative x")

// Spec implements model.Model.
func (m *Model) Spec() model.Spec {
	return model.Spec{
		Name:    "m",
		Inputs:  []model.TensorSpec{{Name: "x", Type: model.Int64}},
		Outputs: []model.TensorSpec{{Name: "y", Type: model.Int64}},
	}
}

// Infer implements model.Model.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	xs := model.Values[int64](inputs[0])
	call := m.Calls.Add(1)
	if m.Fault != nil {
		reply.Version, err = m.Fault(ctx, call, xs)
		if err != nil {
			return reply, err
		}
	}
	if slices.Min(xs) < 0 {
		return reply, errPoison
	}
	m.count(int64(len(xs)))
	ys := make([]int64, len(xs))
	for i, x := range xs {
		ys[i] = 2 * x
	}
	reply.Outputs = []model.Tensor{model.NewTensor("y", ys)}
	return reply, nil
}

func (m *Model) count(rows int64) {
	m.Rows.Add(rows)
	for {
		largest := m.Largest.Load()
		if rows <= largest || m.Largest.CompareAndSwap(largest, rows) {
			return
		}
	}
}

// Message has the ids from..to. x is the id, or is negative for a poison row.
func Message(t testkit.Fataler, from, to int, poison ...int) []byte {
	var ids, xs []string
	for id := from; id < to; id++ {
		x := id
		if slices.Contains(poison, id) {
			x = -id - 1
		}
		ids = append(ids, strconv.Itoa(id))
		xs = append(xs, strconv.Itoa(x))
	}
	return testkit.Stream(t,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "["+strings.Join(ids, ",")+"]"),
		testkit.Col("x", arrow.PrimitiveTypes.Int64, "["+strings.Join(xs, ",")+"]"))
}

// Messages has the ids 0..rows, so many in each.
func Messages(t testkit.Fataler, rows, each int, poison ...int) (messages [][]byte) {
	for from := 0; from < rows; from += each {
		messages = append(messages, Message(t, from, min(from+each, rows), poison...))
	}
	return messages
}

// WantResults checks that each of so many rows is in the results once, with its
// score, and that the poison rows alone have failed.
func WantResults(t testkit.Fataler, results [][]byte, rows int, poison ...int) {
	t.Helper()
	seen := map[int]bool{}
	for _, stream := range results {
		cells := testkit.ReadStream(t, stream).Cells
		for row, text := range cells["id"] {
			id, _ := strconv.Atoi(text)
			want := strconv.Itoa(2 * id)
			isPoison := slices.Contains(poison, id)
			if isPoison {
				want = testkit.Null
			}
			y := cells["y"][row]
			reason := cells["_error"][row]
			if seen[id] || y != want || (reason != testkit.Null) != isPoison {
				t.Fatalf("row %d (seen before: %v) has y %s and error %s", id, seen[id], y, reason)
			}
			seen[id] = true
		}
	}
	testkit.Equal(t, "rows in the results", len(seen), rows)
}

package scorer

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/model"
)

// crowded notes the most rows that were in its calls at once.
type crowded struct {
	doubler.Model
	sendsJSON bool

	mu         sync.Mutex
	rows, most int
}

func (c *crowded) Spec() model.Spec {
	spec := c.Model.Spec()
	if c.sendsJSON {
		spec.Runs = model.OnJSONServer
	}
	return spec
}

func (c *crowded) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	c.count(inputs[0].Shape[0])
	defer c.count(-inputs[0].Shape[0])
	time.Sleep(time.Second)
	return c.Model.Infer(ctx, inputs)
}

func (c *crowded) count(rows int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows += rows
	c.most = max(c.most, c.rows)
}

func TestCallsInFlightKeepWithinTheirShareOfTheMemory(t *testing.T) {
	const rows, bytesOfRowAndReply = 250_000, 16
	messages := doubler.Messages(t, rows, 10_000)
	for sendsJSON, copies := range map[bool]int{false: 3, true: 12} {
		t.Run(fmt.Sprint("JSON=", sendsJSON), func(t *testing.T) {
			m := &crowded{sendsJSON: sendsJSON}
			score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 4096, Concurrency: 256, Memory: plan.MinMemory}}, messages...).want(t, rows)
			fit := plan.MinMemory / 4 / copies / bytesOfRowAndReply
			if m.most > fit || m.most < fit/2 {
				t.Errorf("%d rows were in calls at once, and %d fit", m.most, fit)
			}
		})
	}
}

// undeclared does not say what it answers.
type undeclared struct{ doubler.Model }

func (u *undeclared) Spec() model.Spec { return model.Spec{Inputs: u.Model.Spec().Inputs} }

func TestBatchesAreSmallUntilTheSizeOfAReplyIsKnown(t *testing.T) {
	var sizes []int
	m := &undeclared{}
	m.Fault = func(_ context.Context, _ int64, xs []int64) (string, error) {
		sizes = append(sizes, len(xs))
		return "", nil
	}
	score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 500, Concurrency: 1}}, doubler.Message(t, 0, 1016)).want(t, 1016)
	testkit.Equal(t, "rows of the calls", sizes, []int{16, 500, 500})
}

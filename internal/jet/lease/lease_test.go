package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

// touchy fails if it is called while a call is in progress.
type touchy struct {
	model.Model
	js     natstest.Client
	inside atomic.Int32
}

func (m *touchy) Infer(context.Context, []model.Tensor) (model.Reply, error) {
	defer m.inside.Add(-1)
	if m.inside.Add(1) > 1 {
		return model.Reply{}, errors.New("two calls at once")
	}
	// A round trip gives the others time to barge in.
	return model.Reply{}, m.js.Conn().Flush()
}

func TestWorkersTakeTurns(t *testing.T) {
	js := natstest.Start(t)
	m := &touchy{js: js}
	var workers errgroup.Group
	for range 8 {
		guarded, err := guard(t.Context(), natstest.Connect(t, js.URL), 0, "address", m)
		testkit.Must(t, err)
		workers.Go(func() (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				_, err = guarded.Infer(t.Context(), nil)
			}
			return err
		})
	}
	testkit.Must(t, workers.Wait())
}

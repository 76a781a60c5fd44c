package roster

import (
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestEveryLiveWorkerAnswers(t *testing.T) {
	js := natstest.Start(t)
	for _, id := range []string{"a", "b"} {
		testkit.Must(t, Answer(js.Conn(), func() []Worker { return []Worker{{ID: id}} }))
	}
	workers, err := Ask(t.Context(), js.Conn())
	testkit.Must(t, err)
	testkit.Equal(t, "workers", len(workers), 2)
}

func TestABacklogWithNoWorkerIsAProblem(t *testing.T) {
	testkit.Must(t, (&Pipeline{Backlog: 5, Workers: []Worker{{}}}).Problem())
	testkit.WantError(t, (&Pipeline{Backlog: 5}).Problem(), "no worker")
	testkit.WantError(t, (&Pipeline{Workers: []Worker{{Problem: "the model is away"}}}).Problem(), "away")
}

//go:build real

package real

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestCheckRefusesALimitThatAnOldClusterMishandles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, server string
		replicas     int
		maxBytes     int64
		refusals     int
	}{
		{"old", "nats-oldest/nats-server", 3, 1 << 20, 2},
		{"old with one replica", "nats-oldest/nats-server", 1, 1 << 20, 0},
		{"old with no limit", "nats-oldest/nats-server", 3, -1, 0},
		{"new", "", 3, 1 << 20, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			url := rig.StartCluster(t, c.server)[0].URL
			js := natstest.Connect(t, url)
			for _, name := range []string{"in", "out"} {
				_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
					Name:     name,
					Subjects: []string{"volley.m." + name},
					Replicas: c.replicas,
					MaxBytes: c.maxBytes,
					Discard:  jetstream.DiscardNew,
				})
				testkit.Must(t, err)
			}
			outcome := rig.Run(t, rig.Worker("check", "--model", rig.StartFaultyModel(t).Ref, "--nats", url)).Want(t, min(1, c.refusals))
			testkit.Equal(t, "refusals", strings.Count(outcome.Stdout+outcome.Stderr, "upgrade to 2.12"), c.refusals)
		})
	}
}

package rig

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// NATS is a nats-server process, which can be killed and started again.
type NATS struct {
	*Process
	Name, URL string
	program   string
	args      []string
}

// StartNATS runs a single server, by default the one that Volley embeds.
func StartNATS(t testing.TB, program string, args ...string) *NATS {
	t.Helper()
	if program == "" {
		program = "bin/nats-server"
	}
	address := FreeAddress(t)
	n := &NATS{URL: "nats://" + address, program: Tool(t, program)}
	n.args = append([]string{"-js", "-sd", t.TempDir(), "-a", "127.0.0.1", "-p", Port(address)}, args...)
	n.Restart(t)
	return n
}

// StartCluster runs three servers, each with a store of its own, that can place three replicas.
func StartCluster(t testing.TB, program string) (nodes []*NATS) {
	t.Helper()
	testkit.Eventually(t, "a whole cluster", func() bool {
		// Now and then, a new cluster of NATS 2.10 does not come to know all its nodes.
		for _, node := range nodes {
			node.Kill()
		}
		nodes = startNodes(t, program)
		return placesReplicas(t, nodes[0].URL)
	})
	return nodes
}

func placesReplicas(t testing.TB, url string) bool {
	js := natstest.Connect(t, url)
	defer js.Conn().Close()
	for began := time.Now(); time.Since(began) < 8*time.Second; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "TRIAL", Replicas: 3})
		cancel()
		if err == nil {
			return true
		}
	}
	return false
}

// startNodes has them tell no client of each other, so that it stays behind its proxies.
func startNodes(t testing.TB, program string) (nodes []*NATS) {
	t.Helper()
	routes := []string{"nats://" + FreeAddress(t), "nats://" + FreeAddress(t), "nats://" + FreeAddress(t)}
	for i, route := range routes {
		name := "node" + strconv.Itoa(i)
		nodes = append(nodes,
			StartNATS(t, program, "--name", name, "--cluster_name", "test", "--cluster", route, "--routes",
				strings.Join(routes, ","), "--no_advertise"))
		nodes[i].Name = name
	}
	return nodes
}

// Restart starts the server on the store that it had.
func (n *NATS) Restart(t testing.TB) {
	t.Helper()
	n.Process = Start(t, Command(n.program, n.args...))
	n.Await(t, "Server is ready")
}

// StartRun starts worker run, and waits until it reads its input.
func StartRun(t testing.TB, args ...string) *Process {
	t.Helper()
	worker := Start(t, Worker(append([]string{"run"}, args...)...))
	worker.Await(t, `"scoring"`)
	return worker
}

// StartEmbedded is StartRun with the worker's own broker, whose URL it returns.
func StartEmbedded(t testing.TB, args ...string) (*Process, string) {
	t.Helper()
	worker := StartRun(t, append(args, "--broker-listen", "127.0.0.1:0", "--broker-store", t.TempDir())...)
	return worker, worker.Await(t, `nats://[\d.:]+`)
}

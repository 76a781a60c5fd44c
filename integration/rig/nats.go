package rig

import (
	"strconv"
	"strings"
	"testing"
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

// StartCluster runs three servers, each with a store of its own. They do not tell a
// client of each other, so it stays behind its proxies.
func StartCluster(t testing.TB, program string) (nodes []*NATS) {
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

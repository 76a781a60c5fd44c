package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func sendAndTail(t *testing.T, name string, connection ...string) {
	t.Helper()
	rig.Succeed(t, append([]string{"send", penguins, "--subject", "volley." + name + ".in", "--rows", "10"}, connection...)...)
	wantPenguinLines(t, rig.Succeed(t, append([]string{"tail", "volley." + name + ".out", "--rows", "344"}, connection...)...))
}

func TestTheEmbeddedBrokerKeepsItsStreamsAndIsNotShared(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	args := []string{"--model", penguinModel, "--broker-listen", address, "--broker-store", t.TempDir()}
	worker := rig.StartRun(t, args...)
	sendAndTail(t, "penguins", "--nats", address)
	rig.Run(t, rig.Worker(append([]string{"run"}, args...)...)).Want(t, 1, "another worker runs a broker", "--nats")
	rig.Run(t, rig.Worker("run", "--model", penguinModel, "--broker-listen", address, "--broker-store", t.TempDir())).Want(t, 1, "address already in use", "--broker-listen")
	worker.Terminate(t)

	rig.StartRun(t, args...)
	wantPenguinLines(t, rig.Succeed(t, "tail", "volley.penguins.out", "--rows", "344", "--nats", address))
}

func TestOneConfigRunsSeveralPipelines(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	config := testkit.WriteFile(t, "volley.yaml", fmt.Sprintf(`
nats: %s
model: %s
pipelines:
  - name: first
    keep: [id]
  - name: second
    max_batch_size: 3
`, js.URL, penguinModel))
	rig.Start(t, rig.Worker("run", "--config", config))
	sendAndTail(t, "first", "--config", config)
	sendAndTail(t, "second", "--config", config)
	testkit.Equal(t, "columns", testkit.ReadStream(t, js.All("volley.first.out")[0].Data()).Names(), "id,prediction,_error")
}

func serveWithConfig(t *testing.T, config string) string {
	t.Helper()
	options, err := server.ProcessConfigFile(testkit.WriteFile(t, "nats.conf", config))
	testkit.Must(t, err)
	return natstest.Serve(t, *options).ClientURL()
}

func TestCredentialsNKeysAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := rig.Certificate(t)
	user, err := nkeys.CreateUser()
	testkit.Must(t, err)
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	operator, credentials := rig.Operator(t)
	for name, c := range map[string]struct {
		server string
		flags  []string
	}{
		"creds": {operator, []string{"--nats-creds", credentials(jwt.Permissions{})}},
		"nkey":  {"authorization { users: [{nkey: " + public + "}] }", []string{"--nats-nkey", testkit.WriteFile(t, "seed", string(seed))}},
		"tls": {
			fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }", cert, key, cert),
			[]string{"--nats-ca", cert, "--nats-cert", cert, "--nats-key", key},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := serveWithConfig(t, c.server)
			advice := "check --nats"
			if name == "tls" {
				advice = "check that the server is running, and --nats and its TLS flags"
			}
			rig.Run(t, rig.Worker("run", "--model", penguinModel, "--nats", url)).Want(t, 1, advice)
			rig.StartRun(t, append(c.flags, "--model", penguinModel, "--nats", url)...)
			sendAndTail(t, "penguins", append(c.flags, "--nats", url)...)
		})
	}
}

func TestAPasswordNeverReachesTheLog(t *testing.T) {
	t.Parallel()
	address := strings.TrimPrefix(serveWithConfig(t, `authorization { user: me, password: "hunter2" }`), "nats://")
	logs := rig.StartRun(t, "--model", penguinModel, "--nats", "nats://me:hunter2@"+address, "--log-level", "debug").Log.String()
	for _, url := range []string{"nats://me:hunter3@" + address, "nats://me:hunter2%zz@" + address, "hunter2@" + rig.FreeAddress(t)} {
		logs += rig.Run(t, rig.Worker("run", "--model", penguinModel, "--nats", url)).Want(t, 1).Stderr
	}
	if strings.Contains(logs, "hunter") {
		t.Fatal(logs)
	}
}

func TestTheEmbeddingExample(t *testing.T) {
	t.Parallel()
	js, program := natstest.Start(t), filepath.Join(t.TempDir(), "embed")
	build := rig.Command("go", "build", "-o", program, "./examples/embed")
	build.Dir = rig.Path()
	rig.Run(t, build).Want(t, 0)
	example := rig.Start(t, rig.Command(program, js.URL))
	rig.Succeed(t, "send", penguins, "--subject", "volley.bills.in", "--nats", js.URL)
	// The first penguin's bill is 39.1 by 18.7, and the fourth's was not measured.
	rows := strings.Split(rig.Succeed(t, "tail", "volley.bills.out", "--rows", "4", "--nats", js.URL), "\n")
	testkit.WantText(t, rows[0], `"ratio":2.0909`)
	testkit.WantText(t, rows[3], `"ratio":null`, "has a null")
	example.Terminate(t)
}

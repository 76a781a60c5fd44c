//go:build real

package real

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// runRendered starts a worker on a config, with its addresses moved to loopback.
func runRendered(t *testing.T, config, name, model string, more ...string) string {
	t.Helper()
	path, js := testkit.WriteFile(t, "volley.yaml", config), natstest.Start(t)
	script(t, "valid_config.py", rig.Path("deploy/volley.schema.json"), path)
	rig.StartRun(t, append(more, "--config", path, "--nats", js.URL, "--listen", "127.0.0.1:0", "--model", model)...)
	rig.Succeed(t, "send", penguins, "--subject", "volley."+name+".in", "--nats", js.URL)
	return rig.Succeed(t, "tail", "volley."+name+".out", "--rows", "344", "--nats", js.URL)
}

func TestTheComposeFile(t *testing.T) {
	t.Parallel()
	var compose struct {
		Configs map[string]struct{ Content string }
	}
	rendered := rig.Run(t, rig.Command(rig.Tool(t, "deploy/bin/docker-compose"), "-f", rig.Path("deploy/compose.yaml"), "config")).Want(t, 0).Stdout
	testkit.Must(t, yaml.Unmarshal([]byte(rendered), &compose))
	lines := runRendered(t, compose.Configs["volley"].Content, "bills", "grpc://"+rig.MLServer(t, "mlserver").GRPC+"/bills")
	testkit.WantText(t, lines, `{"id":"1","ratio":2.0909`)
	testkit.Equal(t, "scored rows", strings.Count(lines, `"_error":null`), 344)
}

func TestTheHelmChart(t *testing.T) {
	t.Parallel()
	helm, chart := rig.Tool(t, "deploy/bin/helm"), rig.Path("deploy/helm/volley")
	const all = "keda.enabled=true,secrets.env=e,secrets.natsCreds=c,env.A=1,drainSeconds=50,volumes[0].name=v,volumeMounts[0].name=v"
	rig.Run(t, rig.Command(helm, "lint", "--strict", chart)).Want(t, 0)
	rig.Run(t, rig.Command(helm, "lint", "--strict", chart, "--set", all)).Want(t, 0)
	rendered := rig.Run(t, rig.Command(helm, "template", "scorer", chart, "--set", all)).Want(t, 0).Stdout
	testkit.WantText(t, rendered, "terminationGracePeriodSeconds: 60", "drain_timeout: 50s", `stream: "VOLLEY_FRAUD_IN"`, "nats_creds: /etc/nats/user.creds")
	var configMap struct{ Data map[string]string }
	testkit.Must(t, yaml.Unmarshal([]byte(rendered), &configMap))
	testkit.WantText(t, runRendered(t, configMap.Data["volley.yaml"], "fraud", penguinModel, "--nats-creds", ""), `"prediction":[0.9`)
}

func TestAWorkerRunsUnderThePermissionsFile(t *testing.T) {
	t.Parallel()
	cert, key := rig.Certificate(t)
	config := strings.Replace(string(testkit.ReadFile(t, rig.Path("deploy/nats-permissions.conf"))), "# Your other users go here.", "{user: admin, password: p}", 1)
	config = fmt.Sprintf("VOLLEY_PASSWORD: secret\ntls {cert_file: %q, key_file: %q}\n%s", cert, key, config)
	server := rig.StartNATS(t, "", "-c", testkit.WriteFile(t, "nats.conf", config))
	as := func(user string, args ...string) []string {
		return append(args, "--nats", strings.Replace(server.URL, "nats://", "tls://"+user+"@", 1), "--nats-ca", cert)
	}
	rig.Succeed(t, as("admin:p", "score", penguins, "--model", penguinModel, "--keep", "island", "--sink", "kv:birds?key=island")...)
	worker := rig.StartRun(t, as("volley:secret", "--model", penguinModel, "--lookup", "kv:birds?key=island")...)
	js := natstest.Connect(t, server.URL, nats.UserInfo("admin", "p"), nats.RootCAs(cert))
	rig.Succeed(t, as("admin:p", "send", penguins, "--subject", "volley.penguins.in")...)
	js.Send("volley.penguins.in", []byte("not Arrow"))
	js.AwaitAcks("penguins")
	testkit.WantText(t, rig.Succeed(t, as("admin:p", "status", "--json")...), `"scored":344`, `"dead_letters":1`)
	worker.Terminate(t)
	testkit.Equal(t, "violations", strings.Contains(server.Log.String(), "Violation"), false)

	limited := natstest.Connect(t, server.URL, nats.UserInfo("volley", "secret"), nats.RootCAs(cert), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	testkit.Must(t, limited.Conn().Publish("$JS.API.STREAM.DELETE.VOLLEY_PENGUINS_IN", nil))
	server.Await(t, "Publish Violation")
}

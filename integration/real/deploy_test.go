//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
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
	command := rig.Command(rig.Tool(t, "deploy/bin/docker-compose"), "-f", rig.Path("deploy/compose.yaml"), "config")
	command.Env = append(command.Env, "NATS_PASSWORD=chosen")
	testkit.Must(t, yaml.Unmarshal([]byte(rig.Run(t, command).Want(t, 0).Stdout), &compose))
	broker, err := server.ProcessConfigFile(testkit.WriteFile(t, "nats.conf", compose.Configs["nats"].Content))
	testkit.Must(t, err)
	testkit.Equal(t, "its broker's syncing and password", fmt.Sprint(broker.SyncAlways, broker.Password), "truechosen")
	lines := runRendered(t, compose.Configs["volley"].Content, "bills", "grpc://"+rig.MLServer(t, "mlserver").GRPC+"/bills")
	testkit.WantText(t, lines, `{"id":"1","ratio":2.0909`)
	testkit.Equal(t, "scored rows", strings.Count(lines, `"_error":null`), 344)
}

func helm(t *testing.T, values string, args ...string) rig.Outcome {
	t.Helper()
	args = append(args, rig.Path("deploy/helm/volley"), "--values", testkit.WriteFile(t, "values.yaml", values))
	return rig.Run(t, rig.Command(rig.Tool(t, "deploy/bin/helm"), args...))
}

// render returns the chart's objects as JSON, by their kind.
func render(t *testing.T, values string) map[string]gjson.Result {
	t.Helper()
	helm(t, values, "lint", "--strict").Want(t, 0)
	decoder := yaml.NewDecoder(strings.NewReader(helm(t, values, "template", "scorer", "--namespace", "ml").Want(t, 0).Stdout))
	objects := map[string]gjson.Result{}
	for object := map[string]any{}; decoder.Decode(&object) == nil; object = nil {
		data, err := json.Marshal(object)
		testkit.Must(t, err)
		objects[gjson.GetBytes(data, "kind").Str] = gjson.ParseBytes(data)
	}
	return objects
}

func TestTheHelmChart(t *testing.T) {
	t.Parallel()
	objects := render(t, `
config: {name: fraud, model: m}
keda: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
secrets: {env: e, natsCreds: c}
env: {A: 1}
drainSeconds: 50
volumes: [{name: v}]
volumeMounts: [{name: v, mountPath: /data/}]
nodeSelector: {pool: cpu}
tolerations: [{key: spot, operator: Exists}]`)
	pod := objects["Deployment"].Get("spec.template")
	testkit.Equal(t, "the pod", pod.Get("spec.[terminationGracePeriodSeconds,nodeSelector.pool,tolerations.0.key]").Raw, `[60,"cpu","spot"]`)
	testkit.Equal(t, "the mounts", pod.Get("spec.containers.0.volumeMounts.#.mountPath").Raw, `["/etc/volley","/etc/nats","/data/","/tmp"]`)
	for kind, selector := range map[string]string{
		"Service": "spec.selector", "PodDisruptionBudget": "spec.selector.matchLabels", "ServiceMonitor": "spec.selector.matchLabels",
	} {
		testkit.Equal(t, "what the "+kind+" selects", objects[kind].Get(selector).Raw, pod.Get("metadata.labels").Raw)
	}
	testkit.Equal(t, "the trigger", objects["ScaledObject"].Get("spec.triggers.0.metadata.[natsServerMonitoringEndpoint,stream]").Raw,
		`["nats.ml.svc:8222","VOLLEY_FRAUD_IN"]`)
	config := objects["ConfigMap"].Get(`data.volley\.yaml`).Str
	testkit.WantText(t, config, "drain_timeout: 50s", "nats_creds: /etc/nats/user.creds")
	testkit.WantText(t, runRendered(t, config, "fraud", penguinModel, "--nats-creds", ""), `"prediction":[0.9`)
}

func TestTheHelmChartTakesSeveralPipelinesAndRefusesATypo(t *testing.T) {
	t.Parallel()
	objects := render(t, `
config: {pipelines: [{name: a, model: m}, {name: b, model: m}]}
keda: {enabled: true, monitoringEndpoint: "nats.example.org:1"}`)
	testkit.Equal(t, "the triggers", objects["ScaledObject"].Get("spec.triggers.#.metadata.[natsServerMonitoringEndpoint,consumer]").Raw,
		`[["nats.example.org:1","a"],["nats.example.org:1","b"]]`)
	config := objects["ConfigMap"].Get(`data.volley\.yaml`).Str
	testkit.Equal(t, "the example shows", strings.Contains(config, "fraud"), false)
	testkit.WantText(t, runRendered(t, config, "b", penguinModel), `"prediction":[0.9`)
	helm(t, "keda: {enable: true}", "template", "scorer").Want(t, 1, "enable")
}

func TestTheManualsChartCommand(t *testing.T) {
	t.Parallel()
	output := rig.NewPage(t, rig.Tool(t, "deploy/bin")).RunSection("docs/deploy.md", "Deploying")
	testkit.WantText(t, output, "kind: Deployment", "model: grpc://triton:8001/fraud")
}

func TestTheManualsPageOnServers(t *testing.T) {
	t.Parallel()
	page := rig.NewPage(t)
	page.Addresses = []string{"127.0.0.1:8081", rig.MLServer(t, "mlserver").GRPC}
	rig.WantOutputOf(t, "docs/servers.md", page.Run("docs/servers.md"))
}

func TestWindowsRoutesAndRequestsRunUnderThePermissionsFilesComments(t *testing.T) {
	t.Parallel()
	uncomment := strings.NewReplacer(`# "`, `"`, "# Your other users go here.", "{user: admin, password: p}")
	config := "VOLLEY_PASSWORD: secret\n" + uncomment.Replace(string(testkit.ReadFile(t, rig.Path("deploy/nats-permissions.conf"))))
	server := rig.StartNATS(t, "", "-c", testkit.WriteFile(t, "nats.conf", config))
	js := natstest.Connect(t, server.URL, nats.UserInfo("admin", "p"))
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ALERTS", Subjects: []string{"alerts.*"}})
	testkit.Must(t, err)
	worker := rig.StartRun(t, "--nats", strings.Replace(server.URL, "nats://", "nats://volley:secret@", 1),
		"--name", "penguins", "--model", "none", "--window", "w=PARTITION BY island ORDER BY time RANGE INTERVAL 1 HOUR PRECEDING",
		"--select", "count(*) OVER w AS seen", "--route", "alerts.{island} when seen > 1", "--serve", "penguins.check")
	event := fmt.Appendf(nil, `{"island":"Dream","time":%q}`, time.Now().Format(time.RFC3339))
	js.Send("volley.penguins.in", event, event)
	js.AwaitAcks("penguins")
	testkit.WantText(t, string(js.All("alerts.Dream")[0].Data()), `"seen":2`)
	reply, err := js.Conn().Request("penguins.check", event, time.Minute)
	testkit.Must(t, err)
	testkit.WantText(t, string(reply.Data), `"seen":3`)
	worker.Terminate(t)
	testkit.Equal(t, "violations", strings.Contains(server.Log.String(), "Violation"), false)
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

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func awaitAnswer(t *testing.T, worker *rig.Process, url string, want int, text string) {
	t.Helper()
	worker.Until(t, fmt.Sprint(url, " gives ", want, " and ", text), func() bool {
		status, body := rig.Get(url)
		return status == want && strings.Contains(body, text)
	})
}

func TestReadinessSaysWhatIsAway(t *testing.T) {
	t.Parallel()
	broker, model := natstest.Serve(t, server.Options{}), rig.StartFaultyModel(t)
	model.Set(rig.Away)
	worker := rig.Start(t, rig.Worker("run", "--model", model.Ref, "--nats", broker.ClientURL(), "--listen", ":0"))
	url := worker.Await(t, `http://127\.0\.0\.1:\d+`)
	awaitAnswer(t, worker, url+"/readyz", http.StatusServiceUnavailable, "the model is away")
	model.Set(rig.Healthy)
	awaitAnswer(t, worker, url+"/readyz", http.StatusOK, "ok")
	model.Set(rig.Away)
	awaitAnswer(t, worker, url+"/readyz", http.StatusServiceUnavailable, "pipeline m: the model is away")
	model.Set(rig.Healthy)
	broker.Shutdown()
	awaitAnswer(t, worker, url+"/readyz", http.StatusServiceUnavailable, "pipeline m: the broker is away")
	awaitAnswer(t, worker, url+"/metrics", http.StatusOK, `volley_up{component="broker",pipeline="m"} 0`)
	awaitAnswer(t, worker, url+"/healthz", http.StatusOK, "ok")
	awaitAnswer(t, worker, url+"/debug/pprof/", http.StatusNotFound, "")
	worker.Terminate(t)
}

func TestOneModelsOutageStallsNoOtherPipelineAndShowsInStatus(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	config := testkit.WriteFile(t, "volley.yaml", fmt.Sprintf("{nats: %q, listen: ':0', pprof: true, pipelines: [{model: %q}, {model: %q}]}", js.URL, model.Ref, penguinModel))
	worker := rig.Start(t, rig.Worker("run", "--config", config))
	url := worker.Await(t, `http://127\.0\.0\.1:\d+`)
	awaitAnswer(t, worker, url+"/readyz", http.StatusOK, "ok")
	model.Set(rig.Away)
	js.Send("volley.m.in", slices.Repeat([][]byte{rig.Numbers(t, 1)}, 500)...)
	worker.Await(t, "the model is failing")
	sendAndTail(t, "penguins", "--nats", js.URL)
	js.AwaitAcks("penguins")

	var p roster.Pipeline
	testkit.Must(t, json.Unmarshal([]byte(rig.Succeed(t, "status", "--config", config, "--name", "m", "--json")), &p))
	testkit.Equal(t, "backlog, drain and workers", []any{p.Backlog, p.DrainSeconds == nil, len(p.Workers)}, []any{int64(500), true, 1})
	testkit.WantText(t, rig.Succeed(t, "status", "--config", config), "500 messages, not shrinking", "the model is away", "0 messages, keeping up", " 344 ")
	_, metrics := rig.Get(url + "/metrics")
	testkit.WantText(t, metrics, `volley_rows_total{outcome="scored",pipeline="penguins"} 344`, `volley_nulls_total{feature="sex",pipeline="penguins"} 11`, `volley_up{component="model",pipeline="m"} 0`)
	for _, name := range regexp.MustCompile(`(?m)^# TYPE (volley_\w+)`).FindAllStringSubmatch(metrics, -1) {
		testkit.WantText(t, string(testkit.ReadFile(t, rig.Path("docs", "operations.md"))), "`"+name[1])
	}
	awaitAnswer(t, worker, url+"/debug/pprof/heap?debug=1", http.StatusOK, "heap profile")

	model.Set(rig.Slow)
	watch := rig.Start(t, rig.Worker("status", "--watch", "--name", "m", "--config", config))
	watch.Await(t, "0 messages, keeping up")
	watch.Terminate(t)
	testkit.Equal(t, "lines about the outage", strings.Count(worker.Log.String(), "the model is failing"), 1)
}

func TestAWorkerThatStartsInAnOutageShowsInStatusAndMetrics(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	check := func() rig.Outcome { return rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL)) }
	model.Set(rig.Away)
	worker := rig.Start(t, rig.Worker("run", "--model", model.Ref, "--nats", js.URL, "--listen", ":0"))
	url := worker.Await(t, `http://127\.0\.0\.1:\d+`)
	awaitAnswer(t, worker, url+"/metrics", http.StatusOK, `volley_up{component="model",pipeline="m"} 0`)
	worker.Until(t, "it is in the status", func() bool { return strings.Contains(check().Stdout, "the model is away") })
	check().Want(t, 1, "the model is away")

	model.Set(rig.Healthy)
	awaitAnswer(t, worker, url+"/metrics", http.StatusOK, `volley_up{component="model",pipeline="m"} 1`)
	worker.Until(t, "the check passes", func() bool { return check().Code == 0 })
	worker.Terminate(t)
	js.Send("volley.m.in", rig.Numbers(t, 1))
	check().Want(t, 1, "no worker")
}

func TestSeventeenPipelinesStartOnTheDefaultMemory(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	var pipelines []string
	for i := range 17 {
		pipelines = append(pipelines, fmt.Sprintf("{name: p%d, model: %q}", i, penguinModel))
	}
	config := fmt.Sprintf("{nats: %q, pipelines: [%s]}", js.URL, strings.Join(pipelines, ","))
	worker := rig.Start(t, rig.Worker("run", "--config", testkit.WriteFile(t, "volley.yaml", config)))
	worker.Until(t, "all are scoring", func() bool { return strings.Count(worker.Log.String(), `"scoring"`) == 17 })
	sendAndTail(t, "p16", "--nats", js.URL)
}

func TestASilentConnectionToTheBrokerIsReplaced(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	proxy := testkit.StartProxy(t, strings.TrimPrefix(js.URL, "nats://"))
	worker := rig.StartRun(t, "--model", model.Ref, "--nats", "nats://"+proxy.Address, "--ack-wait", "2s")
	proxy.Silence()
	js.Send("volley.m.in", rig.Numbers(t, 21))
	js.AwaitAcks("m")
	testkit.ReadStream(t, js.All("volley.m.out")[0].Data()).Want(t, "y", "42")
	testkit.WantText(t, worker.Log.String(), "lost the broker", "stale connection")
}

func TestATraceparentIsCarriedUnlessItIsMalformed(t *testing.T) {
	t.Parallel()
	const good = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	rig.StartRun(t, "--model", model.Ref, "--nats", js.URL)
	for i, c := range []struct{ key, value, want string }{{"traceparent", good, good}, {"Traceparent", good, good}, {"traceparent", "00-xyz", ""}} {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "volley.m.in", Header: nats.Header{c.key: {c.value}}, Data: rig.Numbers(t, 1)})
		testkit.Must(t, err)
		js.AwaitAcks("m")
		testkit.Equal(t, "at the model and on the result", []any{model.Traceparent.Load(), js.All("volley.m.out")[i].Headers().Get("traceparent")}, []any{c.want, c.want})
	}
}

func TestACollectorThatNeverAnswersStopsNothing(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer func() { _ = silent.Close() }()
	js := natstest.Start(t)
	command := rig.Worker("run", "--model", rig.StartFaultyModel(t).Ref, "--nats", js.URL)
	// Were the export in the way, these messages would wait for an hour.
	command.Env = append(command.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+silent.Addr().String(), "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000")
	worker := rig.Start(t, command)
	js.Send("volley.m.in", slices.Repeat([][]byte{rig.Numbers(t, 1)}, 5000)...)
	js.AwaitAcks("m")
	worker.Terminate(t)
}

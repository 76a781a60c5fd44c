//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	metrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// collector receives OTLP over HTTP.
type collector struct {
	mu      sync.Mutex
	spans   map[string]*otlp.Span
	metrics string
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	if request := new(metrics.ExportMetricsServiceRequest); r.URL.Path == "/v1/metrics" && proto.Unmarshal(body, request) == nil {
		c.metrics += request.String()
	}
	if request := new(traces.ExportTraceServiceRequest); r.URL.Path == "/v1/traces" && proto.Unmarshal(body, request) == nil {
		for _, resource := range request.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					c.spans[span.GetName()] = span
				}
			}
		}
	}
}

func TestOneTraceGoesFromAPythonProducerToTheResult(t *testing.T) {
	t.Parallel()
	js, model, c := natstest.Start(t), rig.StartFaultyModel(t), &collector{spans: map[string]*otlp.Span{}}
	server := httptest.NewServer(c)
	command := rig.Worker("run", "--model", model.Ref, "--nats", js.URL)
	command.Env = append(command.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_SERVICE_NAME=scorer")
	worker := rig.Start(t, command)
	worker.Await(t, `"scoring"`)
	script(t, "traced_producer.py", js.URL, server.URL)
	worker.Terminate(t)
	server.Close()

	const process, infer, send = "process volley.m.in", "infer m", "send volley.m.out"
	testkit.Equal(t, "spans", len(c.spans), 5)
	for child, parent := range map[string]string{process: "produce", infer: process, send: process, "read": send} {
		testkit.Equal(t, "the parent of "+child, [][]byte{c.spans[child].GetTraceId(), c.spans[child].GetParentSpanId()}, [][]byte{c.spans["produce"].GetTraceId(), c.spans[parent].GetSpanId()})
	}
	testkit.Equal(t, "the batch's link", c.spans[infer].GetLinks()[0].GetSpanId(), c.spans[process].GetSpanId())
	testkit.WantText(t, model.Traceparent.Load().(string), fmt.Sprintf("%x-%x", c.spans[infer].GetTraceId(), c.spans[infer].GetSpanId()))
	testkit.WantText(t, c.spans[process].String(), "SPAN_KIND_CONSUMER", "messaging.system", "messaging.destination.name", "VOLLEY_M_IN:1")
	testkit.WantText(t, c.metrics, "volley.rows", "scorer")
}

// shippedQueries lists those of the dashboard, and those of the alerts without their thresholds.
func shippedQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, rig.Path("deploy/grafana/dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$pipeline", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	var alerts struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	testkit.Must(t, yaml.Unmarshal(testkit.ReadFile(t, rig.Path("deploy/prometheus/alerts.yml")), &alerts))
	for _, rule := range alerts.Groups[0].Rules {
		queries = append(queries, regexp.MustCompile(` or vector\(0\)|(>|==) [\d.]+$| unless on .*`).ReplaceAllString(rule.Expr, ""))
	}
	return queries
}

func TestEveryShippedQueryReturnsDataFromPrometheus(t *testing.T) {
	t.Parallel()
	listen, address := rig.FreeAddress(t), rig.FreeAddress(t)
	broker := natstest.Start(t).URL
	rig.Succeed(t, "score", penguins, "--model", penguinModel, "--sink", "kv:birds?key=id", "--nats", broker)
	rig.StartRun(t, "--model", penguinModel, "--listen", listen, "--nats", broker, "--shadow", penguinModel, "--lookup", "kv:birds?key=id",
		"--baseline", penguins)
	config := testkit.WriteFile(t, "prometheus.yml", "{global: {scrape_interval: 250ms}, scrape_configs: [{job_name: volley, static_configs: [{targets: ['"+listen+"']}]}]}")
	prometheus := rig.Start(t, rig.Command(rig.Tool(t, "debian/usr/bin/prometheus"), "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	queries := shippedQueries(t)
	t.Log(len(queries), "queries")
	t.Cleanup(func() { t.Log("with no data:", queries) })
	prometheus.Until(t, "every query has a number", func() bool {
		rig.Succeed(t, "send", penguins, "--subject", "volley.penguins.in", "--nats", broker)
		queries = slices.DeleteFunc(queries, func(query string) bool {
			_, body := rig.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
			return regexp.MustCompile(`"value":\[[\d.]+,"-?\d`).MatchString(body)
		})
		return len(queries) == 0
	})
	promtool := rig.Tool(t, "debian/usr/bin/promtool")
	rig.Run(t, rig.Command(promtool, "test", "rules", rig.Path("deploy/prometheus/alerts_test.yml"))).Want(t, 0)
	rig.Run(t, rig.Command(promtool, "check", "config", rig.Path("deploy/prometheus/prometheus.yml"))).Want(t, 0)
}

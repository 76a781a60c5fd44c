// Package telemetry sets the global OpenTelemetry providers up from the OTEL_*
// variables, and serves the metrics and probes.
package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/volley-inference/volley/internal/report/outage"
)

// lastExport is how long a dead collector can hold up the exit.
const lastExport = 2 * time.Second

// Telemetry is the providers of the process.
type Telemetry struct {
	// Metrics serves Prometheus, if that was asked for.
	Metrics   http.Handler
	shutdowns []func(context.Context) error
}

// isExported is false unless a variable asks for the signal, where the standard
// would send it to localhost.
func isExported(signal string) bool {
	exporter := os.Getenv("OTEL_" + signal + "_EXPORTER")
	if exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false
	} else if exporter != "" {
		return true
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT") != ""
}

// Start must be followed by Stop.
func Start(ctx context.Context, version string, scraped bool, log *slog.Logger) (*Telemetry, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(outage.New(log, "cannot export telemetry; scoring goes on", "").Fail))
	host, _ := os.Hostname()
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "volley"), attribute.String("service.version", version),
		attribute.String("service.instance.id", fmt.Sprint(host, ":", os.Getpid())),
	), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t := &Telemetry{}
	if isExported("TRACES") {
		exporter, err := autoexport.NewSpanExporter(ctx)
		if err != nil {
			return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %w", err)
		}
		provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
		otel.SetTracerProvider(provider)
		t.shutdowns = append(t.shutdowns, provider.Shutdown)
	}
	return t, t.startMetrics(ctx, service, scraped)
}

func (t *Telemetry) startMetrics(ctx context.Context, service *resource.Resource, scraped bool) error {
	var readers []metric.Option
	if isExported("METRICS") {
		reader, err := autoexport.NewMetricReader(ctx)
		if err != nil {
			return fmt.Errorf("OTEL_METRICS_EXPORTER: %w", err)
		}
		readers = append(readers, metric.WithReader(reader))
	}
	if scraped {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(),
			collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
		if err != nil {
			return err
		}
		readers = append(readers, metric.WithReader(reader))
		t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	}
	if len(readers) > 0 {
		provider := metric.NewMeterProvider(append(readers, metric.WithResource(service))...)
		otel.SetMeterProvider(provider)
		t.shutdowns = append(t.shutdowns, provider.Shutdown)
	}
	return nil
}

// Stop exports what is left.
func (t *Telemetry) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), lastExport)
	defer cancel()
	var all sync.WaitGroup
	for _, shutdown := range t.shutdowns {
		all.Go(func() {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	all.Wait()
}

// Package otlp lets a binary's run command export metrics and traces as the OTEL_* variables ask. It
// links gRPC, so a binary of your own has it only if it imports it:
//
//	import _ "github.com/sluice/sluice/pipelines/job/cli/otlp"
package otlp

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/cli/export"
	"github.com/sluice/sluice/internal/observe"
)

func init() { export.Start = start }

// start leaves endpoints, headers, TLS, intervals and sampling to the SDK, which reads their variables itself.
func start(ctx context.Context, plan export.Plan, log *slog.Logger) (providers export.Providers, err error) {
	warnings := rate.Sometimes{Interval: 30 * time.Second}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		warnings.Do(func() { log.Warn("cannot export telemetry; the job goes on", "error", observe.Redact(err.Error())) })
	}))
	// The instance's id keeps apart the series of a job's workers.
	self, err := resource.New(ctx, resource.WithService(), resource.WithAttributes(attribute.String("service.name", "sluice")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return providers, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be a list such as a=1,b=2: %w", err)
	}
	metrics, err := metricExporter(ctx, plan.Metrics)
	if err != nil {
		return providers, fmt.Errorf("cannot export metrics; check the OTEL_EXPORTER_OTLP_* variables: %w", err)
	}
	spans, err := spanExporter(ctx, plan.Traces)
	if err != nil {
		return providers, fmt.Errorf("cannot export traces; check the OTEL_EXPORTER_OTLP_* variables: %w", err)
	}

	var shutdowns []func(context.Context) error
	if metrics != nil {
		// The job's queues and stages bound the series, and the SDK's own limit would merge some of a large job's.
		provider := metric.NewMeterProvider(metric.WithResource(self), metric.WithReader(metric.NewPeriodicReader(metrics)), metric.WithCardinalityLimit(0))
		providers.Meter, shutdowns = provider, append(shutdowns, provider.Shutdown)
	}
	if spans != nil {
		provider := trace.NewTracerProvider(trace.WithResource(self), trace.WithBatcher(spans))
		providers.Tracer, shutdowns = provider, append(shutdowns, provider.Shutdown)
	}
	providers.Shutdown = func(ctx context.Context) error {
		var all errgroup.Group
		for _, shutdown := range shutdowns {
			all.Go(func() error { return shutdown(ctx) })
		}
		return all.Wait()
	}
	return providers, nil
}

func metricExporter(ctx context.Context, protocol export.Protocol) (metric.Exporter, error) {
	switch protocol {
	case export.GRPC:
		return otlpmetricgrpc.New(ctx)
	case export.HTTP:
		return otlpmetrichttp.New(ctx)
	}
	return nil, nil
}

func spanExporter(ctx context.Context, protocol export.Protocol) (trace.SpanExporter, error) {
	switch protocol {
	case export.GRPC:
		return otlptracegrpc.New(ctx)
	case export.HTTP:
		return otlptracehttp.New(ctx)
	}
	return nil, nil
}

package cli

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/cli/export"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/pipelines/job"
)

// lastExport is short, since a stop must take under 30 s even if the collector is down too.
const lastExport = 3 * time.Second

// startExporting gives the options the providers that the environment asks for, if any.
func startExporting(ctx context.Context, options *job.Options) (stop func(), _ error) {
	log := options.Logger
	plan, err := export.FromEnvironment()
	if err != nil || plan == (export.Plan{}) {
		return func() {}, err
	}
	if export.Start == nil {
		log.Warn("the OTEL_* variables ask for an export, but this binary has no exporters; to add them, import github.com/sluice/sluice/pipelines/job/cli/otlp")
		return func() {}, nil
	}
	providers, err := export.Start(ctx, plan, log)
	if err != nil {
		return nil, err
	}
	options.MeterProvider, options.TracerProvider = providers.Meter, providers.Tracer
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastExport)
		defer cancel()
		if err := providers.Shutdown(ctx); err != nil {
			log.Warn("cannot export the last telemetry", "error", observe.Redact(err.Error()))
		}
	}, nil
}

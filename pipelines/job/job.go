// Package job turns a YAML job file into a pipeline. It is a thin layer over the library: whatever a
// file can say, a Go program can say with the packages pipelines and operators.
//
// Every job may use the pull and file sources, the stdout and rocketmq sinks, and all built-in steps.
// Package connectors has the other sources and sinks, and [Source], [Step] and [Sink] declare your own.
package job

import (
	"io"
	"log/slog"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/pipelines"
)

// Options are what a job takes from its surroundings and not from its file.
type Options struct {
	// Components are what the file may name beside those that are built in.
	Components []Component
	// Fresh, DropState, PartialTotals, Logger and the providers are those of [pipelines.Config].
	Fresh          bool
	DropState      []string
	PartialTotals  bool
	Logger         *slog.Logger
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider
	// Stdin is what a file source with the path "-" reads, [os.Stdin] by default.
	Stdin io.Reader
	// Stdout is where the stdout sink writes, [os.Stdout] by default.
	Stdout io.Writer
	// LookupEnv finds the variables that the file names, [os.LookupEnv] by default.
	LookupEnv func(name string) (string, bool)
}

// Load reads a job file and builds its pipeline, without connecting to anything. The error lists
// the file's faults, each as path:line:column and a message.
func Load(path string, options Options) (*pipelines.Pipeline, error) {
	components := make([]build.Component, len(options.Components))
	for i, component := range options.Components {
		components[i] = build.Component(component)
	}
	format, err := jobfile.NewFormat(components)
	if err != nil {
		return nil, err
	}
	around := build.Surroundings{
		Logger: options.Logger, Stdin: options.Stdin, Stdout: options.Stdout, LookupEnv: options.LookupEnv,
		MeterProvider: options.MeterProvider, TracerProvider: options.TracerProvider, DropState: options.DropState, PartialTotals: options.PartialTotals,
	}
	file, err := format.Load(path, around, options.Fresh)
	if err != nil {
		return nil, err
	}
	return file.Pipeline, nil
}

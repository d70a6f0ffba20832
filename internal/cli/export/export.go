// Package export reads the OTEL_* variables that say whether to export. It is also where the commands
// meet the exporters, which a binary may leave out.
package export

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// A Protocol is a way to send OTLP. The zero Protocol sends nothing.
type Protocol string

// The protocols that the exporters speak.
const (
	GRPC Protocol = "grpc"
	HTTP Protocol = "http/protobuf"
)

// A Plan is what the environment asks for.
type Plan struct{ Metrics, Traces Protocol }

// Providers are nil for the signals that are not exported.
type Providers struct {
	Meter  metric.MeterProvider
	Tracer trace.TracerProvider
	// Shutdown exports what is left.
	Shutdown func(context.Context) error
}

// Start is set by package otlp, and is nil in a binary without it.
var Start func(context.Context, Plan, *slog.Logger) (Providers, error)

// FromEnvironment departs from the standard in one way: a signal with neither an endpoint nor an
// exporter is not sent to localhost.
func FromEnvironment() (plan Plan, err error) {
	if _, disabled := variable("OTEL_SDK_DISABLED"); strings.EqualFold(disabled, "true") {
		return plan, nil
	}
	if plan.Metrics, err = protocolOf("METRICS"); err != nil {
		return plan, err
	}
	plan.Traces, err = protocolOf("TRACES")
	return plan, err
}

func protocolOf(signal string) (Protocol, error) {
	endpointName, endpoint := variable("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
	switch name, exporter := variable("OTEL_" + signal + "_EXPORTER"); strings.ToLower(exporter) {
	case "none":
		return "", nil
	case "":
		if endpoint == "" {
			return "", nil
		}
	case "otlp":
	case "prometheus":
		return "", fmt.Errorf("%s is %q; for Prometheus, unset it and run with --listen HOST:PORT", name, exporter)
	default:
		return "", fmt.Errorf("%s is %q; set it to otlp or none", name, exporter)
	}
	// The exporters would go to localhost instead. The value may hold a password, so it is not repeated.
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("%s is not an http or https URL; write it as http://HOST:4318, or as http://HOST:4317 for gRPC", endpointName)
	}
	name, value := variable("OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
	protocol := cmp.Or(Protocol(strings.ToLower(value)), HTTP)
	if protocol != GRPC && protocol != HTTP {
		return "", fmt.Errorf("%s is %q; set it to %s or %s", name, value, HTTP, GRPC)
	}
	return protocol, nil
}

// variable returns the first that is set.
func variable(names ...string) (name, value string) {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

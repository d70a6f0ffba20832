package export

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func planFor(t *testing.T, variables string) (Plan, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(strings.ReplaceAll(variables, "*", "EXPORTER_OTLP")) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
	return FromEnvironment()
}

func TestOnlyWhatIsAskedForIsExported(t *testing.T) {
	for variables, want := range map[string]Plan{
		"":                                      {},
		"SERVICE_NAME=a *_PROTOCOL=grpc":        {},
		"*_ENDPOINT=http://c:4318":              {HTTP, HTTP},
		"*_ENDPOINT=http://c SDK_DISABLED=TRUE": {},
		"*_ENDPOINT=http://c TRACES_EXPORTER=none":                             {Metrics: HTTP},
		"*_TRACES_ENDPOINT=https://c/v1/traces":                                {Traces: HTTP},
		"METRICS_EXPORTER=otlp *_PROTOCOL=grpc":                                {Metrics: GRPC},
		"*_ENDPOINT=http://c *_PROTOCOL=grpc *_METRICS_PROTOCOL=http/protobuf": {HTTP, GRPC},
	} {
		if got, err := planFor(t, variables); got != want || err != nil {
			t.Errorf("%s: got %+v and %v, want %+v", variables, got, err, want)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for variables, parts := range map[string][]string{
		"*_ENDPOINT=collector:4317":                {"OTEL_EXPORTER_OTLP_ENDPOINT", "http://HOST:4317"},
		"*_ENDPOINT=http://c *_PROTOCOL=http/json": {"OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf or grpc"},
		"TRACES_EXPORTER=zipkin":                   {"OTEL_TRACES_EXPORTER", "otlp or none"},
		"METRICS_EXPORTER=prometheus":              {"OTEL_METRICS_EXPORTER", "--listen"},
	} {
		_, err := planFor(t, variables)
		testkit.WantError(t, err, parts...)
	}
}

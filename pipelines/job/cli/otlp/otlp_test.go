package otlp

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/sluice/sluice/internal/cli/export"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestEachQueueOfALargeJobKeepsItsSeries(t *testing.T) {
	const queues = 2500
	var received testkit.Log
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&received, r.Body) }))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", collector.URL)
	providers, err := start(t.Context(), export.Plan{Metrics: export.HTTP}, slog.New(slog.DiscardHandler))
	testkit.Must(t, err)
	lag, err := providers.Meter.Meter("test").Int64Gauge("lag")
	testkit.Must(t, err)
	for i := range queues {
		lag.Record(t.Context(), 1, metric.WithAttributes(attribute.String("queue", fmt.Sprint("broker-a/", i))))
	}
	testkit.Must(t, providers.Shutdown(t.Context()))
	if got := strings.Count(received.String(), "broker-a/"); got != queues {
		t.Errorf("the collector got %d series, want %d", got, queues)
	}
}

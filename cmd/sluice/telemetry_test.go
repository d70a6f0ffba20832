//go:build unix

package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"syscall"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracedata "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// A collector receives OTLP.
type collector struct {
	url string

	mu sync.Mutex
	// metrics holds the sum of each one's series in its latest export.
	metrics  map[string]float64
	resource map[string]string
	spans    []*tracedata.Span
}

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*collector
}

func (r metricReceiver) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceMetrics() {
		for _, attribute := range resource.GetResource().GetAttributes() {
			r.resource[attribute.GetKey()] = attribute.GetValue().GetStringValue()
		}
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				r.metrics[metric.GetName()] = 0
				for _, point := range append(metric.GetSum().GetDataPoints(), metric.GetGauge().GetDataPoints()...) {
					r.metrics[metric.GetName()] += point.GetAsDouble()
				}
			}
		}
	}
	return new(metricservice.ExportMetricsServiceResponse), nil
}

type spanReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

func (r spanReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			r.spans = append(r.spans, scope.GetSpans()...)
		}
	}
	return new(traceservice.ExportTraceServiceResponse), nil
}

func overHTTP[Request, Response proto.Message](t *testing.T, empty Request, export func(context.Context, Request) (Response, error)) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		request := proto.CloneOf(empty)
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, request)
		}
		if err == nil {
			_, err = export(r.Context(), request)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func startCollector(t *testing.T, protocol string) *collector {
	c := &collector{metrics: map[string]float64{}, resource: map[string]string{}}
	metrics, spans := metricReceiver{collector: c}, spanReceiver{collector: c}
	if protocol == "grpc" {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		server := grpc.NewServer()
		metricservice.RegisterMetricsServiceServer(server, metrics)
		traceservice.RegisterTraceServiceServer(server, spans)
		go func() { _ = server.Serve(socket) }()
		t.Cleanup(server.Stop)
		c.url = "http://" + socket.Addr().String()
		return c
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/metrics", overHTTP(t, new(metricservice.ExportMetricsServiceRequest), metrics.Export))
	mux.Handle("POST /v1/traces", overHTTP(t, new(traceservice.ExportTraceServiceRequest), spans.Export))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *collector) spansNamed(name string) (found []*tracedata.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.spans {
		if span.GetName() == name {
			found = append(found, span)
		}
	}
	return found
}

func TestACollectorGetsMetricsAndSpans(t *testing.T) {
	t.Parallel()
	const n = 3000
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			_, site := embedded(t, n)
			c := startCollector(t, protocol)
			site.env = append(site.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.url, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_SERVICE_NAME=billing")
			site.start("run", totalsFile(t)).wantExit(t, 0)
			if len(c.spansNamed("checkpoint")) == 0 || len(c.spansNamed("rebalance")) != 1 {
				t.Errorf("got the spans %v", c.spans)
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.metrics["messaging.client.consumed.messages"] != n || c.metrics["sluice.checkpoints"] == 0 || c.metrics["sluice.stage.busy.time"] == 0 {
				t.Errorf("got the metrics %v", c.metrics)
			}
			if c.resource["service.name"] != "billing" || c.resource["service.instance.id"] == "" {
				t.Errorf("got the resource %v", c.resource)
			}
		})
	}
}

func TestACollectorThatRefusesFailsNoJob(t *testing.T) {
	_, site := embedded(t, 100)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	site.env = append(site.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
	site.start("run", totalsFile(t)).wantExit(t, 0, "cannot export", "404")
}

var pageURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`)

// page waits for the address that a process prints.
func (p *process) page(t *testing.T) (url string) {
	testkit.Await(t, "the page is served", func() bool {
		url = pageURL.FindString(p.stdout.String() + p.stderr.String())
		return url != "" || p.Ended()
	})
	return url
}

func get(t *testing.T, url string) (code int, body string) {
	t.Helper()
	reply, err := http.Get(url)
	testkit.Must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	testkit.Must(t, err)
	return reply.StatusCode, string(text)
}

func TestTheDemoGoesOnWithAPage(t *testing.T) {
	t.Parallel()
	p := newSite(t).start("demo", "--listen", "127.0.0.1:0")
	url := p.page(t)
	testkit.Await(t, "orders reach the topic", func() bool {
		_, metrics := get(t, url+"metrics")
		return regexp.MustCompile(`messaging_client_sent_messages_total\{.*\} [1-9]`).MatchString(metrics)
	})
	testkit.Must(t, p.Signal(syscall.SIGTERM))
	p.wantExit(t, 0)
	if !p.stdout.Has("The totals are exact") {
		t.Errorf("got %s", &p.stdout)
	}
}

//go:build integration

package main

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	tracedata "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/lab/readers"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

const (
	producersTrace = "0af7651916cd43dd8448eb211c80319c"
	producersSpan  = "b7ad6b7169203331"
)

func TestATraceRunsFromAProducerThroughAJobToItsOutput(t *testing.T) {
	t.Parallel()
	cluster := lab.StartFor(t, lab.Options{Proxy: lab.LocalProxy})
	config := rocketmq.Config{NameServers: []string{cluster.NameServer}}
	testkit.Must(t, cluster.CreateTopic(t.Context(), "traced", 1))
	testkit.Must(t, cluster.CreateGroup(t.Context(), "simple"))
	producer, err := testkit.Open(t, rocketmq.NewClient, config).NewProducer(rocketmq.ProducerConfig{})
	testkit.Must(t, err)
	for id, parent := range map[string]string{
		"sampled": "00-" + producersTrace + "-" + producersSpan + "-01", "unsampled": "00-" + producersTrace + "-" + producersSpan + "-00", "malformed": "00-x", "none": "",
	} {
		m := rocketmq.Outgoing{Topic: "traced", Body: fmt.Appendf(nil, `{"id":%q}`, id)}
		if parent != "" {
			m.Properties = map[string]string{"traceparent": parent, "tracestate": "shop=1"}
		}
		_, err := producer.Send(t.Context(), m)
		testkit.Must(t, err)
	}

	pull := `source: {pull: {nameservers: "${NAMESRV}", topic: traced, group: "${NAME}"}}` + "\n"
	for name, head := range map[string]string{
		"stateless": pull + "steps: {map: {id: id}}",
		"shuffled":  pull + "steps: {deduplicate: {name: seen, key: id, within: 1h}}\nshuffle: topic",
		"simple":    `source: {simple: {endpoint: "` + cluster.ProxyGRPC + `", topic: traced, group: "${NAME}"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Must(t, cluster.CreateTopic(t.Context(), name, 1))
			c := startCollector(t, "grpc")
			s := newSite(t, "NAMESRV="+cluster.NameServer, "NAME="+name, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.url, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
			text := head + "\nname: traced\nsink: {rocketmq: {nameservers: \"${NAMESRV}\", topic: \"${NAME}\"}}\n"
			testkit.Must(t, os.WriteFile(filepath.Join(s.folder, "job.yaml"), []byte(text), 0o600))
			p, read := s.start("run", "job.yaml"), readers.Messages(t, config, name)
			testkit.Await(t, "every message is out", func() bool { return len(read()) >= 4 || p.Ended() })
			testkit.Must(t, p.Signal(syscall.SIGTERM))
			p.wantExit(t, 0)

			spans := c.spansNamed("process traced")
			if len(spans) != 1 || hex.EncodeToString(spans[0].GetTraceId()) != producersTrace ||
				hex.EncodeToString(spans[0].GetParentSpanId()) != producersSpan || spans[0].GetKind() != tracedata.Span_SPAN_KIND_CONSUMER {
				t.Fatalf("got the spans %v, want one child of the producer's", spans)
			}
			var got []string
			for _, m := range read() {
				parent := m.Properties["traceparent"]
				if string(m.Body) == `{"id":"unsampled"}` && len(parent) == 55 {
					parent = parent[:36] + "…" + parent[52:]
				}
				got = append(got, fmt.Sprintf("%s %s %s", m.Body, parent, m.Properties["tracestate"]))
			}
			// A malformed context starts no span, and is passed on as any other property is.
			want := []string{
				`{"id":"malformed"} 00-x shop=1`, `{"id":"none"}  `, fmt.Sprintf(`{"id":"sampled"} 00-%s-%x-01 shop=1`, producersTrace, spans[0].GetSpanId()),
				`{"id":"unsampled"} 00-` + producersTrace + "-…-00 shop=1",
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	demo := exampletest.NewDemo(t)
	demo.Topic("order-events", []string{
		`{"order":"prompt","type":"placed","at":"2025-03-01T12:00:00Z"}`,
		`{"order":"overtaken","type":"placed","at":"2025-03-01T12:00:00Z"}`,
		`{"order":"slow","type":"paid","at":"2025-03-01T12:15:30Z"}`,
		`{"order":"overtaken","type":"paid","at":"2025-03-01T12:14:30Z"}`, // in time, but 60 s out of order
		`{"order":"recent-1","type":"placed","at":"2025-03-01T12:20:00Z"}`,
	}, []string{
		`{"order":"slow","type":"placed","at":"2025-03-01T12:00:00Z"}`,
		`{"order":"never","type":"placed","at":"2025-03-01T12:01:00Z"}`,
		`{"order":"prompt","type":"paid","at":"2025-03-01T12:02:00Z"}`,
		`{"order":"recent-2","type":"placed","at":"2025-03-01T12:20:00Z"}`,
	})
	demo.Expect(run,
		`{"order":"slow","due":"2025-03-01T12:15:00Z"}`,
		`{"order":"never","due":"2025-03-01T12:16:00Z"}`,
	)
}

// This is the way to test a pipeline of your own: it needs no broker, and the clock moves when told to.
func TestOnlyTheUnpaidOrderAlertsOnASilentTopic(t *testing.T) {
	kit := pipelinetest.New(t)
	events, alerts := pipelinetest.NewTopic[event](kit, 1), pipelinetest.NewSink[alert](kit)
	kit.Start(build(events, alerts))

	start := kit.Now()
	events.Push(0, event{"a", "placed", start}, event{"b", "placed", start})
	kit.Checkpoint()
	events.Push(0, event{"a", "paid", start})
	kit.Crash()

	kit.AdvanceClock(16 * time.Minute)
	if got := alerts.Records(); len(got) > 0 {
		t.Fatalf("got %v while a payment could still arrive", got)
	}
	kit.AdvanceClock(2 * time.Minute)
	if got, want := alerts.Records(), []alert{{"b", start.Add(15 * time.Minute)}}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

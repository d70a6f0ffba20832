package main

import (
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	demo := exampletest.NewDemo(t)
	demo.Topic("payments", []string{
		`{"id":"small","country":"NZ","cents":900}`,
		`{"id":"abroad","country":"NZ","cents":60000}`,
		`{"id":"huge","country":"CN","cents":2000000}`,
	})
	demo.Topic("fraud-rules", []string{
		`{"name":"large","revision":1,"max_cents":1000000}`,
		`{"name":"foreign","revision":2,"country":"NZ","max_cents":50000}`,
	}, []string{
		`{"name":"foreign","revision":1,"country":"NZ","max_cents":100}`,
	})
	demo.Expect(run, `{"payment":"abroad","rule":"foreign"}`, `{"payment":"huge","rule":"large"}`)
}

func TestAWithdrawnRuleRaisesNoMoreAlerts(t *testing.T) {
	kit := pipelinetest.New(t)
	payments, edits, alerts := pipelinetest.NewTopic[payment](kit, 1), pipelinetest.NewTopic[rule](kit, 1), pipelinetest.NewSink[alert](kit)
	kit.Start(build(payments, edits, alerts))

	edits.Push(0, rule{Name: "large", Revision: 1, MaxCents: 100})
	payments.Push(0, payment{ID: "before", Cents: 500})
	edits.Push(0, rule{Name: "large", Revision: 2, Withdrawn: true})
	payments.Push(0, payment{ID: "after", Cents: 500})
	exampletest.WantSame(t, alerts.Records(), []alert{{"before", "large"}})
}

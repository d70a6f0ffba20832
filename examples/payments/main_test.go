package main

import (
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	demo := exampletest.NewDemo(t)
	// The last message of each topic moves event time past the earlier orders' 15 minutes.
	demo.Topic("orders", []string{
		`{"id":"prompt","cents":1200,"at":"2025-03-01T12:00:30Z"}`,
		`{"id":"slow","cents":500,"at":"2025-03-01T12:00:00Z"}`,
		`{"id":"never","cents":900,"at":"2025-03-01T12:01:00Z"}`,
		`{"id":"recent","cents":100,"at":"2025-03-01T12:30:00Z"}`,
	})
	demo.Topic("payments", []string{
		`{"id":"p1","order":"prompt","at":"2025-03-01T12:02:00Z"}`,
		`{"id":"p2","order":"slow","at":"2025-03-01T12:15:01Z"}`,
		`{"id":"p3","order":"recent","at":"2025-03-01T12:31:00Z"}`,
	})
	demo.Expect(run,
		`{"order":"prompt","cents":1200,"paid":true,"payment":"p1"}`,
		`{"order":"recent","cents":100,"paid":true,"payment":"p3"}`,
		`{"order":"slow","cents":500,"paid":false}`,
		`{"order":"never","cents":900,"paid":false}`,
	)
}

package main

import (
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	demo := exampletest.NewDemo(t)
	// Cy's clicks move event time past the others' sessions. His own stays open.
	demo.Topic("clicks", []string{
		`{"user":"ann","page":"/shoes","at":"2025-03-01T12:00:20Z"}`,
		`{"user":"ann","page":"/home","at":"2025-03-01T12:00:00Z"}`,
		`{"user":"ann","page":"/cart","at":"2025-03-01T12:45:00Z"}`,
		`{"user":"cy","page":"/home","at":"2025-03-01T15:00:00Z"}`,
	}, []string{
		`{"user":"bo","page":"/sale","at":"2025-03-01T12:05:00Z"}`,
		`{"user":"ann","page":"/shoes","at":"2025-03-01T12:20:00Z"}`,
		`{"user":"bo","page":"/home","at":"2025-03-01T13:00:00Z"}`,
		`{"user":"cy","page":"/sale","at":"2025-03-01T15:01:00Z"}`,
	})
	demo.Expect(run,
		`{"key":"ann","window_start":"2025-03-01T12:00:00Z","window_end":"2025-03-01T13:15:00Z","value":{"clicks":4,"pages":3,"entry":"/home","exit":"/cart"},"final":true}`,
		`{"key":"bo","window_start":"2025-03-01T12:05:00Z","window_end":"2025-03-01T12:35:00Z","value":{"clicks":1,"pages":1,"entry":"/sale","exit":"/sale"},"final":true}`,
		`{"key":"bo","window_start":"2025-03-01T13:00:00Z","window_end":"2025-03-01T13:30:00Z","value":{"clicks":1,"pages":1,"entry":"/home","exit":"/home"},"final":true}`,
	)
}

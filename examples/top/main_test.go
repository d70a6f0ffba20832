package main

import (
	"testing"

	"github.com/sluice/sluice/examples/internal/exampletest"
)

func TestOnTheEmbeddedBroker(t *testing.T) {
	t.Setenv("STORE", "")
	demo := exampletest.NewDemo(t)
	// The last sale of each queue closes the windows before its own.
	demo.Topic("sales", []string{
		`{"product":"tea","at":"2025-03-01T12:01:00Z"}`,
		`{"product":"jam","at":"2025-03-01T12:02:00Z"}`,
		`{"product":"rye","at":"2025-03-01T12:03:00Z"}`,
		`{"product":"jam","at":"2025-03-01T12:10:10Z"}`,
		`{"product":"tea","at":"2025-03-01T12:09:50Z"}`,
		`{"product":"tea","at":"2025-03-01T12:30:00Z"}`,
	}, []string{
		`{"product":"tea","at":"2025-03-01T12:04:00Z"}`,
		`{"product":"oil","at":"2025-03-01T12:05:00Z"}`,
		`{"product":"jam","at":"2025-03-01T12:06:00Z"}`,
		`{"product":"oil","at":"2025-03-01T12:07:00Z"}`,
		`{"product":"jam","at":"2025-03-01T12:08:00Z"}`,
		`{"product":"tea","at":"2025-03-01T12:09:00Z"}`,
		`{"product":"oil","at":"2025-03-01T12:30:00Z"}`,
	})
	demo.Expect(run,
		`{"window_start":"2025-03-01T12:00:00Z","top":[{"product":"tea","sales":4},{"product":"jam","sales":3},{"product":"oil","sales":2}]}`,
		`{"window_start":"2025-03-01T12:10:00Z","top":[{"product":"jam","sales":1}]}`,
	)
}

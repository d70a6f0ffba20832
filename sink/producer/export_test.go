package producer

import (
	"testing"
	"time"
)

// SetLanding changes the wait before a read-back for one test.
func SetLanding(t *testing.T, wait time.Duration) {
	old := landing
	landing = wait
	t.Cleanup(func() { landing = old })
}

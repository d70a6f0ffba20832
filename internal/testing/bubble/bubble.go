// Package bubble runs tests on the fake clock of testing/synctest, in a way that the race detector survives.
package bubble

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// Test is [synctest.Test]. Under the race detector, the process has one core for as long as a bubble lasts.
//
// Go 1.26 fires a bubble's overdue timer on the thread that looks at it, and gives all of the bubble's timers one
// context in the detector. Two that fire at once corrupt it, and the process dies with "ThreadSanitizer: CHECK failed".
// The detector goes by the order that synchronisation proves, so it still finds races on one core.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if detectsRaces {
		defer keepToOneCore()()
	}
	synctest.Test(t, test) //nolint:forbidigo // This is the one place.
}

// SetCores is [runtime.GOMAXPROCS] for a test in a bubble. It does nothing under the race detector.
func SetCores(n int) {
	if !detectsRaces {
		runtime.GOMAXPROCS(n)
	}
}

var (
	mu             sync.Mutex
	running, cores int
)

func keepToOneCore() (release func()) {
	mu.Lock()
	defer mu.Unlock()
	if running == 0 {
		cores = runtime.GOMAXPROCS(1)
	}
	running++
	return func() {
		mu.Lock()
		defer mu.Unlock()
		running--
		if running == 0 {
			runtime.GOMAXPROCS(cores)
		}
	}
}

package bubble

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// With synctest.Test in its place, this crashes under the race detector.
func TestOverdueTimersMayFireSideBySide(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	Test(t, func(*testing.T) {
		var firing sync.WaitGroup
		for range 4 {
			firing.Go(func() {
				for range 50_000 {
					<-time.After(0)
				}
			})
		}
		firing.Wait()
	})
	if after := runtime.GOMAXPROCS(0); after != before {
		t.Errorf("the process had %d cores, and is left with %d", before, after)
	}
}

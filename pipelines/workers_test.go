package pipelines_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit"
	"github.com/sluice/sluice/pipelines"
)

func TestAStandbyTakesOverFromAFrozenWorker(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		first := f.start(f.summing)
		f.topic.Append(0, event{"a", 0, 1})
		elapse(2 * time.Second)
		second := f.start(f.summing)
		elapse(time.Minute)
		if phase := second.Health().Phase; phase != pipelines.Standby {
			t.Fatalf("the second worker is %s, want standby", phase)
		}
		first.wire.Freeze()
		f.topic.Append(0, event{"a", 1, 2}, event{"a", 20_000, 4})
		elapse(7 * time.Second)
		f.wantTotals(row{"a", 0, 3})
		first.wire.Mend()
		f.topic.Append(0, event{"a", 40_000, 0})
		elapse(5 * time.Second)
		f.wantTotals(row{"a", 0, 3}, row{"a", 20_000, 4})
		if phase := first.Health().Phase; phase != pipelines.Standby {
			t.Errorf("the woken worker is %s, want standby", phase)
		}
		testkit.Must(t, first.run.Stop())
	})
}

package busy

import (
	"testing"
	"time"
)

func TestAClockCountsEachInstantOnce(t *testing.T) {
	type event struct {
		enters bool
		at     Instant
	}
	for name, c := range map[string]struct {
		events []event
		want   time.Duration
	}{
		"apart":            {[]event{{true, 1}, {false, 3}, {true, 10}, {false, 15}}, 7},
		"overlapping":      {[]event{{true, 1}, {true, 2}, {false, 3}, {false, 6}}, 5},
		"a late arrival":   {[]event{{true, 1}, {false, 5}, {true, 4}, {false, 7}}, 6},
		"leaving at first": {[]event{{false, 1}, {true, 5}, {true, 6}, {false, 8}}, 2},
	} {
		var clock Clock
		for _, e := range c.events {
			if e.enters {
				clock.Enter(e.at)
			} else {
				clock.Leave(e.at)
			}
		}
		if got := clock.Total(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheTotalNeverFalls(t *testing.T) {
	var clock Clock
	now := Now()
	clock.Enter(now - 10)
	before := clock.Total()
	clock.Leave(now - 5)
	if after := clock.Total(); before < 10 || after < before {
		t.Errorf("got %v and then %v", before, after)
	}
}

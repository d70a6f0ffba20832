package operators_test

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/operators"
)

func TestALongSlidingWindowCostsFewMergesForEachResult(t *testing.T) {
	const seconds, size = 9000, 7200
	merges := 0
	count := operators.Fold(func(n int, _ event) (int, error) { return n + 1, nil }).WithMerge(func(a, b int) (int, error) { merges++; return a + b, nil })
	r := startKeyed(t, func(in keyed) windows {
		return operators.Aggregate(in, "n", operators.Sliding(size*time.Second, time.Second), count)
	})
	events := make([]event, seconds)
	for i := range events {
		events[i] = event{"a", int64(i) * 1000, 0}
	}
	r.Push(0, events...)
	r.End()
	results := r.out.Records()
	for _, w := range results {
		if want := min(w.End.Unix(), seconds) - max(w.Start.Unix(), 0); int64(w.Value) != want {
			t.Fatalf("the window from %d has %d, want %d", w.Start.Unix(), w.Value, want)
		}
	}
	if len(results) != seconds+size-1 || merges > 50*len(results) {
		t.Errorf("got %d results with %d merges each", len(results), merges/max(len(results), 1))
	}
}

// The records are late for some of their windows, their keys are common or rare, and time has gaps.
func TestLongSlidingWindowsAreRightThroughLateRecordsEarlyResultsAndRestarts(t *testing.T) {
	type place struct {
		key string
		end int64
	}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := []int64{16_000, 40_500, 150_000}[seed%3]
		r := startKeyed(t, func(in keyed) windows {
			return operators.Aggregate(in, "sum", operators.Sliding(time.Duration(size)*time.Millisecond, time.Second).Early(time.Hour), sum)
		})
		want, got, latest := map[place]int{}, map[place]int{}, int64(1_000_000)
		check := func(when string) {
			for _, w := range r.out.Records()[r.read:] {
				got[place{w.Key, w.End.UnixMilli()}], r.read = w.Value, r.read+1
			}
			if !maps.Equal(got, want) {
				t.Fatalf("seed %d: the sums differ %s", seed, when)
			}
		}
		r.Push(0, event{"clock", latest, 0})
		for end := latest + size; end > latest; end -= 1000 {
			want[place{"clock", end}] = 0
		}
		for i := range 1000 {
			e := event{string(rune('a' + random.IntN([]int{2, 500}[i/200%2]))), latest + random.Int64N(900), 1 + random.IntN(1000)}
			switch n := random.IntN(400); {
			case n < 40:
				e.At -= random.Int64N(size)
			case n == 40:
				e.At += random.Int64N(2 * size)
			}
			for end := e.At/1000*1000 + size; end > max(e.At, latest-1000); end -= 1000 {
				want[place{e.Key, end}] += e.N
			}
			r.Push(0, e)
			latest = max(latest, e.At)
			switch n := random.IntN(200); {
			case n < 100:
				r.reach(latest - 1001)
			case n == 100:
				r.restart()
			case n == 101:
				r.AdvanceClock(time.Hour)
				check("in early results")
			}
		}
		clear(got)
		r.End()
		for _, w := range r.out.Records() {
			if w.Final {
				got[place{w.Key, w.End.UnixMilli()}] += w.Value
			}
		}
		r.read = len(r.out.Records())
		check("in the end")
	}
}

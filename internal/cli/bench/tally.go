package bench

import (
	"sync/atomic"
	"time"
)

// A tally ticks off numbered messages. It is safe for concurrent use.
type tally struct {
	total                    int64
	seen                     []atomic.Uint64 // a bit for each
	distinct, repeats, bytes atomic.Int64
	start                    atomic.Pointer[instant]
	// end may be read once full is closed.
	end  instant
	full chan struct{}
}

// An instant is a reading of both clocks.
type instant struct {
	wall time.Time
	cpu  time.Duration
}

func now() instant { return instant{time.Now(), cpuTime()} }

func newTally(total int64) *tally {
	return &tally{total: total, seen: make([]atomic.Uint64, (total+63)/64), full: make(chan struct{})}
}

// begin starts the clocks, unless they are running.
func (t *tally) begin() { t.start.CompareAndSwap(nil, new(now())) }

func (t *tally) add(n int64, bytes int) (first bool) {
	if bit := uint64(1) << (n % 64); t.seen[n/64].Or(bit)&bit != 0 {
		t.repeats.Add(1)
		return false
	}
	if t.start.Load() == nil { // A message may overtake the word that its consumer has started.
		t.begin()
	}
	t.bytes.Add(int64(bytes))
	if t.distinct.Add(1) == t.total {
		t.end = now()
		close(t.full)
	}
	return true
}

func (t *tally) elapsed() time.Duration {
	if start := t.start.Load(); start != nil {
		return time.Since(start.wall)
	}
	return 0
}

package flow

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// feedTime is how long a lane, or a stage with much to do, should go on at a time. Checkpoints and hand-overs wait for it.
const feedTime = 50 * time.Millisecond

// A slicer finds how many records go through the stages in feedTime.
type slicer struct {
	slice    int
	quickest time.Duration // of the slices since the last of one record
}

// resize sets the next slice from the time of the last. What even one record takes may be the cost of
// a call, such as a sink's round trip, which smaller slices would only pay more often.
func (s *slicer) resize(n int, took time.Duration) {
	if took = max(took, 1); n == 1 || took < s.quickest {
		s.quickest = took
	}
	fits := int64(n) * int64(max(feedTime, 2*s.quickest)) / int64(took)
	s.slice = int(max(min(fits, 4*int64(s.slice), 4*BatchSize), 1))
}

// A backlog lists the partitions that have paused in a burst of work, such as the close of a large window.
type backlog struct {
	mu     sync.Mutex
	paused []*resumption
	// size also counts the one that is being resumed.
	size atomic.Int32
}

type resumption struct {
	run      func() error
	isListed bool
}

func (b *backlog) add(r *resumption) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !r.isListed {
		r.isListed, b.paused = true, append(b.paused, r)
		b.size.Add(1)
	}
}

// IsBehind says that a stage has work left from what was fed in. No more should be until [Instance.CatchUp] has done it.
func (in *Instance) IsBehind() bool { return in.backlog.size.Load() > 0 }

// CatchUp does a little of that work. It counts as a feed, and one goroutine at a time calls it, while the instance is behind.
func (in *Instance) CatchUp() error {
	b := &in.backlog
	b.mu.Lock()
	next := b.paused[0]
	next.isListed, b.paused = false, b.paused[1:]
	b.mu.Unlock()
	defer b.size.Add(-1)
	return next.run()
}

// maxSteps bounds a slice of a burst whose steps give few results.
const maxSteps = 4 * BatchSize

// SlowDown says that some stage takes no more than so many records a second. A burst then gives no more
// at once, since a filter may have hidden that stage from the slices before.
func (g *Graph) SlowDown(perSecond float64) {
	if most := int(min(max(perSecond, 1), maxSteps)); g.maxSlice == 0 || most < g.maxSlice {
		g.maxSlice = most
	}
}

// Pace follows each step of a burst. It passes results on in slices, and says when to call [Outlet.Pause].
func (o *Outlet[T, U]) Pace() (pause bool, _ error) {
	if o.in.IsFull == nil {
		return false, o.Spill()
	}
	o.steps++
	if o.steps == 1 {
		o.sliceBegan = time.Now()
		if o.burstBegan.IsZero() {
			o.burstBegan = o.sliceBegan
		}
	}
	results := o.spilled + len(o.Results.Values)
	if results < o.slice && o.steps < maxSteps {
		return false, o.Spill()
	}
	err := o.Results.Send(o.out)
	now := time.Now()
	o.steps, o.spilled = 0, 0
	if o.in.IsFull() {
		o.slice = max(o.slice/2, 1)
		return true, err
	}
	if results > 0 {
		o.resize(results, now.Sub(o.sliceBegan))
		o.slice = min(o.slice, cmp.Or(o.in.graph.maxSlice, BatchSize), BatchSize)
	}
	return now.Sub(o.burstBegan) >= feedTime, err
}

// Pause lets checkpoints in. The partition's Advance will be called again, and until that ends later stages hear of no progress.
func (o *Outlet[T, U]) Pause() error {
	o.in.backlog.add(&o.resume)
	return o.Send()
}

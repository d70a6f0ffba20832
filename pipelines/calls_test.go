package pipelines_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A gate lets a test decide when each call returns.
type gate struct {
	mu      sync.Mutex
	waiting map[int]chan struct{}
}

func (g *gate) call(ctx context.Context, e event) (event, error) {
	open := make(chan struct{})
	g.mu.Lock()
	g.waiting[e.N] = open
	g.mu.Unlock()
	select {
	case <-open:
		return e, nil
	case <-ctx.Done():
		return e, ctx.Err()
	}
}

func (g *gate) wantWaiting(t *testing.T, want ...int) {
	t.Helper()
	elapse(100 * time.Millisecond)
	g.mu.Lock()
	defer g.mu.Unlock()
	if got := slices.Sorted(maps.Keys(g.waiting)); !slices.Equal(got, want) {
		t.Fatalf("the calls under way are %v, want %v", got, want)
	}
}

func (g *gate) open(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.waiting[n])
	delete(g.waiting, n)
}

func (f *fixture) calling(calls operators.Calls, call func(context.Context, event) (event, error)) wiring {
	return func(events pipelines.Stream[event], wire *fakes.Wire) {
		f.copying(operators.AsyncMap(events, "call", calls, call), wire)
	}
}

func (f *fixture) wantOrder(want ...int) {
	f.t.Helper()
	if got := f.events.Rows(); !slices.EqualFunc(got, want, func(e event, n int) bool { return e.N == n }) {
		f.t.Fatalf("got %v, want the numbers %v", got, want)
	}
}

func TestCallsOverlapAndLeaveInOrderOrAsTheyFinish(t *testing.T) {
	for unordered, want := range map[bool][]int{false: {0, 1, 2}, true: {2, 0, 1}} {
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			g := &gate{waiting: map[int]chan struct{}{}}
			f.config.Interval, f.config.Delivery = time.Hour, pipelines.AtLeastOnce
			f.topic.Append(0, numbered(0, 3)...)
			f.start(f.calling(operators.Calls{Unordered: unordered}, g.call))
			g.wantWaiting(t, 0, 1, 2)
			g.open(2)
			g.wantWaiting(t, 0, 1)
			g.open(0)
			g.wantWaiting(t, 1)
			g.open(1)
			g.wantWaiting(t)
			f.wantOrder(want...)
		})
	}
}

// It runs on the real clock, since a checkpoint waits for a mutex while calls are under way.
func TestCallsAreBoundedAcrossQueues(t *testing.T) {
	const limit = 5
	var under, most atomic.Int64
	f := &fixture{t: t, topic: fakes.NewTopic[event](4), config: pipelines.Config{Name: "test", Store: memory.New(), Interval: time.Millisecond}}
	f.topic.Bounded, f.config.Logger = true, f.log.Logger()
	for q := range 4 {
		f.topic.Append(q, numbered(q*500, q*500+500)...)
	}
	w := f.start(f.calling(operators.Calls{Concurrency: limit, Timeout: time.Minute}, func(ctx context.Context, e event) (event, error) {
		defer under.Add(-1)
		if n := under.Add(1); n > limit {
			most.Store(n)
		}
		for range 20 {
			runtime.Gosched()
		}
		return e, ctx.Err()
	}))
	testkit.Must(t, w.run.Wait())
	f.wantNumbers(2000)
	if most.Load() != 0 {
		t.Errorf("%d calls were under way at once, want at most %d", most.Load(), limit)
	}
}

func TestACheckpointDoesNotPassACallUnderWay(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		g := &gate{waiting: map[int]chan struct{}{}}
		f.topic.Bounded = true // so that no lane is left to wait for the checkpoint's mutex
		f.topic.Append(0, numbered(0, 2)...)
		w := f.start(f.calling(operators.Calls{Unordered: true, Timeout: time.Hour}, g.call))
		g.wantWaiting(t, 0, 1)
		g.open(1)
		elapse(time.Minute)
		f.wantOrder()
		w.crash()
		w = f.start(f.calling(operators.Calls{}, func(_ context.Context, e event) (event, error) { return e, nil }))
		testkit.Must(t, w.run.Wait())
		f.wantOrder(0, 1)
	})
}

func TestACallThatTimesOutIsTriedAgainAndThenBad(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var tries atomic.Int64
		f.topic.Bounded, f.config.SkipBadRecords = true, true
		f.topic.Append(0, numbered(0, 3)...)
		w := f.start(f.calling(operators.Calls{Timeout: time.Second, Retries: 2}, func(ctx context.Context, e event) (event, error) {
			if e.N == 1 {
				tries.Add(1)
				<-ctx.Done()
			}
			return e, ctx.Err()
		}))
		testkit.Must(t, w.run.Wait())
		f.wantOrder(0, 2)
		if tries.Load() != 3 || w.Health().Failed != 1 || !f.log.Has("deadline exceeded") {
			t.Errorf("got %d tries and %+v, want 3 tries, one failure and a warning", tries.Load(), w.Health())
		}
	})
}

func TestAnOutageOfTheCalledSystemFailsNoRecord(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var back atomic.Bool
		f.topic.Bounded, f.config.SkipBadRecords = true, true
		f.topic.Append(0, numbered(0, 3)...)
		w := f.start(f.calling(operators.Calls{}, func(_ context.Context, e event) (event, error) {
			if !back.Load() {
				return e, fmt.Errorf("the service is %w", operators.ErrUnavailable)
			}
			return e, nil
		}))
		elapse(time.Minute)
		testkit.WantError(t, w.Health().Err, `stage "call": the service is unavailable`)
		back.Store(true)
		testkit.Must(t, w.run.Wait())
		f.wantOrder(0, 1, 2)
	})
}

func TestRecordsThatWantOneKeyShareALookup(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var fetches atomic.Int64
		f.topic.Bounded = true
		f.topic.Append(0, numbered(0, 20)...)
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			found := operators.Lookup(events, "lookup", operators.LookupConfig{}, keyOf, func(context.Context, string) (bool, bool, error) {
				<-time.After(time.Second)
				return true, fetches.Add(1) > 0, nil
			})
			f.copying(operators.Map(found, "left", func(j operators.Joined[event, bool]) (event, error) { return j.Left, nil }), wire)
		})
		testkit.Must(t, w.run.Wait())
		f.wantNumbers(20)
		if fetches.Load() != 1 {
			t.Errorf("got %d fetches, want 1", fetches.Load())
		}
	})
}

func TestARateLimitIsSharedByTheQueues(t *testing.T) {
	inBubble(t, 2, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.config.Interval = true, time.Hour
		f.topic.Append(0, numbered(0, 100)...)
		f.topic.Append(1, numbered(100, 200)...)
		var passed atomic.Int64
		w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			f.copying(operators.Filter(operators.RateLimit(events, "limit", 20), "count", func(event) (bool, error) { return passed.Add(1) > 0, nil }), wire)
		})
		elapse(5*time.Second - time.Millisecond)
		if passed.Load() != 100 {
			t.Errorf("%d records passed in 5 s, want 100", passed.Load())
		}
		testkit.Must(t, w.run.Wait())
		f.wantNumbers(200)
	})
}

// A slowCalls sink takes as long over many records as over one.
type slowCalls struct {
	sink.Sink[event]
	sink.Writer
}

func (s slowCalls) Open(ctx context.Context, task sink.Task, saved []byte) (_ sink.Writer, err error) {
	s.Writer, err = s.Sink.Open(ctx, task, saved)
	return s, err
}

func (s slowCalls) Commit(ctx context.Context, output sink.Output) error {
	<-time.After(200 * time.Millisecond)
	return s.Writer.Commit(ctx, output)
}

func TestADistantSinkStillGetsWholeBatchesAtLeastOnce(t *testing.T) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		f.config.Delivery, f.config.Interval = pipelines.AtLeastOnce, time.Hour
		f.topic.Append(0, numbered(0, 1000)...)
		f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(events, "out", slowCalls{Sink: f.events.Via(wire)})
		})
		elapse(10 * time.Second)
		f.wantNumbers(1000)
	})
}

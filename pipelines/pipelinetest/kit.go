// Package pipelinetest runs a pipeline in a test, with no broker, store or sleep.
//
//	kit := pipelinetest.New(t)
//	orders, alerts := pipelinetest.NewTopic[order](kit, 2), pipelinetest.NewSink[alert](kit)
//	kit.Start(build(orders, alerts))
//	orders.Push(0, order{ID: "a", Placed: noon})
//	kit.AdvanceEventTime(noon.Add(15 * time.Minute))
//	got := alerts.Records()
//
// Each call returns once all that follows from it has reached the sinks. The stages, their state and
// its saved form are the real ones. The pipeline's store, interval and shuffle are not used, a sink of
// another kind only encodes its records, and retries and rate limits take no time. An event time
// moves the watermark however far it is ahead of the clock, and the cache of a lookup outlives a crash.
package pipelinetest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// A Kit runs one pipeline. Use it from the test's goroutine.
type Kit struct {
	t     testing.TB
	graph *flow.Graph
	now   time.Time
	// opening is the source stage that is being opened.
	opening *flow.Source
	queues  []*queue
	sinks   []rewinder

	run   *run
	saved checkpoint
	// steps are what has happened since the checkpoint, which a crash makes the job go through again.
	steps []func() error

	err   error
	asked bool
}

// New returns a kit whose clock stands at the start of the year 2026, in UTC.
func New(t testing.TB) *Kit {
	k := &Kit{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	t.Cleanup(func() {
		if k.err != nil && !k.asked {
			t.Errorf("the pipeline stopped: %v", k.err)
		}
	})
	return k
}

// Start takes a pipeline whose sources are the kit's topics. A fault in its wiring fails the test.
func (k *Kit) Start(p *pipelines.Pipeline) {
	k.t.Helper()
	if k.graph != nil {
		k.t.Fatal("the kit already runs a pipeline; make a kit for each")
	}
	k.graph = &engine.CoreOf(p).Graph
	k.graph.KeepInMemory()
	k.graph.Get = k.get
	err := p.Validate()
	if err == nil {
		err = k.restore()
	}
	if err != nil {
		k.t.Fatal(err)
	}
	k.Checkpoint()
}

// Now reads the kit's wall clock, which is also the time at which a record is stored.
func (k *Kit) Now() time.Time { return k.now }

// AdvanceEventTime acts as if every queue had promised no more records up to a time and including it.
// Windows that end by then close, and timers up to then fire.
func (k *Kit) AdvanceEventTime(to time.Time) {
	k.t.Helper()
	k.step(func() error { return k.eachQueue(func(q *queue) error { return q.lane.MoveTo(to.UnixMilli() + 1) }) })
}

// AdvanceClock moves the wall clock on, second by second. Wall-clock timers fire, early results leave,
// queues go idle, and event time follows where it would in a real job.
func (k *Kit) AdvanceClock(by time.Duration) {
	k.t.Helper()
	from := k.now
	k.step(func() (err error) {
		for k.now = from; err == nil && k.now.Sub(from) < by; {
			k.now = k.now.Add(min(time.Second, by-k.now.Sub(from)))
			if err = k.eachQueue((*queue).feed); err == nil {
				err = k.settle()
			}
		}
		return err
	})
}

// End ends every topic, as the end of a bounded job would. That closes all windows and fires all timers.
func (k *Kit) End() {
	k.t.Helper()
	k.step(func() error {
		k.run.ended = true
		return k.eachQueue(func(q *queue) error {
			q.lane.Stop()
			return q.feed()
		})
	})
}

// Checkpoint saves the job.
func (k *Kit) Checkpoint() {
	k.t.Helper()
	k.step(k.save)
	if k.err == nil {
		k.steps = nil
	}
}

// Crash throws away all that is in memory, and the output since the last [Kit.Checkpoint]. It restores
// that checkpoint, and then goes through the records and times since then again, as a real job would.
func (k *Kit) Crash() {
	k.t.Helper()
	k.mustHaveStarted()
	now, steps := k.now, k.steps
	k.steps, k.err = nil, k.restore()
	for _, step := range steps {
		k.step(step)
	}
	k.now = now
}

// Err returns what has stopped the job, such as a *[source.RecordError], or nil. A stopped job does
// nothing until [Kit.Crash] starts it again. If a test never asks, the error fails it.
func (k *Kit) Err() error {
	k.asked = k.err != nil
	return k.err
}

// Late counts the late records that the job has gone on without.
func (k *Kit) Late() int { return k.saved.late + int(k.run.monitor.Late.Load()) }

func (k *Kit) mustHaveStarted() {
	k.t.Helper()
	if k.run == nil {
		k.t.Fatal("the kit has no pipeline yet; call Start first")
	}
}

func (k *Kit) step(do func() error) {
	k.t.Helper()
	k.mustHaveStarted()
	k.steps = append(k.steps, do)
	if k.err != nil {
		return
	}
	if k.err = do(); k.err == nil {
		k.err = k.settle()
	}
	if bad, ok := errors.AsType[*flow.BadRecord](k.err); ok {
		k.err = k.graph.Explain(bad, k.origin)
	}
}

// get answers a view of a table, with the rows as they are now.
func (k *Kit) get(_ context.Context, from *flow.Readable, key string) (row string, found bool, _ error) {
	group, err := from.GroupOf(key)
	if err != nil {
		return "", false, err
	}
	return k.run.instance.Read(from, key, group)
}

func (k *Kit) origin(split int) (string, source.Split) {
	return k.queues[split].stage, k.queues[split].split
}

// settle lets everything through that is waiting or due.
func (k *Kit) settle() error {
	in := k.run.instance
	err := in.Flush()
	for err == nil && in.TickIsDue() {
		if err = in.Tick(); err == nil {
			err = in.Flush()
		}
	}
	return err
}

func (k *Kit) eachQueue(do func(*queue) error) error {
	for _, q := range k.queues {
		if err := do(q); err != nil {
			return err
		}
	}
	return nil
}

package acked

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/output"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/sink"
)

// A flusher groups the output of many messages for one sink. Each flush takes all that came during the last.
type flusher struct {
	spec    job.Spec
	monitor *observe.Monitor
	stage   *flow.Sink
	target  sink.Job
	driver  *output.Driver // nil until it is needed, and after it has failed
	swept   time.Time
	wake    chan struct{}

	mu      sync.Mutex
	waiting *group
}

// A group is the records that are written together. Once done is closed, it has the reason for each that was refused.
type group struct {
	records  [][]byte
	done     chan struct{}
	refusals map[int]error
}

func newGroup() *group { return &group{done: make(chan struct{}), refusals: map[int]error{}} }

// A share is one message's part of a group.
type share struct {
	*group
	from, to int
}

func newFlusher(spec job.Spec, monitor *observe.Monitor, stage *flow.Sink, target sink.Job) *flusher {
	return &flusher{spec: spec, monitor: monitor, stage: stage, target: target, wake: make(chan struct{}, 1), waiting: newGroup()}
}

func (f *flusher) add(records [][]byte) share {
	f.mu.Lock()
	defer f.mu.Unlock()
	from := len(f.waiting.records)
	f.waiting.records = append(f.waiting.records, records...)
	select {
	case f.wake <- struct{}{}:
	default:
	}
	return share{f.waiting, from, from + len(records)}
}

func (f *flusher) take() (taken *group) {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken, f.waiting = f.waiting, newGroup()
	return taken
}

// run flushes until no more can come.
func (f *flusher) run(ctx context.Context, ended <-chan struct{}) error {
	defer f.closeDriver()
	for last := false; !last; {
		select {
		case <-f.wake:
		case <-ended:
			last = true
		}
		next := f.take()
		if len(next.records) == 0 {
			close(next.done)
			continue
		}
		if err := f.flushInTime(ctx, next); output.IsPermanent(err) {
			return err
		} else if err != nil {
			return flow.InStage(f.stage.Name, errors.New("the job stopped before this sink took its output; the messages were not acknowledged and will be delivered again"))
		}
		f.driver.CountWritten(int64(len(next.records) - len(next.refusals)))
		close(next.done) // which lets the messages be acknowledged
		f.sweep(ctx)
	}
	return nil
}

// What a worker has staged is taken to be abandoned after this long, by clocks that may differ by hours.
const abandonedAfter, sweepEvery = 24 * time.Hour, time.Hour

// flushInTime writes the records again if they were staged for so long that another worker may have swept them
// away, since a commit takes a missing file for one that was published.
func (f *flusher) flushInTime(ctx context.Context, next *group) error {
	for {
		began := time.Now().Round(0) // by the wall clock, which also counts a suspension
		if err := f.flush(ctx, next); f.sweeper() == nil || ctx.Err() != nil || time.Since(began) < abandonedAfter/2 {
			return err
		}
		f.closeDriver()
	}
}

func (f *flusher) flush(ctx context.Context, next *group) error {
	defer f.spec.Graph.Gauge(f.stage.Name).Work()()
	subject := output.Subject(f.stage)
	defer f.monitor.WatchCall(subject + " has not finished a write")()
	return f.monitor.Retry(ctx, subject, output.IsPermanent, func(ctx context.Context) error {
		err := f.try(ctx, next)
		if restart, ok := errors.AsType[*output.RestartError](err); ok {
			f.closeDriver()
			return restart.Err
		}
		return err
	})
}

func (f *flusher) try(ctx context.Context, next *group) (err error) {
	if f.driver == nil {
		// Nothing fences a worker here, so each writer is a task of its own.
		task := sink.Task{Job: f.target, Name: "worker-" + rand.Text(), Epoch: 1, Held: context.Cause}
		if f.driver, err = output.Open(ctx, f.spec.Graph, f.monitor, f.stage, task, nil); err != nil {
			return err
		}
	}
	return f.driver.Flush(ctx, next.records, func(refused []output.Refusal) error {
		for _, r := range refused {
			next.refusals[r.Index] = r.Err
		}
		return nil
	})
}

func (f *flusher) sweeper() (sweeper acked.Sweeper) {
	if f.driver != nil {
		sweeper, _ = f.driver.Writer.(acked.Sweeper)
	}
	return sweeper
}

func (f *flusher) sweep(ctx context.Context) {
	if f.sweeper() == nil || time.Since(f.swept) < sweepEvery {
		return
	}
	f.swept = time.Now()
	if err := f.sweeper().Sweep(ctx, f.swept.Add(-abandonedAfter)); err != nil && ctx.Err() == nil {
		f.target.Logger.Warn("cannot remove what earlier runs have staged; trying again in an hour", "error", err)
	}
}

func (f *flusher) closeDriver() {
	if f.driver != nil {
		f.driver.Close(f.spec.Log)
		f.driver = nil
	}
}

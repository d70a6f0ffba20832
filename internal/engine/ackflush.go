package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// A flusher writes one sink's output for a job without checkpoints. Each flush takes all that came during the last.
type flusher struct {
	target  flow.Target
	task    sink.Task
	monitor *Monitor
	wake    chan struct{}
	counted bool // as for a port
	gauge   *flow.Gauge

	writer sink.Writer // nil until it is needed, and after it has failed
	// flushes numbers the writer's commits, if it is a stager.
	flushes int64
	swept   time.Time

	mu      sync.Mutex
	waiting *flush
}

// A flush is the records that are written together. Once done is closed, it has the reason for each that was refused.
type flush struct {
	records  [][]byte
	done     chan struct{}
	refusals map[int]error
}

func newFlush() *flush { return &flush{done: make(chan struct{}), refusals: map[int]error{}} }

// A share is one message's part of a flush.
type share struct {
	*flush
	from, to int
}

func (s share) refused() error {
	for index := s.from; index < s.to; index++ {
		if err := s.refusals[index]; err != nil {
			return err
		}
	}
	return nil
}

func newFlusher(ctx context.Context, stage *flow.Sink, job sink.Job, monitor *Monitor) (*flusher, error) {
	err := backoff.Briefly(ctx, isPermanent, func(ctx context.Context) error { return stage.Target.Check(ctx, job) })
	task := sink.Task{Job: job, Epoch: 1, Held: context.Cause}
	return &flusher{target: stage.Target, task: task, monitor: monitor, wake: make(chan struct{}, 1), waiting: newFlush()}, err
}

func (f *flusher) add(records [][]byte) share {
	f.mu.Lock()
	defer f.mu.Unlock()
	from := len(f.waiting.records)
	f.waiting.records = append(f.waiting.records, records...)
	signal(f.wake)
	return share{f.waiting, from, from + len(records)}
}

func (f *flusher) take() (taken *flush) {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken, f.waiting = f.waiting, newFlush()
	return taken
}

// run flushes until no more can come.
func (f *flusher) run(ctx context.Context, ended <-chan struct{}) error {
	defer f.closeWriter()
	for last := false; !last; {
		select {
		case <-f.wake:
		case <-ended:
			last = true
		}
		next := f.take()
		if err := f.flushInTime(ctx, next); err != nil {
			if !isPermanent(err) {
				return errors.New("the job stopped before this sink took its output; the messages were not acknowledged and will be delivered again")
			}
			return err
		}
		f.monitor.noteWritten(f.gauge, f.counted, int64(len(next.records)-len(next.refusals)))
		close(next.done)
		f.sweep(ctx)
	}
	return nil
}

// What a worker has staged is taken to be abandoned after this long, by clocks that may differ by hours.
const abandonedAfter, sweepEvery = 24 * time.Hour, time.Hour

// flushInTime writes the records again if they were staged for so long that another worker may have swept them
// away, since a commit takes a missing file for one that was published.
func (f *flusher) flushInTime(ctx context.Context, next *flush) error {
	for {
		began := time.Now().Round(0) // by the wall clock, which also counts a suspension
		err := f.flush(ctx, next)
		if _, sweeps := f.writer.(acked.Sweeper); !sweeps || ctx.Err() != nil || time.Since(began) < abandonedAfter/2 {
			return err
		}
		f.closeWriter()
	}
}

func (f *flusher) sweep(ctx context.Context) {
	sweeper, ok := f.writer.(acked.Sweeper)
	if !ok || time.Since(f.swept) < sweepEvery {
		return
	}
	f.swept = time.Now()
	if err := sweeper.Sweep(ctx, f.swept.Add(-abandonedAfter)); err != nil && ctx.Err() == nil {
		f.task.Job.Logger.Warn("cannot remove what earlier runs have staged; trying again in an hour", "error", err)
	}
}

func (f *flusher) flush(ctx context.Context, next *flush) error {
	if len(next.records) == 0 {
		return nil
	}
	defer f.gauge.Work()()
	subject := fmt.Sprintf("sink %q", f.task.Job.Sink)
	defer f.monitor.waitingOn(subject + " has not finished a write")()
	var output sink.Output
	err := f.monitor.retry(ctx, subject, isPermanent, func(ctx context.Context) (err error) {
		if output, err = f.prepare(ctx, next.records); err != nil {
			f.closeWriter()
		}
		return err
	})
	if err != nil {
		return err
	}
	for {
		err := f.monitor.retry(ctx, subject, endsCommit, func(ctx context.Context) error { return f.writer.Commit(ctx, output) })
		refused, err := leaveOut(output.Records, err)
		if len(refused) == 0 {
			return err
		}
		for _, r := range refused {
			next.refusals[r.Index] = r.err
		}
	}
}

// prepare returns the commit that makes the records visible.
func (f *flusher) prepare(ctx context.Context, records [][]byte) (sink.Output, error) {
	if f.writer == nil {
		// Nothing fences a worker here, so each writer is a task of its own.
		f.task.Name = "worker-" + rand.Text()
		writer, err := f.target.Open(ctx, f.task, nil)
		if err != nil {
			return sink.Output{}, err
		}
		f.writer, f.flushes = writer, 0
	}
	stager, ok := f.writer.(sink.Stager)
	if !ok {
		return sink.Output{Records: records}, nil
	}
	if err := stager.Stage(ctx, records); err != nil {
		return sink.Output{}, err
	}
	prepared, err := stager.Prepare(ctx, true)
	if err == nil && prepared.Sync != nil {
		err = prepared.Sync(ctx)
	}
	f.flushes++
	return sink.Output{Checkpoint: f.flushes, State: prepared.State}, err
}

func (f *flusher) closeWriter() {
	if f.writer != nil {
		if err := f.writer.Close(); err != nil {
			f.task.Job.Logger.Warn("cannot close a sink", "error", err)
		}
		f.writer = nil
	}
}

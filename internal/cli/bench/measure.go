package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const sampleEvery = 100 * time.Millisecond

// measure runs work until the tally is full, and fills in the step's figures. Work has returned when it does.
func (r *run) measure(ctx context.Context, step Step, t *tally, work func(context.Context) error) (Step, error) {
	debug.FreeOSMemory() // so that the peak is this step's own
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ended := make(chan error, 1)
	go func() {
		err := work(ctx)
		stop(err)
		ended <- err
	}()
	r.Progress(Progress{Step: step.Title(), Total: t.total})
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for done, moved := int64(0), time.Now(); ctx.Err() == nil; step.MemoryBytes = max(step.MemoryBytes, memoryInUse()) {
		select {
		case <-t.full:
			stop(nil)
		case <-ctx.Done():
		case <-ticker.C:
			if latest := t.distinct.Load(); latest > done {
				done, moved = latest, time.Now()
			} else if time.Since(moved) > r.Patience {
				stop(fmt.Errorf("%d of %d messages are missing, and none has come for %v; check the brokers' logs, and that retention has not deleted them", t.total-done, t.total, r.Patience))
			}
			r.Progress(Progress{Step: step.Title(), Done: done, Total: t.total, Elapsed: t.elapsed()})
		}
	}
	err := <-ended
	if t.distinct.Load() < t.total {
		if cause := context.Cause(ctx); err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, cause) {
			return step, fmt.Errorf("%w; the last error was: %w", cause, err)
		}
		return step, context.Cause(ctx)
	}
	start := t.start.Load()
	took := cmp.Or(t.end.wall.Sub(start.wall), time.Nanosecond) // A coarse clock may not have moved.
	step.Messages, step.Repeats = t.total, t.repeats.Load()
	step.Seconds, step.CPUSeconds = took.Seconds(), (t.end.cpu - start.cpu).Seconds()
	step.MessagesPerSecond, step.BytesPerSecond = float64(t.total)/step.Seconds, float64(t.bytes.Load())/step.Seconds
	step.MemoryBytes = max(step.MemoryBytes, memoryInUse())
	r.Progress(Progress{Step: step.Title(), Done: t.total, Total: t.total, Elapsed: took, Ended: true})
	return step, nil
}

// memoryInUse is what the Go runtime holds from the system. Unlike the system's own peak, it can fall between steps.
func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

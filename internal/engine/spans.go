package engine

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/observe"
)

// A stopwatch follows one checkpoint. Its span is made at the end, since an idle task's checkpoints
// turn out to save nothing, and would bury the others.
type stopwatch struct {
	*attempt
	began, savedAt time.Time
	pause          time.Duration
	bytesBefore    int64
}

func (a *attempt) timeCheckpoint() *stopwatch {
	return &stopwatch{attempt: a, began: time.Now(), bytesBefore: a.storedBytes}
}

func (w *stopwatch) end(err error) {
	var stateBytes int64
	for _, segment := range w.record.State {
		stateBytes += int64(segment.Size)
	}
	w.monitor.noteState(w.name, stateBytes)
	now, saved := time.Now(), !w.savedAt.IsZero()
	c := observe.Checkpoint{
		Time: now, Task: w.name, Number: w.saved.Number, Bytes: w.storedBytes - w.bytesBefore,
		Took: observe.In(now.Sub(w.began)), Pause: observe.In(w.pause),
	}
	if !saved {
		c.Number++
	} else if c.Commit = observe.In(now.Sub(w.savedAt)); err == nil {
		w.monitor.noteCheckpoint(c)
	}
	if w.Tracer == nil || !saved && err == nil {
		return
	}
	_, span := w.Tracer.Start(context.Background(), "checkpoint", trace.WithTimestamp(w.began), trace.WithAttributes(
		observe.JobKey.String(w.Name), attribute.String("sluice.task", c.Task), attribute.Int64("sluice.checkpoint.number", c.Number),
		attribute.Int64("sluice.checkpoint.size", c.Bytes), attribute.Float64("sluice.checkpoint.pause", float64(c.Pause)),
	))
	if saved {
		span.AddEvent("saved", trace.WithTimestamp(w.savedAt))
	}
	if err != nil {
		span.SetStatus(codes.Error, observe.Redact(err.Error()))
	}
	span.End(trace.WithTimestamp(now))
}

// traceRebalance has a span that lasts until the tasks that were taken are reading, and those given up have ended.
func (w *worker) traceRebalance(taken, given []string, workers int) {
	if w.Tracer == nil {
		return
	}
	_, span := w.Tracer.Start(context.Background(), "rebalance", trace.WithAttributes(
		observe.JobKey.String(w.Name), attribute.Int("sluice.workers", workers),
		attribute.StringSlice("sluice.tasks.taken", taken), attribute.StringSlice("sluice.tasks.given_up", given),
	))
	var settled []<-chan struct{}
	for _, name := range taken {
		settled = append(settled, w.tasks[name].resumed.Done())
	}
	for _, name := range given {
		settled = append(settled, w.tasks[name].life.Done())
	}
	w.background.Go(func() {
		defer span.End()
		for _, done := range settled {
			<-done
		}
	})
}

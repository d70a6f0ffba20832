package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/worker/assign"
	"github.com/sluice/sluice/internal/observe"
)

func (w *Worker) showAssignment(record *format.Job, view checkpoint.View) {
	shown := observe.Assignment{Worker: w.member.ID, Workers: slices.Sorted(maps.Keys(view.Members)), Brokers: record.Brokers()}
	shown.Versions = map[string]string{}
	for _, id := range store.Workers(view) {
		if heartbeat := store.HeartbeatOf(view, id); !heartbeat.Leaving {
			shown.Versions[id] = heartbeat.Version
		}
	}
	for i, split := range record.Splits {
		if name := record.TaskOf(i); !split.Dropped {
			queue := observe.Queue{Stage: split.Stage, ID: split.ID, Label: split.Label, Owner: view.Tasks[name].Owner, Done: view.Tasks[name].Done || split.Retired, Shuffle: record.Source(split.Stage) == nil}
			shown.Queues = append(shown.Queues, observe.AssignedQueue{Queue: queue, Index: i, Task: name})
		}
	}
	w.monitor.SetAssignment(shown)
}

func (w *Worker) verdict() (verdict observe.Verdict) {
	if latest := w.monitor.Verdict.Load(); latest != nil {
		verdict = *latest
	}
	return verdict
}

// saveFailure lets status say why the job has stopped. A store that is at fault is left as it is.
func (w *Worker) saveFailure(ctx context.Context, err error) {
	if err == nil || w.env.Drain != nil || !w.isAdmitted || store.IsAnswer(err) {
		return
	}
	w.setFailure(context.WithoutCancel(ctx), format.Failure{Time: time.Now().UnixMilli(), Worker: w.member.ID, Reason: observe.Redact(err.Error())})
}

// clearFailure forgets one that was saved before this worker started.
func (w *Worker) clearFailure() {
	if failure := w.store.Job().Failure; failure != (format.Failure{}) && failure == w.earlierFailure && w.env.Drain == nil {
		w.setFailure(w.life, format.Failure{})
	}
}

func (w *Worker) setFailure(ctx context.Context, failure format.Failure) {
	ctx, cancel := context.WithTimeout(ctx, job.ShortWait/2)
	defer cancel()
	if err := w.store.Amend(ctx, func(record *format.Job) { record.Failure = failure }); err != nil {
		w.spec.Log.Debug("cannot save how the job stands", "error", err)
	}
}

func (w *Worker) showRole(record *format.Job) {
	wasStandby := w.standby
	w.standby = len(w.tasks) == 0
	if !w.standby {
		w.monitor.SetPhase(observe.Running)
		return
	}
	if !wasStandby {
		message := "standing by to take over when another worker stops or its lease lapses"
		if record.IsOneTask() {
			message += "; for workers to share keyed stages, run the job with shuffle: topic"
		}
		w.spec.Log.Info(message, "lease", w.spec.Lease)
	}
	w.monitor.SetPhase(observe.Standby)
}

func (w *Worker) logStarts(tasks []string, view checkpoint.View) {
	switch {
	case slices.ContainsFunc(tasks, func(name string) bool { return view.Tasks[name].Number > 0 }):
		w.spec.Log.Info("resuming tasks from their checkpoints", "tasks", tasks, "workers", len(view.Members))
	case len(tasks) > 0:
		w.spec.Log.Info("taking new tasks", "tasks", tasks, "workers", len(view.Members))
	}
}

// traceRebalance has a span that lasts until the tasks that were taken are reading, and those given up have ended.
func (w *Worker) traceRebalance(moves assign.Moves, workers int) {
	tracer := w.spec.Graph.Tracer
	if tracer == nil {
		return
	}
	_, span := tracer.Start(context.Background(), "rebalance", trace.WithAttributes(
		observe.JobKey.String(w.spec.Name), attribute.Int("sluice.workers", workers),
		attribute.StringSlice("sluice.tasks.taken", moves.Start), attribute.StringSlice("sluice.tasks.given_up", moves.Stop),
	))
	var pending []context.Context
	for _, name := range moves.Start {
		pending = append(pending, w.tasks[name].starting)
	}
	for _, name := range moves.Stop {
		pending = append(pending, w.tasks[name].life)
	}
	w.background.Go(func() {
		defer span.End()
		for _, ctx := range pending {
			<-ctx.Done()
		}
	})
}

// stallAfter is how long a stage's event time may stand still before the log says why.
const stallAfter = time.Minute

type stall struct {
	observe.Wait
	since  time.Time
	logged bool
}

func (w *Worker) logStalls() {
	for _, wait := range w.monitor.Waits() {
		if wait.Watermark.IsZero() && w.spec.Graph.WaitsForEnd() {
			continue
		}
		s := w.stalls[wait.Stage]
		if !s.Watermark.Equal(wait.Watermark) || s.For != wait.For || s.since.IsZero() {
			s = stall{Wait: wait, since: time.Now()}
		}
		if !s.logged && time.Since(s.since) >= stallAfter {
			s.logged = true
			log := w.spec.Log.With("stage", wait.Stage)
			if !wait.Watermark.IsZero() {
				log = log.With("event_time", wait.Watermark)
			}
			log.Info("event time stands still, so no window closes and no timer fires", "waiting_for", cmp.Or(wait.For, "a newer record on any queue"))
		}
		w.stalls[wait.Stage] = s
	}
}

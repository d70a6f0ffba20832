package task

import (
	"context"
	"errors"
	"runtime"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// restore brings the task back to its saved checkpoint. The last owner may have died at any moment after
// the save, so steps 4 and 5 of [attempt.checkpoint] are always repeated, before any new record is read.
// Nothing is written until all that is stored has been read and found whole.
func (a *attempt) restore(ctx context.Context) error {
	if err := a.openLanes(ctx); err != nil {
		return err
	}
	isOutdated, err := a.loadState(ctx)
	if err != nil {
		return err
	}
	if err := a.awaitTables(ctx); err != nil {
		return err
	}
	defer a.watch()()
	outboxes, err := a.sinks.loadOutboxes(ctx, a.instance)
	if err != nil {
		return err
	}
	if err := a.sinks.open(ctx, a.task.name, a.instance); err != nil {
		return err
	}
	if a.lease.Number() > 0 {
		a.env.Spec.Log.Debug("restored a task", "task", a.task.name, "checkpoint", a.lease.Number())
		if err := a.sinks.commit(ctx, outboxes, a.instance.Reject); err != nil {
			return err
		}
	}
	a.env.Monitor.NoteRestored(a.task.name, flow.TimeOf(a.highestWatermark()))
	a.lanes.beginShowingOffsets()
	if err := a.lease.DeleteOrphans(ctx); err != nil {
		return err
	}
	if isOutdated {
		if err := a.log.Rewrite(a.lease.Blobs(ctx)); err != nil {
			return err
		}
	}
	return a.resumeStages()
}

// openLanes opens the splits at their saved offsets, and so builds the stages that they lead to.
func (a *attempt) openLanes(ctx context.Context) error {
	defer a.watch()()
	if err := a.lease.Load(ctx); err != nil {
		return err
	}
	a.instance = a.env.Spec.Graph.NewInstance(ctx, flow.Host{
		Partitions: 2 * runtime.GOMAXPROCS(0), Origin: a.env.origin, Monitor: a.env.Monitor, Packer: a.sinks.packer,
		IsFull: a.isFull, Held: a.hold, OutputWaits: a.group.outputWaits, MustYield: a.mustYield, State: a.stateHost(ctx),
		Write: func(stage string, records [][]byte, meta []flow.Meta) error {
			return a.sinks.write(ctx, stage, records, meta, a.instance.Reject)
		},
	})
	a.instance.WholeFrom = a.env.Store.Job().WholeFrom
	if drain := a.env.Drain; drain != nil && drain.FailedAt != nil {
		a.instance.FailedAt = func(split int, offset int64) []string { return drain.FailedAt[Message{split, offset}] }
	}
	a.lanes.instance = a.instance
	return a.lanes.open(ctx, a.lease.Last)
}

func (a *attempt) stateHost(ctx context.Context) state.Host {
	return state.Host{
		Budget: a.env.Budget, Logged: a.changes.Take,
		Retry: func(write func() error) error {
			return a.env.Monitor.Retry(ctx, "the disk", func(error) bool { return false }, func(context.Context) error { return write() })
		},
		Thrashing: func(stage string) {
			a.env.Monitor.Warn("a stage is slow, because its large keys or long windows do not fit in memory; raise state.memory", func() []any { return []any{"stage", stage} })
		},
	}
}

var errStoppedLoading = errors.New("the task was stopped while it loaded its state")

// untilStopped is for a long load. A stop does not wait for that, since there is nothing to save yet.
func (a *attempt) untilStopped(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(a.task.stopping, func() {
		_ = backoff.Sleep(ctx, job.ShortWait)
		cancel(errStoppedLoading)
	})
	return ctx, func() {
		detach()
		cancel(nil)
	}
}

func (a *attempt) loadState(ctx context.Context) (isOutdated bool, err error) {
	defer a.env.Monitor.WatchLongCall("task " + a.task.name + " has been loading its state")()
	ctx, done := a.untilStopped(ctx)
	defer done()
	var unread error
	a.log = a.instance.NewLog()
	isOutdated, err = a.log.Restore(ctx, a.lease.Last.State, func(blob string) (data []byte, _ error) {
		data, unread = a.lease.Read(ctx, blob)
		return data, unread
	}, a.env.Store.Job().StateMigrations(a.lease.Last.Version))
	switch {
	case err != nil && ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err == nil:
		return isOutdated, a.instance.Restored()
	case unread != nil || errors.Is(err, state.ErrLost):
		return isOutdated, err
	}
	return false, a.lease.Blame(format.Damaged(err.Error()))
}

// awaitTables waits for those that other tasks load, since even a timer may need one.
func (a *attempt) awaitTables(ctx context.Context) error {
	ctx, done := a.untilStopped(ctx)
	defer done()
	for _, l := range a.lanes.all {
		if err := a.env.Preloader.Await(ctx, a.env.Monitor, l.reader.Stage); err != nil {
			return err
		}
	}
	return nil
}

// resumeStages gives each stage its saved watermark.
func (a *attempt) resumeStages() error {
	job, last := a.env.Store.Job(), a.lease.Last
	migrations := job.StateMigrations(last.Version)
	for _, stage := range a.instance.Keyed() {
		name := stage.State().Name
		watermark, saved := last.Watermarks[name]
		// A stage whose inputs had all ended may have gained one since. It is left to hear of their ends again,
		// except from other tasks of the same version, which are done and will not say so twice, and unless it has begun to act on them.
		mayReopen := watermark == flow.MaxWatermark && !last.Behind && (job.IsOneTask() || last.Version != job.Version())
		if saved && !mayReopen && !migrations[name].Dropped {
			if err := stage.Resume(watermark); err != nil {
				return err
			}
		}
		if a.env.Drain == nil {
			continue
		}
		if highest, found := a.env.Drain.Watermarks[name]; found {
			if err := stage.Raise(highest); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *attempt) highestWatermark() int64 {
	highest := flow.MinWatermark
	for _, watermark := range a.lease.Last.Watermarks {
		if watermark != flow.MaxWatermark {
			highest = max(highest, watermark)
		}
	}
	for _, lane := range a.lanes.all {
		watermark, _ := lane.SourceWatermark()
		highest = max(highest, watermark)
	}
	return highest
}

package task

import (
	"context"
	"runtime"
	"slices"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/panics"
)

// restore brings the task back to its saved checkpoint. The last owner may have died at any moment after
// the save, so steps 4 and 5 of [attempt.checkpoint] are always repeated, before any new record is read.
// Nothing is written until all that is stored has been read and found whole.
func (a *attempt) restore(ctx context.Context) error {
	if err := a.openLanes(ctx); err != nil {
		return err
	}
	if err := a.loadState(ctx); err != nil {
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
	if err := a.resumeStages(); err != nil {
		return err
	}
	return a.lease.DeleteOrphans(ctx)
}

// openLanes opens the splits at their saved offsets, and so builds the stages that they lead to.
func (a *attempt) openLanes(ctx context.Context) error {
	defer a.watch()()
	if err := a.lease.Load(ctx); err != nil {
		return err
	}
	a.instance = a.env.Spec.Graph.NewInstance(ctx, flow.Host{
		Partitions: 2 * runtime.GOMAXPROCS(0), Origin: a.env.origin, Monitor: a.env.Monitor, Packer: a.sinks.packer,
		Write: func(stage string, records [][]byte, meta []flow.Meta) error {
			return a.sinks.write(ctx, stage, records, meta, a.instance.Reject)
		},
	})
	return a.lanes.open(ctx, a.instance, a.lease.Last)
}

func (a *attempt) loadState(ctx context.Context) (err error) {
	defer a.env.Monitor.WatchLongCall("task " + a.task.name + " has been loading its state")()
	for _, stage := range a.instance.Keyed() {
		a.log.Stages = append(a.log.Stages, stage.State())
	}
	a.log.Segments = slices.Clone(a.lease.Last.State)
	contents := make([][]byte, len(a.log.Segments))
	for i, segment := range a.log.Segments {
		if contents[i], err = a.lease.Read(ctx, segment.Data, segment.Blob); err != nil {
			return err
		}
	}
	migrations := a.env.Store.Job().StateMigrations(a.lease.Last.Version)
	if err := panics.Call(func() error { return a.log.Restore(contents, migrations) }); err != nil {
		return a.lease.Blame(format.Damaged(err.Error()))
	}
	if len(migrations) == 0 {
		return nil
	}
	// A log holds one version's state, so the next checkpoint saves all of it anew.
	if err := a.log.Rewrite(); err != nil {
		return a.lease.Blame(err)
	}
	a.log.Append(a.lease.AddBlob)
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
		// except from other tasks of the same version, which are done and will not say so twice.
		mayReopen := watermark == flow.MaxWatermark && (job.IsOneTask() || last.Version != job.Version())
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

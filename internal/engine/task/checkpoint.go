package task

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/flow"
)

type kind int

const (
	// prompt is a group commit. It leaves to the next interval whatever no output waits for.
	prompt kind = iota
	periodic
	// closing says that no more records will be fed in, so the sinks must hold nothing back.
	closing
	// final also marks the task as done.
	final
)

// checkpoint takes five steps. The save is the one that counts: a crash before it undoes all since the last
// checkpoint, and after a crash later on, the next owner repeats steps 4 and 5 in [attempt.restore].
func (a *attempt) checkpoint(ctx context.Context, kind kind) (err error) {
	defer a.watch()()
	timing := &timing{began: time.Now(), kind: kind}
	defer func() {
		if kind == prompt {
			a.env.Rounds.charge(a.lease.Written - a.reported)
		}
		a.group.noteCheckpoint(time.Since(timing.began))
		a.report(timing, err)
	}()

	// Reads by key wait until what they could see is saved.
	isSaved := false
	a.reads.shut()
	openReads := sync.OnceFunc(func() { a.reads.open(isSaved) })
	defer openReads()

	// 1. Cut. While no batch is inside the task, take its offsets, its state's changes and its output.
	// The changes go into blobs that nothing names yet, so after a crash the same records are simply read again.
	var cut cut
	if err := a.pauseAndLog(ctx, func() error { return a.takeCut(ctx, &cut, kind) }); err != nil {
		return err
	}
	cut.record.State, cut.record.Stages = slices.Clone(a.log.List), a.log.Sizes()
	outboxes := cut.output.outboxes()
	if kind != final && len(outboxes) == 0 && a.isIdle(cut.record, kind) {
		isSaved = true
		openReads()
		return a.deleteUnused(ctx, kind) // an idle task writes nothing
	}

	// 2. Sync. Make durable what the sinks have staged, and store large outboxes as blobs. All that is out of
	// sight, and after a crash the next owner removes it, since no checkpoint names it.
	if err := a.sinks.sync(ctx, cut.output, cut.record); err != nil {
		return err
	}

	// 3. Save. Store the checkpoint in one atomic write, which the store refuses if the task has passed to another owner.
	oldBlobs, save := append(a.lease.Last.OutputBlobs(), a.log.Unused...), a.lease.Save
	before, beforeNumber := *a.lease.Last, a.lease.Number()
	if kind == final {
		save = a.lease.SaveLast
	}
	if err := save(ctx, cut.record); err != nil {
		return err
	}
	timing.saved, isSaved = time.Now(), true
	openReads()

	// 4. Commit. Make the output visible, in all sinks at once. The checkpoint holds the output, or names what a
	// sink has staged, so after a crash the next owner commits the same under the same number, and runs no
	// stage. A sink that is exactly once knows what it already has, and adds only the rest.
	if err := a.sinks.commit(ctx, outboxes, a.instance.Reject); err != nil {
		return a.takeBack(ctx, err, before, beforeNumber)
	}

	// 5. Tidy up. Delete the blobs that only the last checkpoint needed, and show the offsets on the broker.
	// No job resumes from those offsets, so a crash here loses nothing.
	for _, outbox := range outboxes {
		outbox.Free()
	}
	a.unused, a.log.Unused = append(a.unused, oldBlobs...), nil
	if err := a.deleteUnused(ctx, kind); err != nil {
		return err
	}
	a.lanes.showOffsets(cut.record.Positions)
	return nil
}

// isIdle says that there is nothing to save. On a quiet topic event time may follow the clock. Until that changes
// some state or gives some output, a restart can as well go on from the earlier time.
func (a *attempt) isIdle(record *format.Checkpoint, kind kind) bool {
	if kind >= closing || a.env.Drain != nil {
		return a.lease.Holds(record)
	}
	last, timeless := a.lease.Last, *record
	timeless.Watermarks, timeless.Positions = last.Watermarks, maps.Clone(record.Positions)
	for split, position := range record.Positions {
		position.MaxEventTime = last.Positions[split].MaxEventTime
		timeless.Positions[split] = position
	}
	return a.lease.Holds(&timeless)
}

func (a *attempt) deleteUnused(ctx context.Context, kind kind) error {
	if kind == prompt {
		return nil
	}
	unused := a.unused
	a.unused = nil
	return a.lease.Delete(ctx, unused, a.lease.Last.OutputBlobs())
}

// A cut is a task at one instant.
type cut struct {
	record *format.Checkpoint
	output sinkCuts
}

func (a *attempt) takeCut(ctx context.Context, c *cut, kind kind) (err error) {
	if err := a.settle(ctx); err != nil {
		return err
	}
	for _, w := range a.reads.inCut {
		if err := a.answer(w.Request, &w.result); err != nil {
			return err
		}
	}
	job, last := a.env.Store.Job(), a.lease.Last
	c.record = &format.Checkpoint{
		Job: last.Job, Revision: job.Revision, Version: job.Version(), Saved: last.Saved, Behind: a.isBehind(),
		Positions: map[int]flow.Position{}, Watermarks: map[string]int64{}, Sinks: map[string]format.Output{},
	}
	for _, stage := range a.instance.Keyed() {
		c.record.Watermarks[stage.State().Name] = stage.Watermark()
	}
	for split, lane := range a.lanes.all {
		position := lane.Position()
		if len(job.Keyed)+len(job.GivenUp) == 0 {
			position.MaxEventTime = flow.MinWatermark // nothing needs it, and an idle task then has nothing to save
		}
		c.record.Positions[split] = position
	}
	maps.Copy(c.record.Sinks, last.Sinks) // a sink that was removed may come back
	c.output, err = a.sinks.prepare(ctx, c.record, kind)
	a.group.noteCut()
	return err
}

// pauseAndLog runs a cut of the state in a pause, and adds it to the log once the lanes are running again.
func (a *attempt) pauseAndLog(ctx context.Context, cut func() error) error {
	began := time.Now()
	if err := a.lanes.pause(cut); err != nil {
		return err
	}
	a.paused = max(a.paused, time.Since(began))
	return a.log.Append(a.lease.Blobs(ctx))
}

func (a *attempt) cutState() error {
	defer a.changes.Free()
	return a.log.Cut()
}

// storeChanges makes room between checkpoints. The blobs count only once the next has named them.
func (a *attempt) storeChanges(ctx context.Context) error {
	defer a.watch()()
	return a.pauseAndLog(ctx, a.cutState)
}

package engine

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// An attempt is a task under one lease, from its restore to its last checkpoint.
type attempt struct {
	*task
	lease checkpoint.Lease

	instance *flow.Instance
	lanes    *lanes
	ports    []*port
	log      state.Log
	// early asks for a checkpoint before the interval is up.
	early chan struct{}

	saved     checkpoint.Checkpoint
	record    *taskRecord // saved, decoded
	blobCount int
}

func (a *attempt) run(ctx context.Context, saved checkpoint.Checkpoint) error {
	ctx, cancel := context.WithCancel(ctx)
	a.saved, a.early = saved, make(chan struct{}, 1)
	a.lanes = newLanes(ctx, a.monitor, a.awaitRoom)
	defer func() {
		cancel()
		a.lanes.close(a.life)
		a.closePorts()
	}()
	if err := a.restore(ctx); err != nil {
		return err
	}
	a.lanes.start()
	if err := a.work(ctx); err != nil {
		return err
	}
	return a.finish(ctx)
}

// work checkpoints until the lanes stop, or should.
func (a *attempt) work(ctx context.Context) error {
	ticker := time.NewTicker(a.Interval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-a.wanted.Done():
			return nil
		case <-a.lanes.stopped:
			return nil
		case <-a.grown:
			err = a.lanes.pause(func() error { return a.openLanes(ctx) })
			a.lanes.start()
		case <-a.early:
			err = a.checkpoint(ctx, false, false)
		case <-ticker.C:
			err = a.checkpoint(ctx, false, false)
		}
		if err != nil {
			return err
		}
	}
}

// finish saves and publishes all that was fed in, and returns the bad record that stopped a lane, if any.
func (a *attempt) finish(ctx context.Context) error {
	ended, halt := a.lanes.stop()
	// The second clears the output that the first committed, so that the next owner does not repeat it.
	for range 2 {
		if err := a.checkpoint(ctx, true, false); err != nil {
			return errors.Join(halt, err)
		}
	}
	// A task that is done never runs again, so it says so only when there is nothing left to tidy.
	a.lanes.close(ctx)
	if !ended {
		return halt
	}
	err := a.checkpoint(ctx, true, true)
	a.done = err == nil
	return err
}

// openLanes opens a lane for each of the task's splits that has none.
func (a *attempt) openLanes(ctx context.Context) error {
	job := a.catalog.current()
	for i, split := range job.Splits {
		if job.taskOf(i) != a.name || a.lanes.has(i) {
			continue
		}
		from, resumed := a.record.Positions[i]
		if !resumed {
			from = flow.Position{Offset: split.Start, Latest: flow.Dawn}
		}
		lane, err := a.conns[split.Source].OpenLane(ctx, a.instance, flow.LaneSpec{Index: i, Split: split.split(), From: from, Halt: a.halts[i]})
		if err != nil {
			return inStage(split.Source, err)
		}
		lane.Commit(from.Offset)
		a.lanes.add(i, split, lane)
	}
	return nil
}

func (a *attempt) awaitRoom(ctx context.Context) {
	for _, p := range a.ports {
		p.awaitRoom(ctx)
	}
}

func (a *attempt) closePorts() {
	for _, p := range a.ports {
		if err := p.writer.Close(); err != nil {
			a.Log.Warn("cannot close a sink", "stage", p.name, "error", err)
		}
	}
}

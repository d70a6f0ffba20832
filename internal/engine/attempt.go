package engine

import (
	"context"
	"errors"
	"slices"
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
	// blobs wait for the next checkpoint, and paused is the longest pause since the last.
	blobs  map[string][]byte
	paused time.Duration
	// restored says that the output of the saved checkpoint has been committed, so its offsets may be shown.
	restored bool
	// refused says that the last commit left records out, which may have made dead letters.
	refused bool
}

func (a *attempt) run(ctx context.Context, saved checkpoint.Checkpoint) error {
	ctx, cancel := context.WithCancel(ctx)
	a.saved, a.early, a.blobs = saved, make(chan struct{}, 1), map[string][]byte{}
	a.lanes = newLanes(ctx, a.monitor, a.aligner, a.awaitRoom)
	defer func() {
		cancel()
		a.lanes.close(a.life)
		a.closePorts()
	}()
	if err := a.restore(ctx); err != nil {
		return err
	}
	defer a.monitor.watchStages(a.instance)()
	a.lanes.start()
	a.resume()
	if err := a.work(ctx); err != nil {
		return err
	}
	return a.finish(ctx)
}

// tickEvery is the precision of whatever goes by the wall clock.
const tickEvery = 50 * time.Millisecond

func (a *attempt) tick() error {
	defer a.monitor.busy(a.name)()
	return a.lanes.pause(a.instance.Tick)
}

// work checkpoints until the lanes stop, or should.
func (a *attempt) work(ctx context.Context) error {
	ticker := time.NewTicker(a.Interval)
	defer ticker.Stop()
	var ticks <-chan time.Time
	if a.instance.Ticks() {
		ticks = time.Tick(tickEvery)
	}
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
		case <-ticks:
			if a.instance.TickIsDue() {
				err = a.tick()
			}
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
	for left := 2; left > 0; left-- {
		if err := a.checkpoint(ctx, true, false); err != nil {
			return errors.Join(halt, err)
		}
		if a.refused {
			left++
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

// openLanes opens a lane for each of the task's splits that has none, and tells a shuffle's lane
// which producers there are now.
func (a *attempt) openLanes(ctx context.Context) error {
	job := a.catalog.current()
	for i, split := range job.Splits {
		if split.Dropped || job.taskOf(i) != a.name {
			continue
		}
		if a.lanes.all[i] == nil {
			lane, err := a.openLane(ctx, job, i)
			if err != nil {
				return inStage(split.Stage, err)
			}
			if a.settling.holds(i, a.shuffleInto(split.Stage) != nil) {
				lane = heldLane{lane}
			}
			if a.restored {
				lane.Commit(lane.Offset())
			}
			a.lanes.add(i, split, lane)
		}
		if s := a.shuffleInto(split.Stage); s != nil {
			for _, from := range job.producersFor(s) {
				a.lanes.all[i].Expect(job.producerName(job.taskOf(from)), job.Splits[from].Label)
			}
		}
	}
	return nil
}

func (a *attempt) openLane(ctx context.Context, job *jobRecord, index int) (flow.Lane, error) {
	split := job.Splits[index]
	from := a.record.position(index, split)
	spec := flow.LaneSpec{Job: job.ID, Started: job.Started, Index: index, Split: split.split(), From: from, Retired: split.Retired, Halt: a.halts[index], Moves: split.Moves}
	s := a.shuffleInto(split.Stage)
	if s == nil {
		if a.settling != nil {
			spec.Retired, spec.Redrive = true, a.settling.redrives[index] // so that it opens no reader of its own
		}
		return a.conns[split.Stage].OpenLane(ctx, a.instance, spec)
	}
	partitions := job.splitsOf(s.Stage)
	spec.Partition, spec.Partitions = slices.Index(partitions, index), len(partitions)
	spec.Version, spec.Earlier = job.version(), job.chunkReadings(s.Stage)
	reader, err := a.channels[s.Stage].Read(ctx, spec.Split, from.Offset)
	if err != nil {
		return nil, err
	}
	return s.OpenLane(a.instance, reader, spec), nil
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

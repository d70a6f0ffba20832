package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/row"
)

const (
	// After a deadlock, tasks take turns at the table for this long. Tasks that share keys would
	// otherwise deadlock at most checkpoints.
	turnTaking = time.Minute
	// A task that has yet to see a deadlock takes no turn, so a commit may meet several.
	maxDeadlocks = 5
)

type writer struct {
	session
	task   sink.Task
	layout row.Layout
	// hasMarker says that the task has a row in the marker table, and committed is the last number known to be in it.
	hasMarker bool
	committed int64
	// savedMarkers is where the checkpoint that this owner began from had that row.
	savedMarkers string
}

func (w *writer) marker() marker { return marker{w.task.Job.ID, w.task.Job.Sink, w.task.Name} }

func (w *writer) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{State: w.state(), Settled: true, Plan: w.plan}, nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	c, err := w.newCommit(output)
	if err != nil {
		return permanent(err)
	}
	if len(c.records) == 0 {
		return nil
	}
	if err := w.checkNotInDoubt(len(c.records)); err != nil {
		return err
	}
	for deadlocks := 0; ; {
		if err = w.transact(ctx, func(tx Tx) (bool, error) { return c.run(ctx, tx) }); err == nil {
			break
		}
		switch cause := w.causeOf(err); {
		case errors.Is(err, sink.ErrPermanent):
			return err
		case cause == BadRecord && !c.sifting:
			c.sifting = true
		case cause == Deadlock && deadlocks < maxDeadlocks:
			deadlocks++
			w.lastDeadlock.Store(new(time.Now()))
		default:
			return fmt.Errorf("write to %s: %w", w.Table.Quoted, backoff.NameTimeout(c.explain(err), w.Timeout))
		}
	}
	if len(c.refusals) > 0 {
		return c.refusals
	}
	if err := w.checkNotBehind(ctx, output.Checkpoint, c.found); err != nil || output.Checkpoint == 0 {
		return err
	}
	w.hasMarker, w.committed = true, output.Checkpoint
	return nil
}

func (w *writer) Close() error {
	w.leave()
	return nil
}

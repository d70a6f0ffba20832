package sqlsink

import (
	"context"
	"fmt"
	"time"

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
	state  []byte
}

func (w *writer) marker() marker { return marker{w.task.Job.ID, w.task.Job.Sink, w.task.Name} }

func (w *writer) checkMarker(ctx context.Context) error {
	var found int64
	err := w.transact(ctx, func(tx Tx) (_ bool, err error) {
		found, err = w.readMarker(ctx, tx, w.marker())
		return false, err
	})
	if err != nil {
		return fmt.Errorf("read the marker in %s: %w", w.Markers.Quoted, err)
	}
	return w.checkNotBehind(ctx, w.task.Checkpoint, found)
}

func (w *writer) checkNotBehind(ctx context.Context, checkpoint, found int64) error {
	if found <= checkpoint {
		return nil
	}
	// An owner that has been replaced is behind too, and that must not stop its worker.
	if err := w.task.Held(ctx); err != nil {
		return err
	}
	return permanent(fmt.Errorf("%s has checkpoint %d of task %s, but the checkpoint store has only %d, so the store has gone back; restore its latest data, or start a new job",
		w.Markers.Quoted, found, w.task.Name, checkpoint))
}

func (w *writer) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{State: w.state, Settled: true}, nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	c, err := w.newCommit(output)
	if err != nil {
		return permanent(err)
	}
	if len(c.records) == 0 {
		return nil
	}
	for deadlocks := 0; ; {
		if err = w.transact(ctx, func(tx Tx) (bool, error) { return c.run(ctx, tx) }); err == nil {
			break
		}
		switch cause := w.causeOf(err); {
		case cause == BadRecord && !c.sifting:
			c.sifting = true
		case cause == Deadlock && deadlocks < maxDeadlocks:
			deadlocks++
			w.lastDeadlock.Store(new(time.Now()))
		default:
			return fmt.Errorf("write to %s: %w", w.Table.Quoted, c.explain(err))
		}
	}
	if len(c.refusals) > 0 {
		return c.refusals
	}
	return w.checkNotBehind(ctx, output.Checkpoint, c.found)
}

func (w *writer) Close() error {
	w.leave()
	return nil
}

package sqlsink

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/sink/internal/row"
)

// A state is a writer's part of a checkpoint.
type state struct {
	row.Layout
	// Markers names the database and the table that have the task's marker. It is empty until the task has
	// one, under at-least-once delivery, and in a checkpoint of a release that kept no account of it.
	Markers string `json:"markers,omitempty"`
	// Committed is what that marker held before this checkpoint's commit.
	Committed int64 `json:"committed,omitempty"`
}

func (s state) encode() []byte {
	data, _ := json.Marshal(s) // it always encodes
	return data
}

func decodeState(data []byte) (s state, _ error) {
	if len(data) == 0 {
		return s, nil
	}
	if _, err := row.ParseLayout(data); err != nil || json.Unmarshal(data, &s) != nil {
		return s, permanent(row.ErrFormat)
	}
	return s, nil
}

func (w *writer) state() []byte {
	s := state{Layout: w.layout}
	if w.hasMarker && !w.task.Job.AtLeastOnce {
		s.Markers, s.Committed = w.markersName(), w.committed
	}
	return s.encode()
}

func (w *writer) markersName() string { return w.URL.Host + w.URL.Path + " " + w.Markers.Quoted }

// plan sees to it that rows are saved only behind a marker. An owner that finds none therefore knows that it
// was lost, and does not take that for a task that has never written.
func (w *writer) plan(ctx context.Context, _ [][]byte) ([]byte, error) {
	if !w.hasMarker {
		if err := w.transact(ctx, func(tx Tx) (bool, error) { return true, w.lockMarker(ctx, tx, w.marker()) }); err != nil {
			return nil, fmt.Errorf("add a marker to %s: %w", w.Markers.Quoted, err)
		}
		w.hasMarker = true
	}
	return w.state(), nil
}

// checkMarker compares the marker with the task's last checkpoint.
func (w *writer) checkMarker(ctx context.Context, saved state) error {
	var found int64
	err := w.transact(ctx, func(tx Tx) (_ bool, err error) {
		found, w.hasMarker, err = w.readMarker(ctx, tx, w.marker())
		return false, err
	})
	if err != nil {
		return fmt.Errorf("read the marker in %s: %w", w.Markers.Quoted, err)
	}
	// A sink that has been pointed at another database or marker table begins afresh there.
	if w.hasMarker || saved.Markers == w.markersName() {
		w.committed = saved.Committed
	}
	if err := w.checkNothingLost(found); err != nil {
		return err
	}
	w.committed = found
	return w.checkNotBehind(ctx, w.task.Checkpoint, found)
}

const acceptDoubt = "run the job once with at-least-once delivery"

func (w *writer) checkNothingLost(found int64) error {
	if found >= w.committed || w.task.Job.AtLeastOnce {
		return nil
	}
	return permanent(fmt.Errorf("task %s has committed checkpoint %d, but its marker in %s has only %d, so the database has lost rows or that table's data; "+
		"restore the database, write the rows again with `sluice reset`, or "+acceptDoubt+" to go on without them",
		w.task.Name, w.committed, w.Markers.Quoted, found))
}

// checkNotInDoubt is for the rows of a checkpoint whose commit an earlier owner may have made.
func (w *writer) checkNotInDoubt(rows int) error {
	if w.hasMarker || w.savedMarkers == "" || w.task.Job.AtLeastOnce {
		return nil
	}
	return permanent(fmt.Errorf("%s has no marker of task %s, which was in %s, so it is not known whether the last commit was made; "+
		"put that table back and stop the job cleanly before you change it, or "+acceptDoubt+", which may repeat %d rows",
		w.Markers.Quoted, w.task.Name, w.savedMarkers, rows))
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

package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/flow"
)

// Savepoint returns a stopped job's offsets and state as the bytes of a file.
func Savepoint(ctx context.Context, spec job.Spec) ([]byte, error) {
	in, err := openExisting(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer in.Close(spec.Log)
	l, err := lockExisting(ctx, spec, in, shufflesToo)
	if err != nil {
		return nil, err
	}
	defer l.unlock()
	point, err := l.savepoint(ctx)
	if err != nil {
		return nil, err
	}
	return point.Encode(), nil
}

func (l *lock) savepoint(ctx context.Context) (point *format.Savepoint, err error) {
	point = l.saved.Offsets()
	point.Watermarks, _ = l.saved.Watermarks()
	// The end of a bounded input is no end for a job that reads on.
	maps.DeleteFunc(point.Watermarks, func(_ string, watermark int64) bool { return watermark == flow.MaxWatermark })
	point.State, err = l.store.ReadState(ctx, l.saved)
	return point, err
}

// ErrOccupied is the refusal to restore over a job without leave.
var ErrOccupied = errors.New("the checkpoint store already holds this job")

// Restore makes the job go on from a savepoint when it next runs.
func Restore(ctx context.Context, spec job.Spec, data []byte, overwrite bool) error {
	point, err := format.DecodeSavepoint(data)
	if err != nil {
		return fmt.Errorf("the savepoint: %w", err)
	}
	in, err := openStopped(ctx, spec)
	if err != nil {
		return err
	}
	defer in.Close(spec.Log)
	if err := point.Job.ChangesTo(in.Declared).CheckRestore(spec.DropState); err != nil {
		return fmt.Errorf("the savepoint holds %w", err)
	}
	switch saved, err := in.Snapshot(ctx); {
	case errors.Is(err, checkpoint.ErrDamaged):
		return fmt.Errorf("the job in %v cannot be read, so what it had under way cannot be finished; restore into another store, or delete the job from this one: %w", in, checkpoint.ErrDamaged)
	case err != nil:
		return err
	case saved != nil && !overwrite:
		return ErrOccupied
	}
	l, err := lockDrained(ctx, spec, in, outputOnly)
	if err != nil {
		return err
	}
	defer l.unlock()
	if l.saved != nil && !overwrite {
		return ErrOccupied
	}
	return l.replaceJob(ctx, asFresh(spec), point)
}

// asFresh lets a source start although its group has offsets on the broker, which the job itself may have left there.
func asFresh(spec job.Spec) job.Spec {
	spec.Fresh = true
	return spec
}

// replaceJob puts a savepoint in the job's place. The new job has an id of its own, so no marker, stamp
// or chunk of the old one can make its output look like a repeat.
func (l *lock) replaceJob(ctx context.Context, spec job.Spec, point *format.Savepoint) error {
	record, err := input.Replan(ctx, spec, point.Job, l.store.Declared)
	if err != nil {
		return err
	}
	record.ID = format.NewJobID()
	record.Scope = record.ID + "/"
	for name, first := range point.Divide(record) {
		if err := l.store.Try(ctx, func(ctx context.Context) error { return l.saveFirst(ctx, record, name, first) }); err != nil {
			return err
		}
	}
	return l.saveJob(ctx, record)
}

func (l *lock) saveFirst(ctx context.Context, record *format.Job, task string, first *format.Checkpoint) error {
	session := l.store.Tasks(record)
	lease, saved, err := session.Acquire(ctx, l.member, task)
	if err != nil || saved.Number > 0 {
		return err
	}
	for i, segment := range first.State {
		if segment.Blob != "" {
			continue // stored by an earlier try
		}
		blob := "0-" + strconv.Itoa(i)
		if err := session.PutBlob(ctx, lease, blob, format.Seal(segment.Data)); err != nil {
			return err
		}
		first.State[i].Blob, first.State[i].Data = blob, nil
	}
	return session.Commit(ctx, lease, checkpoint.Checkpoint{Number: 1, Data: format.Encode(first)})
}

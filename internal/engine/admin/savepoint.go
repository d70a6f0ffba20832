package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Savepoint writes a stopped job's offsets and state as one file.
func Savepoint(ctx context.Context, spec job.Spec, to io.Writer) error {
	in, err := openExisting(ctx, spec)
	if err != nil {
		return err
	}
	defer in.Close(spec.Log)
	l, err := lockExisting(ctx, spec, in, shufflesToo)
	if err != nil {
		return err
	}
	defer l.unlock()
	return l.savepoint().Write(to, l.sections(ctx))
}

func (l *lock) savepoint() *format.Savepoint {
	point := l.saved.Offsets()
	point.Watermarks, _ = l.saved.Watermarks()
	// The end of a bounded input is no end for a job that reads on.
	maps.DeleteFunc(point.Watermarks, func(_ string, watermark int64) bool { return watermark == flow.MaxWatermark })
	point.Stages = l.saved.Sizes()
	for stage, size := range point.Stages {
		size.Memory, size.Disk = 0, 0
		point.Stages[stage] = size
	}
	return point
}

// sections streams the locked job's state.
func (l *lock) sections(ctx context.Context) format.Sections {
	return counted(ctx, l.saved.StoredBytes(), func(visit func(state.Section) error) error {
		for _, task := range l.saved.Tasks() {
			for _, segment := range l.saved.Saved[task.Name].State {
				if err := l.store.ReadSegment(ctx, l.saved.Job, task.Name, segment, visit); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func noSections(func(state.Section) error) error { return nil }

// readSavepoint counts the sections as they are read.
func readSavepoint(ctx context.Context, from io.Reader) (*format.Savepoint, format.Sections, error) {
	point, sections, err := format.ReadSavepoint(from)
	if err != nil {
		return nil, nil, err
	}
	var total int64
	for _, size := range point.Stages {
		total += int64(size.Stored)
	}
	return point, counted(ctx, total, sections), nil
}

// checkFirst reads a savepoint through if it can then be read again, so that a damaged one touches nothing.
func checkFirst(ctx context.Context, from io.Reader) error {
	file, ok := from.(io.Seeker)
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil //nolint:nilerr // It is a pipe.
	}
	if _, err = InspectSavepoint(ctx, from); err == nil {
		_, err = file.Seek(start, io.SeekStart)
	}
	return err
}

// ErrOccupied is the refusal to restore over a job without leave.
var ErrOccupied = errors.New("the checkpoint store already holds this job")

// Restore makes the job go on from a savepoint when it next runs.
func Restore(ctx context.Context, spec job.Spec, from io.Reader, overwrite bool) error {
	if err := checkFirst(ctx, from); err != nil {
		return fmt.Errorf("the savepoint: %w", err)
	}
	point, sections, err := readSavepoint(ctx, from)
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
	} else if l.saved != nil && len(point.Job.Keyed) > 0 {
		carryReached(l.saved, point)
	}
	return l.replaceJob(ctx, asFresh(spec), point, sections)
}

// carryReached is for a restore that goes back, and so leaves the sinks ahead of the state.
func carryReached(from *store.Snapshot, point *format.Savepoint) {
	to, isRebuilding := point.Job, false
	for i, split := range to.Splits {
		isRebuilding = isRebuilding || point.Positions[i].Offset < split.Reached
		was, is := from.Source(split.Stage), to.Source(split.Stage)
		if old := from.FindSplit(split.Stage, split.ID); old >= 0 && was != nil && is != nil && was.Input == is.Input {
			to.Splits[i].Reached = max(split.Reached, from.Splits[old].Reached, from.Position(old).Offset)
		}
	}
	if !isRebuilding {
		to.OpenAt = 0 // It is that of a rewind which the savepoint had caught up with.
	}
}

// asFresh lets a source start although its group has offsets on the broker, which the job itself may have left there.
func asFresh(spec job.Spec) job.Spec {
	spec.Fresh = true
	return spec
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/worker"
)

// Upgrade has the store read the job record, and first makes that follow the pipeline if the two differ. Each
// task converts its own state when it next starts. A job that has finished is left as it is, and unread.
func Upgrade(ctx context.Context, spec job.Spec, in *store.Store) (finished bool, err error) {
	switch err = in.Try(ctx, in.Refresh); {
	case err == nil && in.Job() != nil:
		return false, checkChanges(spec, in.Job().PartitionChanges(spec.Graph, spec.Partitions))
	case !errors.Is(err, format.ErrOtherJob):
		return false, err
	}
	saved, err := in.Snapshot(ctx)
	if err != nil {
		return false, err
	}
	if saved != nil {
		changes := changesTo(spec, saved.Job)
		if err := checkChanges(spec, changes); err != nil || saved.Finished() {
			return err == nil, err
		}
		if err := upgrade(ctx, spec, in); errors.Is(err, store.ErrRunning) {
			return false, fmt.Errorf("%w, and %v; a change to stateful stages or sources needs every worker stopped first", err, changes)
		} else if err != nil && !errors.Is(err, errNotNeeded) {
			return false, err
		}
	}
	return false, in.Try(ctx, in.Refresh)
}

// changesTo returns all the ways in which a pipeline and its settings differ from the saved job.
func changesTo(spec job.Spec, saved *format.Job) format.Changes {
	return append(saved.ChangesTo(format.NewJob(spec.Name, spec.Graph)), saved.PartitionChanges(spec.Graph, spec.Partitions)...)
}

func checkChanges(spec job.Spec, changes format.Changes) error {
	if err := changes.CheckUpgrade(spec.DropState); err != nil {
		return fmt.Errorf("%s holds %w%.0w", store.Label(spec), err, checkpoint.ErrUnusable) // Its text would suggest damage.
	}
	return nil
}

func upgrade(ctx context.Context, spec job.Spec, in *store.Store) error {
	// Another worker of this version may be quicker.
	l, err := lockJob(ctx, spec, in, func(record *format.Job) bool { return record != nil && len(record.ChangesTo(in.Declared)) > 0 })
	if err != nil {
		return err
	}
	defer l.unlock()
	changes := l.saved.ChangesTo(in.Declared)
	if len(changes) == 0 {
		return nil
	}
	if err := l.checkUpgrade(ctx, changes); err != nil {
		return err
	}
	// A version that cannot start must leave the way back open.
	for _, stage := range spec.Graph.Sinks {
		if err := worker.CheckSink(ctx, spec, l.saved.Job, stage); err != nil {
			return err
		}
	}
	if err := l.applyUpgrade(ctx); err != nil {
		return err
	}
	spec.Log.Info("upgraded the job", "changes", changes.String())
	for _, stage := range changes.Dropped() {
		spec.Log.Warn("dropped what a stage had saved", "stage", stage)
	}
	return nil
}

func (l *lock) checkUpgrade(ctx context.Context, changes format.Changes) error {
	saved := l.saved
	if err := checkChanges(l.spec, changes); err != nil || saved.IsOneTask() && l.store.Declared.IsOneTask() {
		return err
	}
	for i, split := range saved.Splits {
		if !split.Dropped && !split.Retired && saved.Reader(i).Done {
			return fmt.Errorf("%v, but the job has already finished %s; let it finish as it was, or take a savepoint and restore it into the changed job", changes, split.Label)
		}
	}
	if unfinished := saved.Unfinished(); len(unfinished) > 0 && len(changes.With(format.NeedsStop)) < len(changes) {
		return fmt.Errorf("%v, but the job has unfinished output for %q; run it as it was, stop it cleanly, and then change it", changes, unfinished)
	}
	for _, change := range slices.Concat(changes.With(format.NeedsDrain), changes.With(format.NeedsDrop)) {
		if saved.Stage(change.Stage) == nil {
			continue
		}
		if empty, err := shuffleIsEmpty(ctx, l.spec, saved, change.Stage); err != nil {
			return err
		} else if !empty {
			return fmt.Errorf("%s, and its shuffle topic has not been read to the end; take a savepoint of the job as it was, which reads it, and then change it", change.Text)
		}
	}
	return nil
}

func (l *lock) applyUpgrade(ctx context.Context) error {
	if l.saved.IsOneTask() != l.store.Declared.IsOneTask() {
		// One side has no state, and the offsets move to other tasks.
		return l.replaceJob(ctx, l.spec, l.saved.Offsets(), noSections)
	}
	next, err := input.Replan(ctx, l.spec, l.saved.Job, l.store.Declared)
	if err == nil {
		err = withholdPartial(l.spec, l.saved.Offsets(), next)
	}
	if err != nil {
		return err
	}
	for i, split := range l.saved.Splits {
		// A task that is done would never speak as a producer of the new version.
		if split.Retired && !split.Dropped && l.saved.Reader(i).Done {
			next.Splits[i].Dropped = true
		}
	}
	return l.saveJob(ctx, next)
}

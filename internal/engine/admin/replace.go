package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/state"
)

// replaceJob puts a savepoint in the job's place. The new job has an id of its own, so no marker, stamp
// or chunk of the old one can make its output look like a repeat.
func (l *lock) replaceJob(ctx context.Context, spec job.Spec, point *format.Savepoint, sections format.Sections) error {
	record, err := input.Replan(ctx, spec, point.Job, l.store.Declared)
	if err == nil {
		err = withholdPartial(spec, point, record)
	}
	if err != nil {
		return err
	}
	record.ID = format.NewJobID()
	record.Scope = record.ID + "/"
	if err := l.saveFirsts(ctx, record, point, sections); err != nil {
		// What this leaves is emptied when the job is next replaced.
		for _, task := range record.Tasks() {
			if l.emptyTask(context.WithoutCancel(ctx), record.Scope+task.Name) != nil {
				break
			}
		}
		return err
	}
	return l.saveJob(ctx, record)
}

// A newTask takes its share of a savepoint's state.
type newTask struct {
	lease    checkpoint.Lease
	blobs    state.BlobStore
	segments state.Segments
	waiting  []state.Section
	size     int
}

// maxWaiting bounds the state that all the new tasks hold before they store it.
const maxWaiting = 8 * state.MaxBlob

func (l *lock) saveFirsts(ctx context.Context, record *format.Job, point *format.Savepoint, sections format.Sections) error {
	session := l.store.Tasks(record)
	firsts, owners := point.Divide(record)
	tasks, waiting := map[string]*newTask{}, 0
	for name := range firsts {
		t, err := l.newTask(ctx, session, name)
		if err != nil {
			return err
		}
		tasks[name] = t
	}
	err := sections(func(s state.Section) error {
		if owners[s.Stage] == nil {
			return nil
		}
		t := tasks[owners[s.Stage][s.Group]]
		s.Data = slices.Clone(s.Data) // or it would keep its whole blob in memory
		t.waiting, t.size, waiting = append(t.waiting, s), t.size+s.Size(), waiting+s.Size()
		if waiting >= maxWaiting {
			t = slices.MaxFunc(slices.Collect(maps.Values(tasks)), func(a, b *newTask) int { return a.size - b.size })
		} else if t.size < maxWaiting/2 {
			return nil
		}
		waiting -= t.size
		return t.store()
	})
	for name, t := range tasks {
		if err == nil {
			err = t.store()
		}
		if err != nil {
			return err
		}
		firsts[name].State = t.segments.List
		first := checkpoint.Checkpoint{Number: 1, Data: format.Encode(firsts[name])}
		err = l.store.Try(ctx, func(ctx context.Context) error { return session.Commit(ctx, t.lease, first) })
	}
	return err
}

func (l *lock) newTask(ctx context.Context, session checkpoint.Session, name string) (*newTask, error) {
	t, count := new(newTask), 0
	t.blobs.NewName = func() string {
		count++
		return store.BlobName(t.lease, count)
	}
	t.blobs.Put = func(name string, data []byte) error {
		sealed := format.Seal(data)
		return l.store.Try(ctx, func(ctx context.Context) error { return session.PutBlob(ctx, t.lease, name, sealed) })
	}
	return t, l.store.Try(ctx, func(ctx context.Context) (err error) {
		t.lease, _, err = session.Acquire(ctx, l.member, name)
		return err
	})
}

// store leaves a blob unused only if it adds a few bytes to a few, and the task's first owner deletes that.
func (t *newTask) store() error {
	waiting := t.waiting
	t.waiting, t.size = nil, 0
	return t.segments.Add(waiting, t.blobs)
}

// Package admin works on a job from outside: upgrades, savepoints, resets, retirements and redrives, and
// the reports of status, inspect and doctor. What changes a stopped job first locks all its tasks.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/observe/checkup"
)

// A Mode says whether a command changes anything.
type Mode bool

// A dry run only says what it would do.
const (
	DryRun Mode = false
	Apply  Mode = true
)

// openStopped is for a command that cannot work beside a job which locks its store.
func openStopped(ctx context.Context, spec job.Spec) (*store.Store, error) {
	in, err := store.Open(ctx, spec)
	if errors.Is(err, checkpoint.ErrLocked) {
		return nil, fmt.Errorf("%s is locked by the running job; stop the job first", store.Label(spec))
	}
	return in, err
}

// openExisting creates no store: the file would belong to whoever ran the command, and could shut the job out.
func openExisting(ctx context.Context, spec job.Spec) (*store.Store, error) {
	if storeIsMissing(spec) {
		return nil, errNoJob(spec)
	}
	return openStopped(ctx, spec)
}

func storeIsMissing(spec job.Spec) (missing bool) {
	if local, ok := spec.Store.(checkup.LocalStore); ok {
		missing, _ = local.IsMissing() // whether it could be created does not matter here
	}
	return missing
}

func errNoJob(spec job.Spec) error {
	return fmt.Errorf("%s holds no job for %s; check the store and the group, or run the job first", store.Label(spec), strings.Join(store.Keys(spec), " or "))
}

// newCommand returns a member that gets no tasks.
func newCommand(spec job.Spec) checkpoint.Member {
	member := store.NewMember(spec.Lease)
	member.Note = store.Heartbeat{Leaving: true, Command: true}.Encode()
	return member
}

// A lock is a lease on every task of a job, so that no worker can start one.
type lock struct {
	spec   job.Spec
	store  *store.Store
	member checkpoint.Member
	leases []checkpoint.Lease
	// saved is nil if there is no job.
	saved  *store.Snapshot
	unlock func()
}

var errNotNeeded = fmt.Errorf("%w: the lock is no longer needed", checkpoint.ErrUnusable)

// lockJob waits for other commands, and for the leases of workers that were killed. If needed is set, it gives
// up with errNotNeeded once that is false of the job record.
func lockJob(ctx context.Context, spec job.Spec, in *store.Store, needed func(*format.Job) bool) (*lock, error) {
	l := &lock{spec: spec, store: in, member: newCommand(spec)}
	present, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for backoff.Sleep(present, spec.Lease/4) == nil {
			_, _ = in.Session.Renew(present, l.member) // a lapse shows as a fenced write
		}
	})
	l.unlock = sync.OnceFunc(func() {
		cancel()
		renewing.Wait()
		_ = in.Leave(ctx, l.member)
	})
	for patience := time.Now().Add(spec.Lease + time.Second); ; {
		err := in.Try(ctx, func(ctx context.Context) error { return l.acquire(ctx, needed) })
		if err == nil {
			if l.saved, err = in.Snapshot(ctx); err == nil {
				return l, nil
			}
		}
		if errors.Is(err, checkpoint.ErrConflict) || errors.Is(err, store.ErrRunning) && time.Now().Before(patience) {
			if err = backoff.Sleep(ctx, store.RenewEvery); err == nil {
				continue
			}
		}
		l.unlock()
		return nil, err
	}
}

// acquire takes the tasks in one order, so of two commands one gets them all.
func (l *lock) acquire(ctx context.Context, needed func(*format.Job) bool) error {
	l.leases = nil
	view, err := l.store.Session.Renew(ctx, l.member)
	if err != nil {
		return err
	}
	record, err := store.ReadJob(ctx, l.store.Session)
	switch workers := store.Workers(view); {
	case err != nil:
		return err
	case needed != nil && !needed(record):
		return errNotNeeded
	case len(workers) > 0:
		return fmt.Errorf("%w (%s)", store.ErrRunning, strings.Join(workers, ", "))
	case record == nil:
		return nil
	}
	for _, task := range record.Tasks() {
		lease, _, err := l.store.Tasks(record).Acquire(ctx, l.member, task.Name)
		if err != nil {
			return err
		}
		l.leases = append(l.leases, lease)
	}
	now, err := store.ReadJob(ctx, l.store.Session)
	if err == nil && (now == nil || now.Revision != record.Revision) {
		_ = l.store.Leave(ctx, l.member)
		return checkpoint.ErrConflict
	}
	return err
}

// saveJob replaces the job record, if the lock still holds, and then empties the tasks that it has no use for.
func (l *lock) saveJob(ctx context.Context, record *format.Job) error {
	session := l.store.Session
	next := checkpoint.Record{Number: 1, Data: format.Encode(record)}
	if l.saved != nil {
		next.Number += l.saved.Revision
	}
	err := l.store.Try(ctx, func(ctx context.Context) error {
		for _, lease := range l.leases {
			if err := session.DeleteBlobs(ctx, lease, nil); err != nil {
				return err
			}
		}
		return session.SaveJob(ctx, next)
	})
	if err != nil {
		return err
	}
	if err := l.emptyTasksBesides(ctx, record); err != nil {
		l.spec.Log.Warn("cannot remove checkpoints that are no longer needed; they do no harm", "error", err)
	}
	return nil
}

// emptyTasksBesides gives each call to the store its own time, since a job may have many tasks and each many blobs.
func (l *lock) emptyTasksBesides(ctx context.Context, record *format.Job) error {
	var view checkpoint.View
	err := l.store.Try(ctx, func(ctx context.Context) (err error) {
		view, err = l.store.Session.Renew(ctx, l.member)
		return err
	})
	if err != nil {
		return err
	}
	for _, task := range record.Tasks() {
		delete(view.Tasks, record.Scope+task.Name)
	}
	var refusals []error
	for name := range view.Tasks {
		if err := l.emptyTask(ctx, name); store.IsAnswer(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return errors.Join(append(refusals, err)...) // An outage would hold up each of the others as long.
		}
	}
	return errors.Join(refusals...)
}

// emptyTask is as near to deleting one as a store allows.
func (l *lock) emptyTask(ctx context.Context, task string) error {
	session, empty := l.store.Session, format.Encode(new(format.Checkpoint))
	var lease checkpoint.Lease
	var saved checkpoint.Checkpoint
	var blobs []string
	err := l.store.Try(ctx, func(ctx context.Context) (err error) {
		if lease, saved, err = session.Acquire(ctx, l.member, task); err == nil {
			// Even an empty task is listed, at which a store clears what a former owner has put there late.
			blobs, err = session.Blobs(ctx, task)
		}
		return err
	})
	if err != nil || slices.Equal(saved.Data, empty) {
		return err
	}
	for some := range slices.Chunk(blobs, store.MaxDeleted) {
		if err := l.store.Try(ctx, func(ctx context.Context) error { return session.DeleteBlobs(ctx, lease, some) }); err != nil {
			return err
		}
	}
	return l.store.Try(ctx, func(ctx context.Context) error {
		return session.Commit(ctx, lease, checkpoint.Checkpoint{Number: saved.Number + 1, Data: empty, Done: true})
	})
}

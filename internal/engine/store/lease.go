package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/observe"
)

// A Lease is one task's checkpoint and blobs, and the right to write them. The store refuses every write
// once the task has a later lease. Calls wait out an outage.
type Lease struct {
	// Last is the saved checkpoint, once it has been loaded.
	Last *format.Checkpoint
	// Written counts the bytes that have been stored under the lease.
	Written int64

	store   *Store
	session checkpoint.Session
	monitor *observe.Monitor
	task    string
	lease   checkpoint.Lease
	stored  checkpoint.Checkpoint
	number  atomic.Int64
	// pending holds the blobs that wait for the next checkpoint, and blobCount numbers them.
	pending   map[string][]byte
	blobCount int
}

// Acquire takes a task, and so fences its earlier owner. It fails with [checkpoint.ErrConflict] if that one is still present.
func (s *Store) Acquire(ctx context.Context, monitor *observe.Monitor, member checkpoint.Member, task string) (*Lease, error) {
	l := &Lease{store: s, session: s.Tasks(s.Job()), monitor: monitor, task: task, pending: map[string][]byte{}}
	err := s.retry(ctx, monitor, func(ctx context.Context) (err error) {
		l.lease, l.stored, err = l.session.Acquire(ctx, member, task)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	l.number.Store(l.stored.Number)
	return l, nil
}

// Epoch rises with each lease of a task.
func (l *Lease) Epoch() int64 { return l.lease.Epoch }

// Number is that of the saved checkpoint, or 0. Any goroutine may ask.
func (l *Lease) Number() int64 { return l.number.Load() }

// Done says that the saved checkpoint is the task's last.
func (l *Lease) Done() bool { return l.stored.Done }

// Blame says that an error concerns what the store holds for the task. It leaves nil as it is.
func (l *Lease) Blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: task %s: %w", l.store, l.task, err)
}

func (l *Lease) call(ctx context.Context, call func(context.Context) error) error {
	return l.Blame(l.store.retry(ctx, l.monitor, call))
}

// Load decodes the saved checkpoint.
func (l *Lease) Load(ctx context.Context) (err error) {
	if l.Last, err = l.store.Job().DecodeCheckpoint(l.stored); err != nil || l.Last.Revision <= l.store.Job().Revision {
		return l.Blame(err)
	}
	// The last owner knew of queues that this worker has not heard of.
	if err = l.call(ctx, l.store.Refresh); err == nil && l.Last.Revision > l.store.Job().Revision {
		return l.Blame(WentBack("the job record"))
	}
	return err
}

// Read returns a part of the saved checkpoint, which is inline unless a blob is named.
func (l *Lease) Read(ctx context.Context, inline []byte, blob string) (data []byte, err error) {
	if blob == "" {
		return inline, nil
	}
	err = l.call(ctx, func(ctx context.Context) (err error) {
		if data, err = readBlob(ctx, l.session, l.task, blob); err != nil {
			return fmt.Errorf("blob %s: %w", blob, err)
		}
		return nil
	})
	return data, err
}

func readBlob(ctx context.Context, session checkpoint.Session, task, name string) ([]byte, error) {
	data, err := session.Blob(ctx, task, name)
	if err != nil {
		return nil, err
	}
	return format.Unseal(data)
}

// AddBlob returns the name for a blob, which is stored with the first checkpoint that names it.
func (l *Lease) AddBlob(data []byte) (name string) {
	l.blobCount++
	name = fmt.Sprintf("%d-%d", l.lease.Epoch, l.blobCount)
	l.pending[name] = data
	return name
}

// DropPending forgets the blobs that no checkpoint came to name.
func (l *Lease) DropPending() { clear(l.pending) }

// Holds says whether a checkpoint equals the saved one.
func (l *Lease) Holds(c *format.Checkpoint) bool { return bytes.Equal(format.Encode(c), l.stored.Data) }

// Save stores a checkpoint's new blobs, and then the checkpoint in one atomic write.
func (l *Lease) Save(ctx context.Context, c *format.Checkpoint) error {
	return l.save(ctx, c, checkpoint.Checkpoint{})
}

// SaveLast also marks the task as done.
func (l *Lease) SaveLast(ctx context.Context, c *format.Checkpoint) error {
	return l.save(ctx, c, checkpoint.Checkpoint{Done: true})
}

func (l *Lease) save(ctx context.Context, c *format.Checkpoint, next checkpoint.Checkpoint) error {
	c.Saved = time.Now().UnixMilli()
	next.Number, next.Data = l.stored.Number+1, format.Encode(c)
	for _, name := range c.Blobs() {
		data, isNew := l.pending[name]
		if !isNew {
			continue
		}
		sealed := format.Seal(data)
		if err := l.call(ctx, func(ctx context.Context) error { return l.session.PutBlob(ctx, l.lease, name, sealed) }); err != nil {
			return err
		}
		delete(l.pending, name)
		l.Written += int64(len(sealed))
	}
	if err := l.call(ctx, func(ctx context.Context) error { return l.session.Commit(ctx, l.lease, next) }); err != nil {
		return err
	}
	l.stored, l.Last = next, c
	l.number.Store(next.Number)
	l.Written += int64(len(next.Data))
	return nil
}

// DeleteUnused deletes those of the blobs that the saved checkpoint does not name.
func (l *Lease) DeleteUnused(ctx context.Context, blobs []string) error {
	used := map[string]bool{}
	for _, name := range l.Last.Blobs() {
		used[name] = true
	}
	blobs = slices.DeleteFunc(blobs, func(name string) bool { return used[name] })
	if len(blobs) == 0 {
		return nil
	}
	return l.call(ctx, func(ctx context.Context) error { return l.session.DeleteBlobs(ctx, l.lease, blobs) })
}

// DeleteOrphans deletes what earlier owners stored for a checkpoint that they never saved, or had no time to delete.
func (l *Lease) DeleteOrphans(ctx context.Context) error {
	var blobs []string
	err := l.call(ctx, func(ctx context.Context) (err error) {
		blobs, err = l.session.Blobs(ctx, l.task)
		return err
	})
	if err != nil {
		return err
	}
	return l.DeleteUnused(ctx, blobs)
}

// IsFenced asks the store whether the task has a later lease.
func (l *Lease) IsFenced(ctx context.Context) bool {
	return errors.Is(l.call(ctx, func(ctx context.Context) error { return l.session.DeleteBlobs(ctx, l.lease, nil) }), checkpoint.ErrFenced)
}

// Release frees the task, even if the context has ended.
func (l *Lease) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), job.ShortWait)
	defer cancel()
	return l.session.Release(ctx, l.lease)
}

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
	"github.com/sluice/sluice/internal/state"
)

// A Lease is one task's checkpoint and blobs, and the right to write them. The store refuses every write
// once the task has a later lease. Calls wait out an outage.
type Lease struct {
	// Last is the saved checkpoint, once it has been loaded.
	Last *format.Checkpoint
	// Written counts the bytes that have been stored under the lease.
	Written int64
	// Pulse beats whenever a blob has been read or stored.
	Pulse observe.Pulse

	store     *Store
	session   checkpoint.Session
	monitor   *observe.Monitor
	task      string
	lease     checkpoint.Lease
	stored    checkpoint.Checkpoint
	number    atomic.Int64
	blobCount int
}

// Acquire takes a task, and so fences its earlier owner. It fails with [checkpoint.ErrConflict] if that one is still present.
func (s *Store) Acquire(ctx context.Context, monitor *observe.Monitor, member checkpoint.Member, task string) (*Lease, error) {
	l := &Lease{store: s, session: s.Tasks(s.Job()), monitor: monitor, task: task}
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

// Read returns a blob of the saved checkpoint.
func (l *Lease) Read(ctx context.Context, blob string) (data []byte, err error) {
	defer l.Pulse.Beat()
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

// Blobs returns where the next checkpoint's go. One that no checkpoint comes to name is left to [Lease.DeleteOrphans].
func (l *Lease) Blobs(ctx context.Context) state.BlobStore {
	return state.BlobStore{
		NewName: func() string {
			l.blobCount++
			return BlobName(l.lease, l.blobCount)
		},
		Put: func(name string, data []byte) error {
			defer l.Pulse.Beat()
			sealed := format.Seal(data)
			l.Written += int64(len(sealed))
			return l.call(ctx, func(ctx context.Context) error { return l.session.PutBlob(ctx, l.lease, name, sealed) })
		},
	}
}

// BlobName begins with the epoch, so no two owners of a task write the same blob.
func BlobName(lease checkpoint.Lease, number int) string {
	return fmt.Sprintf("%d-%d", lease.Epoch, number)
}

// Holds says whether a checkpoint equals the saved one.
func (l *Lease) Holds(c *format.Checkpoint) bool { return bytes.Equal(format.Encode(c), l.stored.Data) }

// Save stores a checkpoint in one atomic write. Its blobs come first.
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
	if err := l.call(ctx, func(ctx context.Context) error { return l.session.Commit(ctx, l.lease, next) }); err != nil {
		return err
	}
	l.stored, l.Last = next, c
	l.number.Store(next.Number)
	l.Written += int64(len(next.Data))
	return nil
}

// MaxDeleted bounds the blobs that one call to a store deletes.
const MaxDeleted = 256

// Delete deletes some blobs, apart from those that are kept.
func (l *Lease) Delete(ctx context.Context, blobs, kept []string) error {
	isKept := map[string]bool{}
	for _, name := range kept {
		isKept[name] = true
	}
	for some := range slices.Chunk(slices.DeleteFunc(blobs, func(name string) bool { return isKept[name] }), MaxDeleted) {
		if err := l.call(ctx, func(ctx context.Context) error { return l.session.DeleteBlobs(ctx, l.lease, some) }); err != nil {
			return err
		}
		l.Pulse.Beat()
	}
	return nil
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
	return l.Delete(ctx, blobs, l.Last.Blobs())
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

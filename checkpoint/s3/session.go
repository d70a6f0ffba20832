package s3

import (
	"context"
	"sync"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/connector/blobmark"
)

type session struct {
	checkpoint.Session
	bucket     bucket
	place, job string

	// marking is held by the one call that tries to mark the job, and guards candidate, the folder that it would take.
	marking   chan struct{}
	candidate folder

	mu sync.Mutex
	// mark is nil until the job is known to have one, and unmarked is the number of the last record that was seen without.
	mark     *blobmark.Mark
	unmarked int64
	// held has the latest lease on each task that the session has not released.
	held map[string]checkpoint.Lease
	// deleting has the paths of the objects whose pointers may be gone already, for a call that is repeated.
	deleting map[blobOf]string
}

type blobOf struct{ task, name string }

func newSession(inner checkpoint.Session, b bucket, place, job string) *session {
	return &session{
		Session: inner, bucket: b, place: place, job: job,
		marking: make(chan struct{}, 1), held: map[string]checkpoint.Lease{}, deleting: map[blobOf]string{},
	}
}

func (s *session) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	lease, last, err := s.Session.Acquire(ctx, member, task)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held[task] = lease
	}
	return lease, last, err
}

func (s *session) Release(ctx context.Context, lease checkpoint.Lease) error {
	s.mu.Lock()
	if s.held[lease.Task] == lease {
		delete(s.held, lease.Task)
	}
	s.mu.Unlock()
	return s.Session.Release(ctx, lease)
}

func (s *session) leaseOn(task string) (checkpoint.Lease, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lease, held := s.held[task]
	return lease, held
}

// Commit sweeps before a task's last checkpoint, since the task will have no next owner to do that.
func (s *session) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	if next.Done {
		if err := s.checkLease(ctx, lease); err != nil {
			return err
		}
		if _, err := s.listAndSweep(ctx, lease); err != nil {
			return err
		}
	}
	return s.Session.Commit(ctx, lease, next)
}

func (s *session) checkLease(ctx context.Context, lease checkpoint.Lease) error {
	return s.Session.DeleteBlobs(ctx, lease, nil)
}

func (s *session) Close() error {
	s.bucket.Close()
	return s.Session.Close()
}

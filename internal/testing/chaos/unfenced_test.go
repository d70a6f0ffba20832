//go:build integration && linux

package chaos

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/checkpoint"
)

// An unfencedStore never lets a worker learn that it has lost a task.
type unfencedStore struct{ checkpoint.Store }

func (s unfencedStore) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := s.Store.Open(ctx, job)
	if err != nil {
		return nil, err
	}
	return &unfencedSession{Session: session, held: map[string]int64{}, numbers: map[string]int64{}}, nil
}

type unfencedSession struct {
	checkpoint.Session

	mu sync.Mutex
	// held has the epoch of each task that the worker takes for its own.
	held map[string]int64
	// numbers holds the last checkpoint that seemed to be stored, lest the store seem to have gone back.
	numbers map[string]int64
}

func (s *unfencedSession) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	view, err := s.Session.Renew(ctx, member)
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, task := range view.Tasks {
		task.Number = max(task.Number, s.numbers[name])
		if epoch := s.held[name]; epoch > 0 {
			task.Owner, task.Epoch = member.ID, epoch
		}
		view.Tasks[name] = task
	}
	return view, err
}

func (s *unfencedSession) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	lease, saved, err := s.Session.Acquire(ctx, member, task)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[task] = lease.Epoch
	return lease, saved, err
}

func (s *unfencedSession) Release(ctx context.Context, lease checkpoint.Lease) error {
	s.mu.Lock()
	delete(s.held, lease.Task)
	s.mu.Unlock()
	return s.Session.Release(ctx, lease)
}

func (s *unfencedSession) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	err := s.Session.Commit(ctx, lease, next)
	if errors.Is(err, checkpoint.ErrFenced) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.numbers[lease.Task] = max(s.numbers[lease.Task], next.Number)
	}
	return unlessFenced(err)
}

func (s *unfencedSession) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	return unlessFenced(s.Session.PutBlob(ctx, lease, name, data))
}

func (s *unfencedSession) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	return unlessFenced(s.Session.DeleteBlobs(ctx, lease, names))
}

func unlessFenced(err error) error {
	if errors.Is(err, checkpoint.ErrFenced) {
		return nil
	}
	return err
}

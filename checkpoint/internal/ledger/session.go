package ledger

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sluice/sluice/checkpoint"
)

// Session returns a session on the ledger. Its first Close calls onClose.
func (l *Ledger) Session(onClose func() error) checkpoint.Session {
	return &session{ledger: l, onClose: onClose}
}

type session struct {
	ledger  *Ledger
	onClose func() error
	closed  atomic.Bool
}

func (s *session) ready(ctx context.Context) error {
	if s.closed.Load() {
		return fmt.Errorf("%w: the session is closed", checkpoint.ErrUnusable)
	}
	return ctx.Err()
}

func (s *session) Job(ctx context.Context) (checkpoint.Record, error) {
	if err := s.ready(ctx); err != nil {
		return checkpoint.Record{}, err
	}
	l := s.ledger
	l.jobTurn.Lock()
	defer l.jobTurn.Unlock()
	return l.storage.ReadJob()
}

func (s *session) SaveJob(ctx context.Context, record checkpoint.Record) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	l := s.ledger
	l.jobTurn.Lock()
	defer l.jobTurn.Unlock()
	stored, err := l.storage.ReadJob()
	if err != nil {
		return err
	}
	repeated := stored.Number > 0 && record.Number == stored.Number && bytes.Equal(record.Data, stored.Data)
	if !repeated && record.Number != stored.Number+1 {
		return fmt.Errorf("job record %d does not follow the stored %d: %w", record.Number, stored.Number, checkpoint.ErrConflict)
	}
	// A repeat writes again, because the first try may have failed before it was synced.
	if err := l.storage.WriteJob(record); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.job = record.Number
	return nil
}

func (s *session) Renew(ctx context.Context, member checkpoint.Member) (checkpoint.View, error) {
	if err := s.ready(ctx); err != nil {
		return checkpoint.View{}, err
	}
	return s.ledger.renew(member)
}

func (s *session) Leave(ctx context.Context, member checkpoint.Member) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.ledger.leave(member)
	return nil
}

func (s *session) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	if err := s.ready(ctx); err != nil {
		return checkpoint.Lease{}, checkpoint.Checkpoint{}, err
	}
	return s.ledger.acquire(member, task)
}

func (s *session) Release(ctx context.Context, lease checkpoint.Lease) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.ledger.release(lease)
	return nil
}

func (s *session) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.ledger.fenced(lease, func(t *task) error { return s.ledger.commit(t, next) })
}

func (s *session) Load(ctx context.Context, task string) (checkpoint.Checkpoint, error) {
	if err := s.ready(ctx); err != nil {
		return checkpoint.Checkpoint{}, err
	}
	// Taking the turn hides a commit that is not yet durable.
	defer s.ledger.takeTurn(task).turn.Unlock()
	return s.ledger.storage.ReadCheckpoint(task)
}

func (s *session) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.ledger.fenced(lease, func(*task) error { return s.ledger.storage.WriteBlob(lease.Task, name, data) })
}

func (s *session) Blob(ctx context.Context, task, name string) ([]byte, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	data, found, err := s.ledger.storage.ReadBlob(task, name)
	if err == nil && !found {
		err = fmt.Errorf("%w: blob %q of task %q is missing", checkpoint.ErrDamaged, name, task)
	}
	return data, err
}

func (s *session) Blobs(ctx context.Context, task string) ([]string, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	return s.ledger.storage.ListBlobs(task)
}

func (s *session) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.ledger.fenced(lease, func(*task) error {
		if len(names) == 0 {
			return nil
		}
		return s.ledger.storage.DeleteBlobs(lease.Task, names)
	})
}

func (s *session) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.onClose()
}

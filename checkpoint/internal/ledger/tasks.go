package ledger

import (
	"crypto/rand"
	"fmt"

	"github.com/sluice/sluice/checkpoint"
)

// takeTurn returns the named task with its turn locked.
func (l *Ledger) takeTurn(name string) *task {
	l.mu.Lock()
	t := l.tasks[name]
	if t == nil {
		t = &task{lease: checkpoint.Lease{Task: name}}
		l.tasks[name] = t
	}
	l.mu.Unlock()
	t.turn.Lock()
	return t
}

func (l *Ledger) acquire(member checkpoint.Member, name string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	t := l.takeTurn(name)
	defer t.turn.Unlock()
	last, err := l.storage.ReadCheckpoint(name)
	if err == nil {
		err = l.grant(t, member, last)
	}
	if err == nil {
		err = l.storage.WriteLease(t.lease)
	}
	if err != nil {
		return checkpoint.Lease{}, checkpoint.Checkpoint{}, err
	}
	return t.lease, last, nil
}

func (l *Ledger) grant(t *task, member checkpoint.Member, last checkpoint.Checkpoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropLapsed()
	if !l.present(member.ID, member.Token) {
		return fmt.Errorf("member %q is not present: %w", member.ID, checkpoint.ErrConflict)
	}
	if l.owned(t) && t.owner != member.ID {
		return fmt.Errorf("task %q belongs to member %q: %w", t.lease.Task, t.owner, checkpoint.ErrConflict)
	}
	t.lease.Epoch++
	t.lease.Token = rand.Text()
	t.held, t.owner, t.ownerToken = true, member.ID, member.Token
	// A write that reported failure may have been stored all the same.
	t.number, t.done = last.Number, last.Done
	return nil
}

func (l *Ledger) release(lease checkpoint.Lease) {
	t := l.takeTurn(lease.Task)
	defer t.turn.Unlock()
	if t.lease == lease {
		l.mu.Lock()
		t.held = false
		l.mu.Unlock()
	}
}

// fenced runs write if the lease still holds its task, and keeps it so until write returns.
func (l *Ledger) fenced(lease checkpoint.Lease, write func(*task) error) error {
	t := l.takeTurn(lease.Task)
	defer t.turn.Unlock()
	switch {
	case t.lease == lease && t.held:
		return write(t)
	case t.lease == lease || t.lease.Epoch > lease.Epoch:
		return fmt.Errorf("task %q, epoch %d: %w", lease.Task, lease.Epoch, checkpoint.ErrFenced)
	default:
		return fmt.Errorf("task %q has no record of the lease of epoch %d: %w", lease.Task, lease.Epoch, checkpoint.ErrBehind)
	}
}

func (l *Ledger) commit(t *task, next checkpoint.Checkpoint) error {
	name := t.lease.Task
	switch {
	case next.Number == t.number && t.writer == t.lease.Epoch:
		return nil
	case next.Number <= t.number:
		return fmt.Errorf("task %q is at checkpoint %d, so %d is old: %w", name, t.number, next.Number, checkpoint.ErrConflict)
	case next.Number > t.number+1:
		return fmt.Errorf("task %q is at checkpoint %d, so %d cannot follow: %w", name, t.number, next.Number, checkpoint.ErrBehind)
	}
	if err := l.storage.WriteCheckpoint(name, next); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t.number, t.done, t.writer = next.Number, next.Done, t.lease.Epoch
	return nil
}

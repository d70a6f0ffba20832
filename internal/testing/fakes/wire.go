package fakes

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/checkpoint"
)

// ErrCut is the error of a call over a wire that is cut.
var ErrCut = errors.New("the wire is cut")

// A Wire stands between a worker and its servers. To them, a worker whose wire stays cut has crashed.
// The zero Wire is whole.
type Wire struct {
	mu     sync.Mutex
	cut    bool
	fuse   int
	frozen chan struct{}
}

// Cut fails every call from now on.
func (w *Wire) Cut() { w.CutAfter(1) }

// CutAfter cuts the wire at a step from now. A call's request is one step and its reply another, so
// the last call may take effect unbeknown to its caller.
func (w *Wire) CutAfter(steps int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fuse = steps
}

// IsCut says whether a call has failed since the last Mend.
func (w *Wire) IsCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cut
}

// Freeze holds calls until Mend, whatever their contexts, as if the process stood still just before each.
func (w *Wire) Freeze() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.frozen == nil {
		w.frozen = make(chan struct{})
	}
}

// Mend makes the wire whole.
func (w *Wire) Mend() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.frozen != nil {
		close(w.frozen)
	}
	w.cut, w.fuse, w.frozen = false, 0, nil
}

func (w *Wire) step() error {
	w.mu.Lock()
	frozen := w.frozen
	w.mu.Unlock()
	if frozen != nil {
		<-frozen
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fuse--
	w.cut = w.cut || w.fuse == 0
	if w.cut {
		return ErrCut
	}
	return nil
}

// Do makes a call over the wire. A nil wire never fails.
func (w *Wire) Do(ctx context.Context, call func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w == nil {
		return call()
	}
	if err := w.step(); err != nil {
		return err
	}
	err := call()
	if lost := w.step(); lost != nil {
		return lost
	}
	return err
}

// Store returns a store whose writes and renewals go over the wire.
func (w *Wire) Store(store checkpoint.Store) checkpoint.Store { return wiredStore{store, w} }

type wiredStore struct {
	checkpoint.Store
	wire *Wire
}

func (s wiredStore) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := s.Store.Open(ctx, job)
	return wiredSession{session, s.wire}, err
}

type wiredSession struct {
	checkpoint.Session
	wire *Wire
}

func (s wiredSession) SaveJob(ctx context.Context, record checkpoint.Record) error {
	return s.wire.Do(ctx, func() error { return s.Session.SaveJob(context.WithoutCancel(ctx), record) })
}

func (s wiredSession) Renew(ctx context.Context, member checkpoint.Member) (view checkpoint.View, err error) {
	err = s.wire.Do(ctx, func() (err error) {
		view, err = s.Session.Renew(context.WithoutCancel(ctx), member)
		return err
	})
	return view, err
}

func (s wiredSession) Leave(ctx context.Context, member checkpoint.Member) error {
	return s.wire.Do(ctx, func() error { return s.Session.Leave(context.WithoutCancel(ctx), member) })
}

func (s wiredSession) Acquire(ctx context.Context, member checkpoint.Member, task string) (lease checkpoint.Lease, saved checkpoint.Checkpoint, err error) {
	err = s.wire.Do(ctx, func() (err error) {
		lease, saved, err = s.Session.Acquire(context.WithoutCancel(ctx), member, task)
		return err
	})
	return lease, saved, err
}

func (s wiredSession) Release(ctx context.Context, lease checkpoint.Lease) error {
	return s.wire.Do(ctx, func() error { return s.Session.Release(context.WithoutCancel(ctx), lease) })
}

func (s wiredSession) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	return s.wire.Do(ctx, func() error { return s.Session.Commit(context.WithoutCancel(ctx), lease, next) })
}

func (s wiredSession) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	return s.wire.Do(ctx, func() error { return s.Session.PutBlob(context.WithoutCancel(ctx), lease, name, data) })
}

func (s wiredSession) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	return s.wire.Do(ctx, func() error { return s.Session.DeleteBlobs(context.WithoutCancel(ctx), lease, names) })
}

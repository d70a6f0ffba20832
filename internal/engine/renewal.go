package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/checkpoint"
)

// renew keeps the worker present, and acts on the view that comes back.
func (w *worker) renew() {
	ctx, cancel := context.WithTimeout(w.life, min(max(w.Lease/2, time.Second), 2*shortWait))
	defer cancel()
	// The view can be compared only with what was known before it was asked for.
	sent, record, holds := time.Now(), w.catalog.current(), map[string]hold{}
	for name, t := range w.tasks {
		holds[name] = t.holding()
	}
	w.member.Note = note{Leaving: w.deadline != nil, Checkpointed: w.monitor.oldestCheckpoint(), Floors: w.aligner.floors()}.encode()
	view, err := w.session.Renew(ctx, w.member)
	if err == nil && view.Job != record.number {
		err = w.catalog.load(ctx)
	}
	if err == nil {
		err = w.audit(view, holds)
	}
	switch {
	case err == nil:
		w.renewal.clear()
		w.presence.extend(sent.Add(w.Lease))
		w.rebalance(view)
	case isAnswer(err):
		err = fmt.Errorf("%s: %w", w.storeLabel(), err)
		w.stop(err)
		for _, t := range w.tasks {
			t.kill(checkpoint.ErrFenced)
		}
	default:
		w.renewal.set(err)
	}
}

// audit drops the tasks that have passed to others, and fails if the store has gone back in time.
func (w *worker) audit(view checkpoint.View, holds map[string]hold) error {
	for name, before := range w.seen {
		if now := view.Tasks[name]; now.Epoch < before.Epoch || now.Number < before.Number {
			return wentBack("the checkpoint of task " + name)
		}
	}
	w.seen = view.Tasks
	for name, t := range w.tasks {
		t.noteEpoch(view.Tasks[name].Epoch)
	}
	for name, held := range holds {
		switch seen := view.Tasks[name]; {
		case held.drop == nil:
		case seen.Epoch < held.lease.Epoch || seen.Number < held.number:
			return wentBack("the checkpoint of task " + name)
		case seen.Owner != w.member.ID:
			held.drop(checkpoint.ErrFenced)
		}
	}
	return nil
}

// noteEpoch fences a lease that the store has replaced. That holds whether the view or the lease arrives first,
// so an answer to Acquire that was held up cannot start an attempt under a presence which was renewed meanwhile.
func (t *task) noteEpoch(epoch int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latestEpoch = max(t.latestEpoch, epoch)
	if t.hold.drop != nil && t.hold.lease.Epoch < t.latestEpoch {
		t.hold.drop(checkpoint.ErrFenced)
	}
}

package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
)

// A claim is a task's lease, with the number of the checkpoint that the store had acknowledged by then.
type claim struct {
	task.Claim
	number int64
}

// briskMembers is the most that renew at the full pace.
const briskMembers = 32

// renewEvery slows a large fleet down. Each renewal returns every member and task, so at one pace the store's
// work would grow with the square of their number.
func (w *Worker) renewEvery() time.Duration {
	return min(store.RenewEvery*time.Duration(max(w.members, briskMembers))/briskMembers, w.spec.Lease/4)
}

// renew extends the worker's leases, and acts on the view that comes back.
func (w *Worker) renew() {
	ctx, cancel := context.WithTimeout(w.life, min(max(w.spec.Lease/2, time.Second), 2*job.ShortWait))
	defer cancel()
	// The view can be compared only with what was known before it was asked for.
	sent, record, claims := time.Now(), w.store.Job(), map[string]claim{}
	for name, t := range w.tasks {
		if c := t.Claim(); c.Lease != nil {
			claims[name] = claim{c, c.Lease.Number()}
		}
	}
	verdict := w.verdict()
	w.verdictFile.Show(verdict)
	w.member.Note = store.Heartbeat{
		Leaving: w.deadline != nil || !w.waitingSince.IsZero(), Checkpointed: max(w.monitor.OldestCheckpoint().UnixMilli(), 0), Watermarks: w.env.Aligner.Watermarks(),
		Address: w.spec.Reads.Address(), Targets: w.targets, Version: w.spec.Graph.Digest(), Verdict: verdict,
	}.Encode()
	view, err := w.store.Tasks(record).Renew(ctx, w.member)
	if err == nil && view.Job != record.Revision {
		err = w.store.Refresh(ctx)
	}
	if err == nil {
		err = w.checkView(view, claims)
	}
	switch {
	case err == nil:
		w.renewal.Recover()
		w.leases.extend(sent.Add(w.spec.Lease))
		w.rebalance(view)
	case store.IsAnswer(err):
		w.stop(fmt.Errorf("%v: %w", w.store, err))
		for _, t := range w.tasks {
			t.kill(checkpoint.ErrFenced)
		}
	default:
		w.renewal.Fail(err)
	}
}

// checkView cancels the tasks that have passed to others, and fails if the store has gone back in time.
func (w *Worker) checkView(view checkpoint.View, claims map[string]claim) error {
	for name, before := range w.seen {
		if now := view.Tasks[name]; now.Epoch < before.Epoch || now.Number < before.Number {
			return store.WentBack("the checkpoint of task " + name)
		}
	}
	w.seen, w.members = view.Tasks, len(view.Members)
	for name, t := range w.tasks {
		t.NoteEpoch(view.Tasks[name].Epoch)
	}
	for name, c := range claims {
		switch seen := view.Tasks[name]; {
		case seen.Epoch < c.Lease.Epoch() || seen.Number < c.number:
			return store.WentBack("the checkpoint of task " + name)
		case seen.Owner != w.member.ID:
			c.Cancel(checkpoint.ErrFenced)
		}
	}
	return nil
}

// A leaseClock knows until when, at the least, the store honours this worker's leases.
type leaseClock struct {
	mu      sync.Mutex
	until   time.Time
	renewed chan struct{}
}

func newLeaseClock() *leaseClock { return &leaseClock{renewed: make(chan struct{})} }

func (c *leaseClock) extend(until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.renewed)
	c.until, c.renewed = until, make(chan struct{})
}

// await returns once the leases are known to hold. A task that was lost meanwhile has its context cancelled before that.
func (c *leaseClock) await(ctx context.Context) error {
	for {
		c.mu.Lock()
		until, renewed := c.until, c.renewed
		c.mu.Unlock()
		if ctx.Err() != nil || time.Now().Before(until) {
			return context.Cause(ctx)
		}
		select {
		case <-ctx.Done():
		case <-renewed:
		}
	}
}

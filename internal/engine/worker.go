package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/worker/assign"
)

const (
	renewEvery = 250 * time.Millisecond
	// stopGrace is how long tasks have for their last checkpoints. With the two short waits after it,
	// a stop takes under 30 s.
	stopGrace = 20 * time.Second
	shortWait = 2 * time.Second
)

// A worker drives assignment: it renews its presence, and starts and stops tasks.
type worker struct {
	*job
	member  checkpoint.Member
	machine *assign.Machine
	tasks   map[string]*task
	ended   chan outcome
	seen    map[string]checkpoint.Task // in the last view
	renewal trouble
	stalls  map[string]stall // by stage

	// life outlasts the caller's context, so that a stop can still checkpoint.
	life       context.Context
	kill       context.CancelCauseFunc
	deadline   *time.Timer    // set once the worker is stopping
	background sync.WaitGroup // ends with life
	finished   bool
	standby    bool
	err        error
}

func newMember(lease time.Duration) checkpoint.Member {
	host, _ := os.Hostname()
	token := strings.ToLower(rand.Text())
	// Containers share host names and process ids, so the random part is what sets workers apart.
	return checkpoint.Member{ID: fmt.Sprintf("%s-%d-%s", host, os.Getpid(), token[:6]), Token: token, TTL: lease}
}

func newWorker(j *job) *worker {
	member := newMember(j.Lease)
	j.presence = newPresence()
	return &worker{
		job: j, member: member, machine: assign.NewMachine(member.ID, j.Lease),
		tasks: map[string]*task{}, ended: make(chan outcome), stalls: map[string]stall{}, renewal: j.monitor.trouble(j.storeLabel()),
	}
}

func (w *worker) run(ctx context.Context) (finished bool, err error) {
	w.life, w.kill = context.WithCancelCause(context.WithoutCancel(ctx))
	defer w.background.Wait()
	defer w.kill(nil)
	w.background.Go(func() { w.discover(w.life) })

	ticker := time.NewTicker(min(renewEvery, w.Lease/4))
	defer ticker.Stop()
	w.renew()
	for stop := ctx.Done(); w.deadline == nil || len(w.tasks) > 0; {
		select {
		case <-stop:
			stop = nil
			w.Log.Info("stopping")
			w.stop(nil)
		case <-ticker.C:
			w.renew()
			w.logStalls()
		case t := <-w.ended:
			if w.life.Err() != nil {
				continue // the task was cut off, which abandon reports
			}
			delete(w.tasks, t.name)
			if _, mendable := errors.AsType[setback](t.err); mendable && w.deadline == nil {
				w.Log.Warn("a task was handed over while it was failing; its next owner resumes from the last checkpoint", "task", t.name, "error", t.err)
			} else if t.err != nil {
				w.stop(t.err)
			} else if t.done && len(w.tasks) == 0 {
				w.renew()
			}
		case <-w.life.Done():
			return false, w.abandon()
		}
	}
	w.deadline.Stop()
	w.leave()
	return w.finished, w.err
}

// stop asks every task for a last checkpoint. The first error is the one that the job ends with.
func (w *worker) stop(err error) {
	if w.err == nil {
		w.err = err
	}
	if w.deadline != nil {
		return
	}
	w.monitor.setPhase(Stopping)
	w.deadline = time.AfterFunc(stopGrace, func() {
		reason := w.monitor.Health().Err
		if reason == nil {
			reason = errors.New("a stage or sink is still busy")
		}
		w.kill(fmt.Errorf("stopped without a last checkpoint after %v, so the next start resumes from the one before: %w", stopGrace, reason))
	})
	for _, t := range w.tasks {
		t.stop()
	}
}

// abandon gives cancelled tasks a moment to close their sinks. One that is stuck in user code cannot
// be ended. The worker does not leave, so its leases lapse only after its last writes have landed.
func (w *worker) abandon() error {
	timeout := time.NewTimer(shortWait)
	defer timeout.Stop()
	err := errors.Join(w.err, context.Cause(w.life))
	for _, t := range w.tasks {
		select {
		case <-t.exited:
		case <-timeout.C:
			return err
		}
	}
	return err
}

func (w *worker) leave() {
	ctx, cancel := context.WithTimeout(w.life, shortWait)
	defer cancel()
	if err := w.session.Leave(ctx, w.member); err != nil {
		w.Log.Warn("cannot tell the checkpoint store that this worker has left; its lease will lapse", "error", err)
	}
}

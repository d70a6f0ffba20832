package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/assign"
)

const (
	renewEvery = 250 * time.Millisecond
	// stopGrace is how long tasks have for their last checkpoints. With the two short waits after it,
	// a stop takes under 30 s.
	stopGrace = 20 * time.Second
	shortWait = 2 * time.Second
	// leaving is the note of a member that takes no more tasks.
	leaving = "leaving"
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

	// life outlasts the caller's context, so that a stop can still checkpoint.
	life     context.Context
	kill     context.CancelCauseFunc
	deadline *time.Timer // set once the worker is stopping
	finished bool
	standby  bool
	err      error
}

// An outcome is how a task ended on this worker.
type outcome struct {
	name string
	done bool
	err  error
}

func newWorker(j *job) *worker {
	host, _ := os.Hostname()
	token := strings.ToLower(rand.Text())
	// Containers share host names and process ids, so the random part is what sets workers apart.
	member := checkpoint.Member{ID: fmt.Sprintf("%s-%d-%s", host, os.Getpid(), token[:6]), Token: token, TTL: j.Lease}
	j.presence = newPresence()
	return &worker{
		job: j, member: member, machine: assign.NewMachine(member.ID, j.Lease),
		tasks: map[string]*task{}, ended: make(chan outcome), renewal: j.monitor.trouble(j.storeLabel()),
	}
}

func (w *worker) run(ctx context.Context) (finished bool, err error) {
	w.life, w.kill = context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer w.kill(nil)
	background.Go(func() { w.discover(w.life) })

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
	w.member.Note = []byte(leaving)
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

// renew keeps the worker present, and acts on the view that comes back.
func (w *worker) renew() {
	ctx, cancel := context.WithTimeout(w.life, min(max(w.Lease/2, time.Second), 2*shortWait))
	defer cancel()
	// The view can be compared only with what was known before it was asked for.
	sent, record, holds := time.Now(), w.catalog.current(), map[string]hold{}
	for name, t := range w.tasks {
		holds[name] = t.holding()
	}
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

func (w *worker) rebalance(view checkpoint.View) {
	if w.deadline != nil {
		return
	}
	state := assign.View{Now: time.Now(), Running: func(name string) bool { return w.tasks[name] != nil }}
	for id, note := range view.Members {
		if string(note) != leaving {
			state.Members = append(state.Members, id)
		}
	}
	record := w.catalog.current()
	for _, spec := range record.tasks() {
		if seen := view.Tasks[spec.name]; !seen.Done {
			state.Tasks = append(state.Tasks, assign.Task{Name: spec.name, Kind: spec.kind, Owner: seen.Owner})
		}
	}
	if w.finished = len(state.Tasks) == 0; w.finished {
		w.stop(nil)
		return
	}
	moves := w.machine.Step(state)
	for _, name := range moves.Stop {
		w.tasks[name].stop()
	}
	for _, name := range moves.Start {
		w.start(name)
	}
	w.logStarts(moves.Start, view)
	for _, t := range w.tasks {
		if t.noticed != record {
			t.notice(record)
		}
	}
	w.showRole(record)
}

func (w *worker) start(name string) {
	t := newTask(w.life, w.job, w.member, name)
	w.tasks[name] = t
	go func() {
		defer close(t.exited)
		t.run()
	}()
	go func() {
		select {
		case w.ended <- w.await(t):
		case <-w.life.Done():
		}
	}()
}

// await gives up a task that cannot finish its hand-over in time. It stops the task's writes, and
// frees it a lease period later, as if the lease had lapsed.
func (w *worker) await(t *task) outcome {
	<-t.wanted.Done()
	timer := time.NewTimer(stopGrace + shortWait/2) // a worker that is stopping gives up first
	defer timer.Stop()
	select {
	case <-t.exited:
		return outcome{t.name, t.done, t.err}
	case <-w.life.Done():
		return outcome{name: t.name}
	case <-timer.C:
	}
	w.Log.Warn("a task cannot finish its hand-over; its next owner resumes from the last checkpoint", "task", t.name)
	t.kill(checkpoint.ErrFenced)
	timer.Reset(w.Lease)
	select {
	case <-timer.C:
		t.release(t.holding().lease)
	case <-w.life.Done():
	}
	return outcome{name: t.name}
}

func (w *worker) logStarts(tasks []string, view checkpoint.View) {
	switch {
	case slices.ContainsFunc(tasks, func(name string) bool { return view.Tasks[name].Number > 0 }):
		w.Log.Info("resuming tasks from their checkpoints", "tasks", tasks, "workers", len(view.Members))
	case len(tasks) > 0:
		w.Log.Info("taking new tasks", "tasks", tasks, "workers", len(view.Members))
	}
}

func (w *worker) showRole(record *jobRecord) {
	standby := len(w.tasks) == 0
	if standby && !w.standby {
		message := "standing by to take over when another worker stops or its lease lapses"
		if record.isOneTask() {
			message += "; for workers to share keyed stages, run the job with shuffle: topic"
		}
		w.Log.Info(message, "lease", w.Lease)
	}
	if w.standby = standby; standby {
		w.monitor.setPhase(Standby)
	} else {
		w.monitor.setPhase(Running)
	}
}

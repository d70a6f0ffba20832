package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/reads"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
	"github.com/sluice/sluice/internal/engine/worker/assign"
)

// A running task is one that this worker has started.
type running struct {
	*task.Task
	// life is cut off by kill, and stopping asks for a last checkpoint. starting ends once the task is reading.
	life, stopping, starting context.Context
	kill                     context.CancelCauseFunc
	stop                     context.CancelFunc
	// outcome may be read once exited is closed.
	exited  chan struct{}
	outcome outcome
}

// An outcome is how a task ended on this worker.
type outcome struct {
	name string
	done bool
	err  error
}

func (w *Worker) rebalance(view checkpoint.View) {
	if w.deadline != nil {
		return
	}
	if w.env.Drain != nil && len(store.Workers(view)) > 1 {
		w.stop(fmt.Errorf("%w; stop them all first", store.ErrRunning))
		return
	}
	if waited := !w.waitingSince.IsZero(); !w.admit(view) || waited { // The view still says that it takes no tasks.
		return
	}
	w.clearFailure()
	state := assign.View{Now: time.Now(), Running: func(name string) bool { return w.tasks[name] != nil }}
	var watermarks []map[string]int64
	for id := range view.Members {
		heartbeat := store.HeartbeatOf(view, id)
		if !heartbeat.Leaving {
			state.Members = append(state.Members, id)
		}
		if id != w.member.ID {
			watermarks = append(watermarks, heartbeat.Watermarks)
		}
	}
	w.env.Aligner.SetRemote(watermarks)
	record := w.store.Job()
	w.showAssignment(record, view)
	w.routeReads(record, view)
	for _, t := range record.Tasks() {
		if seen := view.Tasks[t.Name]; !seen.Done {
			state.Tasks = append(state.Tasks, assign.Task{Name: t.Name, Kind: t.Kind, Owner: seen.Owner})
		}
	}
	if len(state.Tasks) == 0 {
		w.finished = true
		w.stop(nil)
		return
	}
	moves := w.machine.Step(state)
	moves.Stop = slices.DeleteFunc(moves.Stop, func(name string) bool { return w.tasks[name].stopping.Err() != nil })
	if len(moves.Start)+len(moves.Stop) > 0 {
		w.move(moves, view)
	}
	for _, t := range w.tasks {
		t.Notice(record)
	}
	w.showRole(record)
}

func (w *Worker) routeReads(record *format.Job, view checkpoint.View) {
	if len(w.spec.Graph.Readables) == 0 {
		return
	}
	peers := map[string]reads.Peer{}
	for name, t := range view.Tasks {
		if t.Owner != "" && t.Owner != w.member.ID {
			peers[name] = reads.Peer{ID: t.Owner, Address: store.HeartbeatOf(view, t.Owner).Address}
		}
	}
	w.spec.Reads.SetOwners(record, peers)
}

func (w *Worker) move(moves assign.Moves, view checkpoint.View) {
	w.monitor.NoteRebalance(moves.Start)
	for _, name := range moves.Stop {
		w.tasks[name].stop()
	}
	for _, name := range moves.Start {
		w.start(name)
	}
	w.logStarts(moves.Start, view)
	w.traceRebalance(moves, len(view.Members))
}

func (w *Worker) start(name string) {
	t := &running{exited: make(chan struct{}), outcome: outcome{name: name}}
	var started context.CancelFunc
	t.life, t.kill = context.WithCancelCause(w.life)
	t.stopping, t.stop = context.WithCancel(t.life)
	t.starting, started = context.WithCancel(t.life)
	t.Task, w.tasks[name] = task.New(t.stopping, w.env, name, started), t
	go func() {
		defer close(t.exited)
		defer t.kill(nil)
		t.outcome.done, t.outcome.err = t.Run(t.life)
	}()
	go func() {
		select {
		case w.ended <- w.await(name, t):
		case <-w.life.Done():
		}
	}()
}

// await gives up a task that cannot finish its hand-over in time. It stops the task's writes, and
// frees it a lease period later, as if the lease had lapsed.
func (w *Worker) await(name string, t *running) outcome {
	<-t.stopping.Done()
	select {
	case <-t.exited:
		return t.outcome
	case <-w.life.Done():
		return outcome{name: name}
	case <-time.After(stopGrace + job.ShortWait/2): // a worker that is stopping gives up first
	}
	w.spec.Log.Warn("a task cannot finish its hand-over; its next owner resumes from the last checkpoint", "task", name)
	t.kill(checkpoint.ErrFenced)
	select {
	case <-time.After(w.spec.Lease):
		t.Release(w.life)
	case <-w.life.Done():
	}
	return outcome{name: name}
}

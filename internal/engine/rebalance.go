package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/worker/assign"
)

// An outcome is how a task ended on this worker.
type outcome struct {
	name string
	done bool
	err  error
}

func (w *worker) rebalance(view checkpoint.View) {
	if w.deadline != nil {
		return
	}
	if w.settling != nil && len(workersIn(view)) > 1 {
		w.stop(fmt.Errorf("%w; stop them all first", errRunning))
		return
	}
	state := assign.View{Now: time.Now(), Running: func(name string) bool { return w.tasks[name] != nil }}
	floors := map[string]int64{}
	for id, data := range view.Members {
		note := decodeNote(data)
		if !note.Leaving {
			state.Members = append(state.Members, id)
		}
		for cohort, floor := range note.Floors {
			if id != w.member.ID {
				lower(floors, cohort, floor)
			}
		}
	}
	w.aligner.setRemote(floors)
	record := w.catalog.current()
	w.monitor.noteView(w.member.ID, record, view)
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
	moves.Stop = slices.DeleteFunc(moves.Stop, func(name string) bool { return w.tasks[name].wanted.Err() != nil })
	if len(moves.Start)+len(moves.Stop) > 0 {
		w.move(moves, view)
	}
	for _, t := range w.tasks {
		if t.noticed != record {
			t.notice(record)
		}
	}
	w.showRole(record)
}

func (w *worker) move(moves assign.Moves, view checkpoint.View) {
	w.monitor.noteRebalance(moves.Start)
	for _, name := range moves.Stop {
		w.tasks[name].stop()
	}
	for _, name := range moves.Start {
		w.start(name)
	}
	w.logStarts(moves.Start, view)
	w.traceRebalance(moves.Start, moves.Stop, len(view.Members))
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

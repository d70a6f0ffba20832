// Package worker is one process's share of a job: it renews its leases, and starts and stops tasks so
// that they are spread evenly over the workers that are present.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/output"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
	"github.com/sluice/sluice/internal/engine/worker/assign"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
)

// stopGrace is how long tasks have for their last checkpoints. With the two short waits after it, a stop takes under 30 s.
const stopGrace = 20 * time.Second

// A Worker is connected to a job's sources and sinks.
type Worker struct {
	spec    job.Spec
	store   *store.Store
	monitor *observe.Monitor
	env     task.Env
	member  checkpoint.Member
	leases  *leaseClock
	machine *assign.Machine

	tasks   map[string]*running
	ended   chan outcome
	seen    map[string]checkpoint.Task // in the last view
	members int                        // likewise
	renewal observe.Tracker
	stalls  map[string]stall // by stage

	// targets are those of its sinks. It waits while another worker's differ.
	targets        []string
	isAdmitted     bool
	waitingSince   time.Time
	verdictFile    store.VerdictFile
	earlierFailure format.Failure

	// life outlasts the caller's context, so that a stop can still checkpoint.
	life              context.Context
	kill              context.CancelCauseFunc
	deadline          *time.Timer    // set once the worker is stopping
	background        sync.WaitGroup // ends with life
	finished, standby bool
	err               error
}

// Connect opens the sources and checks the sinks of a job whose record the store has read. The drain may be nil.
func Connect(ctx context.Context, spec job.Spec, in *store.Store, monitor *observe.Monitor, drain *task.Drain) (*Worker, error) {
	sources, err := input.Open(ctx, spec, in.Job().ID)
	if err != nil {
		return nil, err
	}
	for name, conn := range sources.Conns {
		monitor.WatchSource(name, conn.Err)
	}
	for _, stage := range spec.Graph.Sinks {
		if err := setUpSink(ctx, spec, in, stage); err != nil {
			sources.Close()
			return nil, err
		}
	}
	member, leases := store.NewMember(spec.Lease), newLeaseClock()
	return &Worker{
		spec: spec, store: in, monitor: monitor, member: member, leases: leases, machine: assign.NewMachine(member.ID, spec.Lease),
		env:   task.Env{Spec: spec, Store: in, Member: member, Sources: sources, Aligner: input.NewAligner(spec.Graph), Preloader: input.NewPreloader(spec, in, drain != nil), Monitor: monitor, Rounds: new(task.Rounds), Held: leases.await, Drain: drain},
		tasks: map[string]*running{}, ended: make(chan outcome), stalls: map[string]stall{}, renewal: monitor.Track(in.String()),
		targets: targetsOf(spec.Graph), verdictFile: store.VerdictFile{Spec: spec}, earlierFailure: in.Job().Failure,
	}, nil
}

// CheckSink lets a sink set itself up, if it is new to the job.
func CheckSink(ctx context.Context, spec job.Spec, record *format.Job, stage *flow.Sink) error {
	target := spec.SinkJob(record.ID, stage)
	target.New = !slices.Contains(record.Sinks, format.SinkKey(stage))
	return output.Check(ctx, spec.Graph, stage, target)
}

// setUpSink lists a sink in the job record only once it is set up, so a crash in between is harmless.
func setUpSink(ctx context.Context, spec job.Spec, in *store.Store, stage *flow.Sink) error {
	if err := CheckSink(ctx, spec, in.Job(), stage); err != nil {
		return err
	}
	return in.Try(ctx, func(ctx context.Context) error {
		return in.Amend(ctx, func(record *format.Job) {
			if key := format.SinkKey(stage); !slices.Contains(record.Sinks, key) {
				record.Sinks = append(record.Sinks, key)
			}
		})
	})
}

// Sources returns what Connect has opened, for the caller to close.
func (w *Worker) Sources() *input.Sources { return w.env.Sources }

// Run works until the job has finished, a task fails or the context ends, which is a clean stop. Watch runs
// beside it. When that returns, the worker stops cleanly too.
func (w *Worker) Run(ctx context.Context, watch func(context.Context) error) (finished bool, err error) {
	ctx, stop := context.WithCancel(ctx)
	watched := make(chan error, 1)
	go func() {
		defer stop()
		watched <- watch(ctx)
	}()
	finished, err = w.run(ctx)
	stop()
	found := <-watched
	w.saveFailure(ctx, errors.Join(err, found))
	return finished && found == nil, errors.Join(err, found)
}

func (w *Worker) run(ctx context.Context) (finished bool, err error) {
	w.life, w.kill = context.WithCancelCause(context.WithoutCancel(ctx))
	w.env.Budget = state.NewBudget(w.spec.StateMemory, w.spec.StatePath)
	defer func() {
		if err := w.env.Budget.Close(); err != nil {
			w.spec.Log.Warn("cannot remove the state that was on disk", "error", err)
		}
	}()
	defer w.background.Wait()
	defer w.kill(nil)
	w.background.Go(func() { w.env.Sources.Discover(w.life, w.store, w.monitor) })
	w.background.Go(func() {
		if err := w.env.Preloader.Run(w.life, w.monitor); err != nil {
			w.kill(err)
		}
	})
	defer w.spec.Reads.SetOwners(nil, nil)
	defer w.verdictFile.Remove()

	pace := w.renewEvery()
	ticks := time.NewTicker(pace)
	defer ticks.Stop()
	w.renew()
	for stop := ctx.Done(); w.deadline == nil || len(w.tasks) > 0; {
		select {
		case <-stop:
			stop = nil
			w.spec.Log.Info("stopping")
			w.stop(nil)
		case <-ticks.C:
			w.renew()
			w.logStalls()
			if now := w.renewEvery(); now != pace {
				pace = now
				ticks.Reset(pace)
			}
		case t := <-w.ended:
			if w.life.Err() == nil { // or else the task was cut off, which abandon reports
				w.taskEnded(t)
			}
		case <-w.life.Done():
			return false, w.abandon()
		}
	}
	w.deadline.Stop()
	if err := w.store.Leave(w.life, w.member); err != nil {
		w.spec.Log.Warn("cannot tell the checkpoint store that this worker has left; its lease will lapse", "error", err)
	}
	return w.finished, w.err
}

func (w *Worker) taskEnded(t outcome) {
	delete(w.tasks, t.name)
	switch {
	case task.NeedsRestart(t.err) && w.deadline == nil:
		w.spec.Log.Warn("a task was handed over while it was failing; its next owner resumes from the last checkpoint", "task", t.name, "error", t.err)
	case t.err != nil:
		w.stop(t.err)
	case t.done && len(w.tasks) == 0:
		w.renew()
	}
}

// stop asks every task for a last checkpoint. The first error is the one that the job ends with.
func (w *Worker) stop(err error) {
	if w.err == nil {
		w.err = err
	}
	if w.deadline != nil {
		return
	}
	w.monitor.SetPhase(observe.Stopping)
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
func (w *Worker) abandon() error {
	timeout, err := time.After(job.ShortWait), errors.Join(w.err, context.Cause(w.life))
	for _, t := range w.tasks {
		select {
		case <-t.exited:
		case <-timeout:
			return err
		}
	}
	return err
}

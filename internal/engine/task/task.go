// Package task is the protocol that makes a job exactly once.
//
// A task is some splits, the state that their records reach, and a writer for each sink. It saves all
// three in one checkpoint, under a lease, and only then commits the checkpoint's output. Whoever holds
// the lease next restores that checkpoint and repeats its commit. So output is never visible before it
// is saved, unless the job asks for at least once, and never lost after. A sink is exactly once if a
// repeated commit does no harm.
//
// Read the files in this order:
//
//	task.go        take the lease, and decide what follows when an attempt fails
//	attempt.go     one attempt: restore, run, finish
//	checkpoint.go  the five steps of a checkpoint, and what a crash after each leaves
//	groupcommit.go when a checkpoint comes before its interval
//	restore.go     go back to the saved checkpoint, and repeat its commit
//	sinks.go       the commit, and records that a sink refuses
//	lanes.go       the goroutines that feed records in, and the pause that stops them
//	catchup.go     work that a stage has left for later, such as the rest of a large window
//	settle.go      how tables pass their changes on in a cut; loading.go and reads.go are for tables too
package task

import (
	"context"
	"errors"
	"sync"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/output"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/source"
)

// Env is what a worker gives each of its tasks.
type Env struct {
	Spec      job.Spec
	Store     *store.Store
	Member    checkpoint.Member
	Sources   *input.Sources
	Aligner   *input.Aligner
	Preloader *input.Preloader
	Monitor   *observe.Monitor
	Budget    *state.Budget
	Rounds    *Rounds
	// Held waits until the worker's leases are known to hold.
	Held func(context.Context) error
	// Drain is nil in a usual run.
	Drain *Drain
}

// A Drain is a run that reads no source, and only finishes what a stopped job had under way.
type Drain struct {
	// Shuffles has the shuffle topics read too, and not only the saved output committed.
	Shuffles bool
	// Watermarks raises each stage to that of its task which is furthest on.
	Watermarks map[string]int64
	// Redrives holds offsets to feed in again, by split.
	Redrives map[int][]int64
	// FailedAt names the stages that made their letters.
	FailedAt map[Message][]string
}

// A Message is known by its place.
type Message struct {
	Split  int
	Offset int64
}

// A Task is this worker's time as the owner of one task: one attempt, or several if they fail in a
// way that starting again from the last checkpoint mends.
type Task struct {
	name string
	env  Env
	// stopping ends when the task should checkpoint and give itself up.
	stopping context.Context
	// started is called once it is reading.
	started func()
	// changed signals that the job record has changed.
	changed chan struct{}
	noticed *format.Job
	// halts holds the bad records to stop before, by split.
	halts             map[int]*source.RecordError
	failures          observe.Tracker
	restarts, replays int
	committed         int64

	mu    sync.Mutex
	claim Claim
	// latestEpoch is the highest that the store has shown for the task.
	latestEpoch int64
}

// A Claim is an attempt's lease. It is zero before the first attempt.
type Claim struct {
	Lease *store.Lease
	// Cancel ends the attempt at once, with nothing more saved or committed.
	Cancel context.CancelCauseFunc
}

// New returns a task that has yet to take its lease.
func New(stopping context.Context, env Env, name string, started func()) *Task {
	return &Task{
		name: name, env: env, stopping: stopping, started: started, changed: make(chan struct{}, 1), noticed: env.Store.Job(),
		halts: map[int]*source.RecordError{}, failures: env.Monitor.TrackTask(name),
	}
}

// Run works until the task is done, stops, fails or passes to another worker, which is no error.
// Cancelling the context cuts it off as a crash would.
func (t *Task) Run(ctx context.Context) (done bool, err error) {
	defer t.env.Monitor.ForgetTask(t.name)
	defer t.failures.Leave()
	for again := true; again; {
		done, err = t.attempt(ctx)
		again, err = t.afterAttempt(err)
		again = again && t.stopping.Err() == nil
	}
	if NeedsRestart(err) {
		t.Release(ctx)
	}
	return done, err
}

// attempt takes the lease, which fences any earlier owner, and runs from the saved checkpoint.
func (t *Task) attempt(life context.Context) (done bool, err error) {
	lease, err := t.env.Store.Acquire(t.stopping, t.env.Monitor, t.env.Member, t.name)
	switch before := t.Claim().Lease; {
	case errors.Is(err, checkpoint.ErrConflict), err != nil && t.stopping.Err() != nil:
		return false, nil
	case err != nil:
		return false, err
	case before != nil && lease.Number() < before.Number():
		return false, store.WentBack("the checkpoint of task " + t.name)
	}
	ctx, cancel := context.WithCancelCause(life)
	defer cancel(nil)
	t.setClaim(Claim{lease, cancel})
	if !lease.Done() {
		err = newAttempt(t, lease).run(ctx, life)
	}
	switch {
	case err == nil:
		t.Release(life)
		return lease.Done(), nil
	case errors.Is(context.Cause(ctx), errRetired):
		return false, errRetired
	// An owner that has been replaced meets odd errors, such as blobs and files that its successor has removed.
	case errors.Is(err, checkpoint.ErrFenced) || lease.IsFenced(ctx) || errors.Is(context.Cause(ctx), checkpoint.ErrFenced):
		if life.Err() == nil {
			t.env.Spec.Log.Warn("the lease lapsed and another worker has taken over; work since the last checkpoint is dropped", "task", t.name)
		}
		return false, nil
	}
	return false, err
}

// maxReplays bounds the search for a clean point before a bad record, when replays meet more of them.
const maxReplays = 3

// NeedsRestart says whether a task may get past an error by starting again from its last checkpoint.
func NeedsRestart(err error) bool {
	_, restarts := errors.AsType[*output.RestartError](err)
	return restarts || errors.Is(err, state.ErrLost)
}

// afterAttempt says whether another attempt would help, and what the task ends with if there is none.
func (t *Task) afterAttempt(err error) (again bool, _ error) {
	if errors.Is(err, errRetired) {
		return true, nil
	}
	if NeedsRestart(err) {
		t.failures.Fail(err)
		t.restarts++
		return backoff.Wait(t.stopping, t.restarts-1) == nil, err
	}
	bad, ok := errors.AsType[*flow.BadRecord](err)
	if !ok {
		return false, err
	}
	explained, split := t.env.Spec.Graph.Explain(bad, t.env.origin), bad.Meta.Split
	if _, late := errors.AsType[*flow.LateError](bad); late {
		// Saving all before it would publish the result that lacks it, which a longer delay may yet avoid.
		return false, errors.Join(t.env.Monitor.AheadOfClock(), explained)
	}
	if split == flow.Computed || t.env.Store.Job().TaskOf(split) != t.name || t.env.Spec.AtLeastOnce || t.replays == maxReplays {
		return false, explained
	}
	// The failed batch is half applied, so it cannot be saved. Running again up to the bad record saves all before it.
	t.halts[split] = explained
	t.replays++
	return true, explained
}

// shareOf divides some memory among the job's tasks, but leaves each enough to work with.
func (e *Env) shareOf(size int) int { return max(size/len(e.Store.Job().Tasks()), 1<<20) }

// origin cannot name a queue that another worker found a moment ago.
func (e *Env) origin(split int) (stage string, _ source.Split) {
	if splits := e.Store.Job().Splits; split < len(splits) {
		return splits[split].Stage, splits[split].Source()
	}
	return "", source.Split{Label: "a new queue"}
}

// Claim may be called by any goroutine, as may the methods that follow.
func (t *Task) Claim() Claim {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.claim
}

func (t *Task) setClaim(claim Claim) {
	t.mu.Lock()
	t.claim = claim
	t.mu.Unlock()
	t.NoteEpoch(claim.Lease.Epoch())
}

// NoteEpoch cancels an attempt whose lease the store has replaced. That holds whether the news or the lease
// arrives first, so an answer to Acquire that was held up cannot start an attempt that is already fenced.
func (t *Task) NoteEpoch(epoch int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latestEpoch = max(t.latestEpoch, epoch)
	if t.claim.Lease != nil && t.claim.Lease.Epoch() < t.latestEpoch {
		t.claim.Cancel(checkpoint.ErrFenced)
	}
}

// Release lets another worker take the task without waiting for the lease to lapse.
func (t *Task) Release(ctx context.Context) {
	if lease := t.Claim().Lease; lease != nil {
		if err := lease.Release(ctx); err != nil {
			t.env.Spec.Log.Debug("cannot release a task", "task", t.name, "error", err)
		}
	}
}

// errRetired ends an attempt that may be stuck on a broker which is now given up.
var errRetired = errors.New("a broker was retired")

// Notice takes the latest job record, from the worker's goroutine.
func (t *Task) Notice(record *format.Job) {
	if record == t.noticed {
		return
	}
	if cancel := t.Claim().Cancel; cancel != nil && retirements(record) != retirements(t.noticed) {
		cancel(errRetired)
	}
	t.noticed = record
	signal(t.changed)
}

// retirements counts the splits that an operator has given up or moved.
func retirements(record *format.Job) (n int) {
	for _, split := range record.Splits {
		n += split.Moves
		if split.Retired {
			n++
		}
	}
	return n
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

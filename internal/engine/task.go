package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/source"
)

// maxReplays bounds the search for a clean point before a bad record, when replays meet more of them.
const maxReplays = 3

// A task is this worker's time as the owner of one task: one attempt, or several if they fail in a
// way that starting again from the last checkpoint mends.
type task struct {
	*job
	name   string
	member checkpoint.Member

	life context.Context
	kill context.CancelCauseFunc
	// wanted ends when the task should checkpoint and give itself up.
	wanted context.Context
	stop   context.CancelFunc
	// resumed ends once the task is reading, or has ended without.
	resumed context.Context
	resume  context.CancelFunc
	// grown signals that the job record has changed.
	grown   chan struct{}
	noticed *jobRecord

	halts             map[int]*source.RecordError // by split
	setback           trouble
	setbacks, replays int
	storedBytes       int64

	mu   sync.Mutex
	hold hold
	// latestEpoch is the highest that the store has shown for the task.
	latestEpoch int64

	// done and err may be read once exited is closed.
	exited chan struct{}
	done   bool
	err    error
}

// A hold is what an attempt knows the store to have.
type hold struct {
	lease  checkpoint.Lease
	number int64
	// drop cancels the attempt. It is nil before the first one.
	drop context.CancelCauseFunc
}

// A setback is an error after which a task starts again from its last checkpoint.
type setback struct{ error }

func (s setback) Unwrap() error { return s.error }

func newTask(life context.Context, j *job, member checkpoint.Member, name string) *task {
	t := &task{
		job: j, name: name, noticed: j.catalog.current(), member: member, grown: make(chan struct{}, 1), exited: make(chan struct{}),
		halts: map[int]*source.RecordError{}, setback: j.monitor.trouble(taskSubject(name)),
	}
	t.life, t.kill = context.WithCancelCause(life)
	t.wanted, t.stop = context.WithCancel(t.life)
	t.resumed, t.resume = context.WithCancel(t.life)
	return t
}

func taskSubject(name string) string { return "task " + name }

func (t *task) holding() hold {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hold
}

func (t *task) setHold(h hold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hold = h
}

// errRetired ends an attempt that may be stuck on a broker which is now given up.
var errRetired = errors.New("a broker was retired")

func (t *task) notice(record *jobRecord) {
	if drop := t.holding().drop; drop != nil && record.retirements() != t.noticed.retirements() {
		drop(errRetired)
	}
	t.noticed = record
	signal(t.grown)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *task) run() {
	defer t.kill(nil)
	defer t.setback.forget()
	defer t.monitor.forgetTask(t.name)
	for again := true; again; {
		again, t.err = t.mend(t.attempt())
		again = again && t.wanted.Err() == nil
	}
	if _, failing := errors.AsType[setback](t.err); failing {
		t.release(t.holding().lease)
	}
}

// mend says whether another attempt would help, and what the task ends with if there is none.
func (t *task) mend(err error) (again bool, _ error) {
	if errors.Is(err, errRetired) {
		return true, nil
	}
	if _, ok := errors.AsType[setback](err); ok {
		t.setback.set(err)
		t.setbacks++
		return backoff.Wait(t.wanted, t.setbacks-1) == nil, err
	}
	fault, ok := errors.AsType[*flow.BadRecord](err)
	if !ok {
		return false, err
	}
	bad := t.explain(fault)
	if _, late := errors.AsType[*flow.LateError](fault); late {
		// Saving all before it would publish the result that lacks it, which a longer delay may yet avoid.
		return false, errors.Join(aheadOfClock(t.monitor.savedWatermark.Load()), bad)
	}
	// The failed batch is half applied. Running again up to the bad record saves all before it.
	if again = t.reads(fault.Meta.Split) && !t.Immediate && t.replays < maxReplays; again {
		t.halts[fault.Meta.Split] = bad
		t.replays++
	}
	return again, bad
}

func (t *task) reads(split int) bool {
	return split != flow.Computed && t.catalog.current().taskOf(split) == t.name
}

func (j *job) explain(fault *flow.BadRecord) *source.RecordError {
	bad := &source.RecordError{Stage: fault.Stage, Offset: fault.Meta.Offset, Err: fault.Err}
	if fault.Meta.Split != flow.Computed {
		stage, split := j.origin(fault.Meta.Split)
		bad.Split = split.Label
		bad.File, bad.Line = j.graph.Locate(stage, split, bad.Offset)
	}
	return bad
}

// attempt acquires the task and runs it. Losing the task to another worker is no error.
func (t *task) attempt() error {
	var (
		lease checkpoint.Lease
		saved checkpoint.Checkpoint
	)
	err := t.store(t.wanted, func(ctx context.Context) (err error) {
		lease, saved, err = t.session.Acquire(ctx, t.member, t.name)
		return err
	})
	switch {
	case errors.Is(err, checkpoint.ErrConflict), err != nil && t.wanted.Err() != nil:
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", t.storeLabel(), err)
	case saved.Number < t.holding().number:
		return wentBack("the checkpoint of task " + t.name)
	}

	ctx, drop := context.WithCancelCause(t.life)
	defer drop(nil)
	t.setHold(hold{lease: lease, number: saved.Number, drop: drop})
	t.noteEpoch(lease.Epoch)
	if t.done = saved.Done; !t.done {
		err = (&attempt{task: t, lease: lease}).run(ctx, saved)
	}
	if err != nil && errors.Is(context.Cause(ctx), errRetired) {
		return errRetired
	}
	if err != nil && t.isFenced(ctx, lease, err) {
		if t.life.Err() == nil {
			t.Log.Warn("the lease lapsed and another worker has taken over; work since the last checkpoint is dropped", "task", t.name)
		}
		return nil
	}
	if err == nil {
		t.release(lease)
	}
	return err
}

// isFenced asks the store if need be, since an owner that has been replaced meets odd errors, such
// as blobs and files that its successor has removed.
func (t *task) isFenced(ctx context.Context, lease checkpoint.Lease, err error) bool {
	if !errors.Is(err, checkpoint.ErrFenced) {
		err = t.store(ctx, func(ctx context.Context) error { return t.session.DeleteBlobs(ctx, lease, nil) })
	}
	return errors.Is(err, checkpoint.ErrFenced) || errors.Is(context.Cause(ctx), checkpoint.ErrFenced)
}

func (t *task) release(lease checkpoint.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.life), shortWait)
	defer cancel()
	if err := t.session.Release(ctx, lease); err != nil {
		t.Log.Debug("cannot release a task", "task", t.name, "error", err)
	}
}

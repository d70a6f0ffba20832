package sinktest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/sink"
)

type job struct {
	sink.Job
	t      *testing.T
	target Target
	info   sink.Info
}

func newJob(t *testing.T, target Target) *job {
	t.Helper()
	info, err := target.Sink.Describe()
	if err != nil {
		t.Fatalf("Describe: %v", err)
	}
	j := &job{sink.Job{ID: rand.Text(), Sink: "out", New: true, Logger: slog.New(slog.DiscardHandler)}, t, target, info}
	for range 2 { // as the first worker, and as a later one
		if err := target.Sink.Check(t.Context(), j.Job); err != nil {
			t.Fatalf("Check with New=%v: %v", j.New, err)
		}
		j.New = false
	}
	return j
}

// A task is what the checkpoint store knows.
type task struct {
	job   *job
	name  string
	epoch atomic.Int64
	saved progress
	// isBad says which of the task's records are marked for refusal.
	isBad func(number int) bool
}

type progress struct {
	// fed counts the records given to the sink.
	fed    int
	output sink.Output
}

func (j *job) task(name string) *task {
	return &task{job: j, name: name, isBad: func(int) bool { return false }}
}

// An owner is one run of a task, from its last checkpoint.
type owner struct {
	progress
	task    *task
	epoch   int64
	writer  sink.Writer
	settled bool
}

// open starts an owner that has yet to repeat the saved commit.
func (k *task) open() *owner {
	t := k.job.t
	t.Helper()
	o := &owner{progress: k.saved, task: k, epoch: k.epoch.Add(1)}
	given := sink.Task{Job: k.job.Job, Name: k.name, Epoch: o.epoch, Checkpoint: o.output.Checkpoint, Held: o.held}
	var err error
	if o.writer, err = k.job.target.Sink.Open(t.Context(), given, o.output.State); err != nil {
		t.Fatalf("Open task %s at epoch %d: %v", k.name, o.epoch, err)
	}
	t.Cleanup(func() { _ = o.writer.Close() })
	return o
}

func (o *owner) held(context.Context) error {
	if o.epoch != o.task.epoch.Load() {
		return errors.New("fenced")
	}
	return nil
}

func (k *task) acquire() *owner {
	k.job.t.Helper()
	o := k.open()
	o.run(o.commit)
	return o
}

type step func() error

func (o *owner) run(steps ...step) {
	o.task.job.t.Helper()
	for i, step := range steps {
		if err := step(); err != nil {
			o.task.job.t.Fatalf("task %s, epoch %d, step %d: %v", o.task.name, o.epoch, i, err)
		}
	}
}

const checkpointSteps = 5

// checkpoint returns the steps that write count more records: feed, prepare, sync, save and commit.
func (o *owner) checkpoint(count int, last bool) []step {
	ctx := o.task.job.t.Context()
	var outbox [][]byte
	var prepared sink.Prepared
	feed := func() (err error) {
		outbox, err = o.encode(count)
		stager, ok := o.writer.(sink.Stager)
		if !ok || err != nil {
			return err
		}
		err = stager.Stage(ctx, outbox)
		for _, record := range outbox {
			clear(record)
		}
		outbox = nil
		return err
	}
	prepare := func() (err error) {
		prepared, err = o.writer.Prepare(ctx, last)
		return err
	}
	sync := func() (err error) {
		if prepared.Plan != nil && len(outbox) > 0 {
			prepared.State, err = prepared.Plan(ctx, outbox)
		}
		if prepared.Sync == nil || err != nil {
			return err
		}
		return prepared.Sync(ctx)
	}
	save := func() error {
		if err := o.held(ctx); err != nil {
			return err
		}
		o.output = sink.Output{Checkpoint: o.output.Checkpoint + 1, Records: outbox, State: prepared.State}
		o.settled = prepared.Settled || len(prepared.State) == 0
		o.task.saved = o.progress
		return nil
	}
	return []step{feed, prepare, sync, save, o.commit}
}

func (o *owner) encode(count int) (records [][]byte, _ error) {
	for range count {
		record, err := o.task.job.target.Sink.Encode(nil, Record{Task: o.task.name, Number: o.fed, Bad: o.task.isBad(o.fed)})
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		o.fed++
	}
	return records, nil
}

func (o *owner) commit() error {
	if o.output.Checkpoint == 0 {
		return nil
	}
	return o.write(o.output)
}

// patience is how often a commit is tried in what looks like an outage, as when a real server is busy.
const patience = 8

// write repeats a commit that fails, without the records that it refuses, which must be bad ones.
func (o *owner) write(output sink.Output) error {
	output.Records = slices.Clone(output.Records)
	for ctx, failures := o.task.job.t.Context(), 0; ; {
		err := o.writer.Commit(ctx, output)
		refusals, _ := errors.AsType[sink.Refusals](err)
		if len(refusals) == 0 {
			failures++
			if err == nil || failures == patience || errors.Is(err, sink.ErrPermanent) || o.held(ctx) != nil || backoff.Wait(ctx, failures) != nil {
				return err
			}
			o.task.job.t.Logf("task %s repeats a commit after: %v", o.task.name, err)
		}
		for _, r := range refusals {
			if r.Index < 0 || r.Index >= len(output.Records) || output.Records[r.Index] == nil || r.Err == nil {
				return fmt.Errorf("a refusal must have a reason, and the index of a record that is still there: %+v", r)
			}
			if number := o.fed - len(output.Records) + r.Index; !o.task.isBad(number) {
				return fmt.Errorf("the good record %d was refused: %w", number, r.Err)
			}
			output.Records[r.Index] = nil
		}
	}
}

// finish ends the task: one checkpoint commits its last output, and one more finds nothing left.
func (o *owner) finish() {
	o.task.job.t.Helper()
	o.run(o.checkpoint(0, true)...)
	o.run(o.checkpoint(0, true)...)
	if !o.settled {
		o.task.job.t.Fatalf("task %s has committed everything, but its state is %q", o.task.name, o.output.State)
	}
	o.run(o.writer.Close)
}

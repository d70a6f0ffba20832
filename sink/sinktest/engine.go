package sinktest

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"testing"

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
	j := &job{sink.Job{ID: rand.Text(), Sink: "out", New: true, Log: slog.New(slog.DiscardHandler)}, t, target, info}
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
	epoch int64
	saved progress
}

type progress struct {
	// fed counts the records given to the sink.
	fed    int
	output sink.Output
}

func (j *job) task(name string) *task { return &task{job: j, name: name} }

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
	k.epoch++
	writer, err := k.job.target.Sink.Open(t.Context(), sink.Task{Job: k.job.Job, Name: k.name, Epoch: k.epoch}, k.saved.output.State)
	if err != nil {
		t.Fatalf("Open task %s at epoch %d: %v", k.name, k.epoch, err)
	}
	o := &owner{k.saved, k, k.epoch, writer, false}
	t.Cleanup(func() { _ = writer.Close() })
	return o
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
	feed := func() error {
		for range count {
			record, err := o.task.job.target.Sink.Encode(nil, Record{o.task.name, o.fed})
			if err != nil {
				return err
			}
			outbox = append(outbox, record)
			o.fed++
		}
		stager, ok := o.writer.(sink.Stager)
		if !ok {
			return nil
		}
		err := stager.Stage(ctx, outbox)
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
	sync := func() error {
		if prepared.Sync == nil {
			return nil
		}
		return prepared.Sync(ctx)
	}
	save := func() error {
		if o.epoch != o.task.epoch {
			return errors.New("fenced")
		}
		o.output = sink.Output{Checkpoint: o.output.Checkpoint + 1, Records: outbox, State: prepared.State}
		o.settled = prepared.Settled || len(prepared.State) == 0
		o.task.saved = o.progress
		return nil
	}
	return []step{feed, prepare, sync, save, o.commit}
}

func (o *owner) commit() error {
	if o.output.Checkpoint == 0 {
		return nil
	}
	return o.writer.Commit(o.task.job.t.Context(), o.output)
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

package filetest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/sinktest"
)

// A Task drives one task of a sink step by step.
type Task struct {
	sink.Task
	Sink   sink.Sink[sinktest.Record]
	Writer sink.Stager
	// Saved is the state in the last checkpoint.
	Saved []byte
	Log   testkit.Log

	t   *testing.T
	fed int
}

// Start checks the sink for a new job, and opens the task's first writer.
func Start(t *testing.T, to sink.Sink[sinktest.Record]) *Task {
	t.Helper()
	k := &Task{Sink: to, t: t}
	k.Task = sink.Task{Job: sink.Job{ID: "job1", Sink: "out", New: true, Logger: k.Log.Logger()}, Name: "task"}
	_, err := to.Describe()
	testkit.Must(t, err)
	testkit.Must(t, to.Check(t.Context(), k.Job))
	k.Job.New = false
	testkit.Must(t, k.Restart())
	return k
}

// Restart opens the next owner's writer and repeats the saved commit.
func (k *Task) Restart() error {
	k.Epoch++
	w, err := k.Sink.Open(k.t.Context(), k.Task, k.Saved)
	if err != nil {
		return err
	}
	k.t.Cleanup(func() { _ = w.Close() })
	k.Writer = w.(sink.Stager)
	return k.Commit()
}

// Feed stages so many records with a text, numbered on from the last.
func (k *Task) Feed(count int, text string) {
	k.t.Helper()
	for range count {
		record, err := k.Sink.Encode(nil, sinktest.Record{Task: text, Number: k.fed})
		testkit.Must(k.t, err)
		testkit.Must(k.t, k.Writer.Stage(k.t.Context(), [][]byte{record}))
		k.fed++
	}
}

// Save takes a checkpoint without committing it.
func (k *Task) Save(last bool) {
	k.t.Helper()
	prepared, err := k.Writer.Prepare(k.t.Context(), last)
	testkit.Must(k.t, err)
	if !bytes.Equal(prepared.State, k.Saved) {
		testkit.Must(k.t, prepared.Sync(k.t.Context()))
	}
	k.Saved = prepared.State
}

// Commit commits the last checkpoint.
func (k *Task) Commit() error {
	return k.Writer.Commit(k.t.Context(), sink.Output{Checkpoint: 1, State: k.Saved})
}

// Advance saves and commits.
func (k *Task) Advance(last bool) {
	k.t.Helper()
	k.Save(last)
	testkit.Must(k.t, k.Commit())
}

// WantPermanent fails the test unless the error stops a job and holds every part.
func WantPermanent(t *testing.T, err error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	if !errors.Is(err, sink.ErrPermanent) {
		t.Fatalf("the error is not permanent: %v", err)
	}
}

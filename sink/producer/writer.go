package producer

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/mq/stamp"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
)

// A writer sends the output of one owner of a task.
type writer struct {
	*cluster
	task   sink.Task
	sender uint64
	client *rocketmq.Client
	// exact never retries, since that could store a message twice.
	exact    *rocketmq.Producer
	retrying producers
	release  func()

	// committed is the state between commits.
	committed state
	// inherited counts the records that earlier owners saved, and markers holds what they left on the brokers.
	inherited int64
	markers   map[site]marker
	// replan says that the last plan met trouble, so the route may be out of date.
	replan  bool
	planned map[rocketmq.Queue]*share

	// A commit is repeated until it succeeds, and these remember how far it has come.
	checkpoint int64
	lanes      []*lane
	begun      []site // nil until their markers are written
	loose      *looseSend
}

type producers struct{ batches, singles *rocketmq.Producer }

func (w *writer) newProducers() (p producers, err error) {
	const attempts = 3
	if p.batches, err = w.producer(w.client, rocketmq.ProducerConfig{Attempts: attempts, Permit: w.task.Held}); err == nil {
		p.singles, err = w.producer(w.client, rocketmq.ProducerConfig{Attempts: attempts, Permit: w.task.Held, BatchSize: 1})
	}
	return p, err
}

func (p producers) pick(singly bool) *rocketmq.Producer {
	if singly {
		return p.singles
	}
	return p.batches
}

func (c *cluster) Open(_ context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	s, err := decodeState(saved)
	if err != nil {
		return nil, err
	}
	client, release, err := c.client.Acquire(func() (*rocketmq.Client, error) { return c.connect(task.Job.Logger) }, func(client *rocketmq.Client) { _ = client.Close() })
	if err != nil {
		return nil, err
	}
	w := &writer{
		cluster: c, task: task, sender: stamp.Sender(task.Job.ID, task.Job.Sink, task.Name), client: client,
		release: release, committed: state{Next: s.Next, Groups: s.Groups}, inherited: s.Next, markers: map[site]marker{},
	}
	if w.exact, err = c.producer(client, rocketmq.ProducerConfig{Attempts: 1, Permit: task.Held}); err == nil {
		w.retrying, err = w.newProducers()
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *writer) Close() error {
	w.release()
	return nil
}

func (w *writer) Prepare(context.Context, bool) (sink.Prepared, error) {
	return sink.Prepared{State: w.committed.encode(), Settled: true, Plan: w.plan}, nil
}

func (w *writer) Commit(ctx context.Context, output sink.Output) error {
	if len(output.Records) == 0 {
		return nil
	}
	if output.Checkpoint == 0 {
		return w.sendLoosely(ctx, output.Records, nil, func(int) string { return "" })
	}
	s, err := decodeState(output.State)
	if err != nil {
		return err
	}
	w.committed = state{Next: s.Next + int64(len(output.Records)), Groups: s.Groups}
	if output.Checkpoint == w.task.Checkpoint {
		w.inherited = w.committed.Next
	}
	plainID := func(index int) string { return stamp.Plain(w.sender, s.Next+int64(index)) }
	if len(s.Starts) == 0 {
		return w.sendLoosely(ctx, output.Records, nil, plainID)
	}
	if w.checkpoint != output.Checkpoint {
		if w.lanes, err = w.newLanes(s, output); err != nil {
			return err
		}
		w.checkpoint, w.begun = output.Checkpoint, nil
	}
	return w.sendLanes(ctx, output.Records, plainID)
}

package bench

import (
	"context"
	"time"

	"github.com/sluice/sluice/rocketmq"
)

func (r *run) drain(ctx context.Context, consumer Consumer, load backlog) (Step, error) {
	step, arrived := Step{Name: "drain", Consumer: consumer}, newTally(load.count)
	reading, err := r.prepare(ctx, step, load.from)
	if err != nil {
		return step, err
	}
	reading.Started = arrived.begin
	reading.See = func(m Message) {
		if n, ours := load.number(m); ours {
			arrived.add(n, len(m.Body))
		}
	}
	return r.measure(ctx, step, arrived, func(ctx context.Context) error { return r.read(ctx, consumer, reading) })
}

// prepare makes a step's group.
func (r *run) prepare(ctx context.Context, step Step, from offsets) (Reading, error) {
	if err := r.awaitEnds(ctx); err != nil {
		return Reading{}, err
	}
	group, err := r.makeGroup(ctx, step)
	if err == nil && step.Consumer != Pull {
		// A broker would choose for itself where a new group's pops begin.
		err = r.eachQueue(func(q rocketmq.Queue) error {
			return r.client.SetGroupOffset(context.WithoutCancel(ctx), group, q, from[q])
		})
	}
	return Reading{Cluster: r.Cluster, Endpoint: r.Endpoint, Topic: r.qualified(r.Topic), Group: r.qualified(group), From: from}, err
}

func (r *run) read(ctx context.Context, consumer Consumer, reading Reading) error {
	reader := Readers[consumer]
	err := reader.Read(ctx, reading)
	if quiet := time.Now().Add(reader.Lingers); quiet.After(r.made.quiet) {
		r.made.quiet = quiet
	}
	return err
}

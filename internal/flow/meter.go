package flow

import (
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/observe/busy"
)

// A meter counts and times what passes from one gauge's stage to another's. It costs two readings of
// the clock for each batch, and exists only in a graph that is being measured.
type meter[T any] struct {
	next     Output[T]
	from, to *observe.Gauge
	// first is set in one of a stream's meters, so that a record which goes several ways leaves once.
	first             bool
	records, progress clockSwitch
}

// A clockSwitch stops one clock and starts another. Either may be nil.
type clockSwitch struct{ from, to *busy.Clock }

func (h clockSwitch) enter() {
	now := busy.Now()
	h.from.Leave(now)
	h.to.Enter(now)
}

func (h clockSwitch) leave() { clockSwitch{h.to, h.from}.enter() }

// measured puts a meter before each of a stream's outputs that leads to another gauge.
func measured[T any](n *node[T], outputs []Output[T]) {
	from, first := n.graph.Gauge(n.stage), true
	for i, reader := range n.readers {
		to := n.graph.Gauge(reader)
		if from == nil || to == nil || to == from {
			continue
		}
		c := &meter[T]{next: outputs[i], from: from, to: to, first: first, records: clockSwitch{to: &to.Busy}}
		if from.Role != observe.SourceRole { // whose own work cannot be told from its waiting
			c.records.from = &from.Busy
		}
		if from.Holds {
			c.progress.from = c.records.from
		}
		if to.Holds {
			c.progress.to = &to.Busy
		}
		outputs[i], first = c, false
	}
}

func (c *meter[T]) Process(batch Batch[T]) error {
	c.to.In.Add(int64(len(batch.Values)))
	if c.first {
		c.from.Out.Add(int64(len(batch.Values)))
	}
	c.records.enter()
	defer c.records.leave()
	return c.next.Process(batch)
}

func (c *meter[T]) Advance(progress Progress) error {
	if c.progress != (clockSwitch{}) {
		c.progress.enter()
		defer c.progress.leave()
	}
	return c.next.Advance(progress)
}

// timed is for the operator behind a shuffle topic, which its lane enters without passing a meter.
func timed[K comparable, T any](in *Instance, stage string, operator Partition[K, T]) Partition[K, T] {
	if gauge := in.graph.Gauge(stage); gauge != nil {
		return timedPartition[K, T]{operator, gauge}
	}
	return operator
}

type timedPartition[K comparable, T any] struct {
	Partition[K, T]
	gauge *observe.Gauge
}

func (p timedPartition[K, T]) Process(batch *KeyedBatch[K, T]) error {
	defer p.gauge.Work()()
	return p.Partition.Process(batch)
}

func (p timedPartition[K, T]) Advance(progress Progress) error {
	defer p.gauge.Work()()
	return p.Partition.Advance(progress)
}

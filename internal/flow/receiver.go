package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/observe/tracing"
)

// An AckedHost is the engine as a source without offsets sees it.
type AckedHost interface {
	acked.Reporter
	// Hold takes what the stages made of one message, and writes nothing yet.
	Hold(made []SinkRecords) acked.Output
	Monitor() *observe.Monitor
}

// SinkRecords is encoded records for one sink.
type SinkRecords struct {
	Sink    string
	Records [][]byte
}

// Acked says whether a source of the graph acknowledges messages one by one. In a valid graph all then do.
func (g *Graph) Acked() bool {
	return slices.ContainsFunc(g.Sources, func(s *Source) bool { return s.Receive != nil })
}

// validateAcked refuses what needs a checkpoint.
func (g *Graph) validateAcked() error {
	var errs []error
	for _, stage := range g.Sources {
		if stage.Receive == nil {
			errs = append(errs, fmt.Errorf("stage %q: a pull source cannot share a pipeline with one that acknowledges each message, "+
				"such as push or simple; make them all pull, or run two pipelines in different consumer groups", stage.Name))
		} else if stage.OwnTime {
			errs = append(errs, fmt.Errorf("stage %q: event time does not apply to a source that acknowledges each message; remove it, or use the pull source", stage.Name))
		}
	}
	if g.NeedsUndo() {
		errs = append(errs, errors.New("skipping, retries and dead letters do not apply to a source that acknowledges each message, such as push or simple, "+
			"whose broker retries a failed message and then dead-letters it; leave them out, or use the pull source"))
	}
	for _, keyed := range g.Keyed {
		errs = append(errs, fmt.Errorf("stage %q: a keyed or windowed stage needs checkpoints, which a source that acknowledges each message, "+
			"such as push or simple, does not have; use the pull source", keyed.Stage))
	}
	return errors.Join(errs...)
}

func receiveInto[T any](stage *Source, stream Stream[T], timing Timing[T], from acked.Receiver[T]) func(context.Context, AckedHost) error {
	return func(ctx context.Context, host AckedHost) error {
		return stream.Graph().Guard(stage.Name, func() error {
			return from.Receive(ctx, &receiver[T]{AckedHost: host, values: context.WithoutCancel(ctx), stage: stage, stream: stream, timing: timing})
		})
	}
}

// receiver gives each message a chain of operators to itself, so that its output and its failure are its own.
type receiver[T any] struct {
	AckedHost
	values context.Context // never ends
	stage  *Source
	stream Stream[T]
	timing Timing[T]
	idle   sync.Pool
}

type chain[T any] struct {
	instance *Instance
	cancel   context.CancelCauseFunc
	first    Output[T]
	batch    Batch[T]
	made     []SinkRecords
}

func (r *receiver[T]) CallTime() time.Duration { return r.stream.Graph().CallTime }

func (r *receiver[T]) Process(ctx context.Context, value T, arrival tracing.Arrival) (_ acked.Output, err error) {
	c := fromPool[chain[T]](&r.idle)
	if c.first == nil {
		var life context.Context
		life, c.cancel = context.WithCancelCause(r.values)
		c.instance = r.stream.Graph().NewInstance(life, Host{Write: c.keep, Monitor: r.Monitor()})
		c.first = r.timing.open(r.stream, c.instance)
	}
	detach := context.AfterFunc(ctx, func() { c.cancel(context.Cause(ctx)) })
	meta := ComputedAt(time.Now().UnixMilli())
	if tracer := r.stream.Graph().Tracer; tracer != nil && arrival.Parent != "" {
		span := r.stage.startSpan(tracer, arrival, &meta)
		defer func() { endSpans(err, span) }()
	}
	c.batch.Add(value, meta)
	if err = c.batch.Send(c.first); err == nil {
		err = c.instance.Flush()
	}
	if !detach() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.cancel(err)
		return nil, err // and the chain is dropped, since it may still hold records
	}
	made := c.made
	c.made = nil
	r.idle.Put(c)
	return r.Hold(made), nil
}

func (c *chain[T]) keep(sink string, records [][]byte, _ []Meta) error {
	own := make([][]byte, len(records))
	for i, record := range records {
		own[i] = bytes.Clone(record)
	}
	c.made = append(c.made, SinkRecords{sink, own})
	return nil
}

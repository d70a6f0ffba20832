package gostreams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/reugn/go-streams"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A Sink writes what go-streams sends it to any Sluice sink.
type Sink struct {
	in    chan any
	ended chan struct{}
	err   error
}

var _ streams.Sink = (*Sink)(nil)

// NewSink takes values of type T, and [Element]s of them, in order. An element is acked once it is durable and
// visible. A bare value is safe only when Err has returned nil. Of the config, only Name and Logger apply.
//
// After a failure or the end of the context it nacks elements and drops values, so that the flows can finish.
// Do not give it the context that stops a [Source], whose last elements are still to be written then.
func NewSink[T any](ctx context.Context, config pipelines.Config, to sink.Sink[T]) *Sink {
	s := &Sink{in: make(chan any), ended: make(chan struct{})}
	p := pipelines.New(config)
	pipelines.To(pipelines.From(p, outletStage, source.Source[T](acked.Source[T]{Receiver: inlet[T]{s.in}})), "sink", to)
	go func() {
		defer close(s.ended)
		s.err = p.Run(ctx)
		for element := range s.in {
			s.err = cmp.Or(s.err, context.Cause(ctx))
			refuse(element, s.err)
		}
	}()
	return s
}

// In implements [streams.Inlet].
func (s *Sink) In() chan<- any { return s.in }

// AwaitCompletion waits until the input is closed and all of it is written, or refused. See [Sink.Err].
func (s *Sink) AwaitCompletion() { <-s.ended }

// Err waits as AwaitCompletion does. It returns nil only if everything was written.
func (s *Sink) Err() error {
	<-s.ended
	return s.err
}

// maxUnflushed bounds memory while the sink is slow.
const maxUnflushed = 1 << 14

type inlet[T any] struct{ in <-chan any }

func (inlet[T]) Describe() (source.Info, error) { return source.Info{Input: "go-streams"}, nil }

type written[T any] struct {
	element Element[T]
	output  acked.Output
	flushed <-chan struct{}
}

var errUnwritten = errors.New("the sink ended before it had written everything")

func (i inlet[T]) Receive(ctx context.Context, job acked.Job[T]) error {
	job.Started()
	working, stop := acked.Linger(ctx)
	defer stop()
	pending, answered := make(chan written[T], maxUnflushed), make(chan error)
	go func() {
		var err error
		for w := range pending {
			select {
			case <-w.flushed:
				if refusal := w.output.Refused(); refusal != nil {
					err = cmp.Or(err, refusal)
					w.element.Nack(refusal)
				} else {
					w.element.Ack()
				}
			case <-working.Done():
				err = errUnwritten
				w.element.Nack(err)
			}
		}
		answered <- err
	}()
	err := i.feed(ctx, working, job, pending)
	close(pending)
	return cmp.Or(err, <-answered)
}

func (i inlet[T]) feed(ctx, working context.Context, job acked.Job[T], pending chan<- written[T]) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case element, open := <-i.in:
			if !open {
				return nil
			}
			var output acked.Output
			e, err := elementOf[T](element)
			if err == nil {
				output, err = job.Process(working, e.Value, tracing.Arrival{})
			}
			if err != nil {
				refuse(element, err)
				return err
			}
			pending <- written[T]{e, output, output.Write()}
		}
	}
}

// refuse nacks an element of any type.
func refuse(element any, err error) {
	if e, ok := element.(interface{ Nack(error) }); ok {
		e.Nack(err)
	}
}

func elementOf[T any](element any) (Element[T], error) {
	switch e := element.(type) {
	case Element[T]:
		return e, nil
	case T:
		return Element[T]{Value: e}, nil
	}
	return Element[T]{}, fmt.Errorf("the sink was sent a %T, but its type is %v", element, reflect.TypeFor[T]())
}

package pipelines

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// A Stream is the output of one stage. Any number of stages may read it, and at least one must.
type Stream[T any] flow.Stream[T]

// From adds a source. Without [EventTime], a record's time is when the broker stored it.
func From[T any](p *Pipeline, name string, from source.Source[T], options ...SourceOption[T]) Stream[T] {
	var timing flow.Timing[T]
	for _, option := range options {
		if option.apply != nil {
			p.graph.Fail(name, option.apply(&timing))
		}
	}
	return Stream[T](flow.AddSource(p.graph, name, from, timing))
}

// A SourceOption is a setting for [From].
type SourceOption[T any] struct{ apply func(*flow.Timing[T]) error }

// EventTime takes each record's time from the record, to the millisecond. A record may be up to
// maxDelay older than those before it in its queue and still count in its window.
//
// An error, the zero time, or a time more than an hour after the record was stored makes it a bad record.
// A number that a message lacks is decoded as 0, which is a valid time in 1970, so return an error for that.
func EventTime[T any](of func(T) (time.Time, error), maxDelay time.Duration) SourceOption[T] {
	return SourceOption[T]{func(timing *flow.Timing[T]) error {
		*timing = flow.Timing[T]{Of: of, MaxDelay: maxDelay}
		switch {
		case of == nil:
			return errors.New("the event time function is nil")
		case maxDelay < 0:
			return fmt.Errorf("the maximum delay is %v; it cannot be negative", maxDelay)
		}
		return nil
	}}
}

// KeepMoving lets the time of [EventTime] go on by itself, at the pace of the clock, on a queue that
// is idle (see [Config.IdleAfter]). Windows then close and timers fire on a silent topic too. The price
// is that a producer which was held up for longer than the maximum delay finds its records late. Time
// does not move while the job is down.
func (o SourceOption[T]) KeepMoving() SourceOption[T] {
	return SourceOption[T]{func(timing *flow.Timing[T]) (err error) {
		if o.apply != nil {
			err = o.apply(timing)
		}
		timing.KeepMoving = timing.Of != nil
		return err
	}}
}

// To sends a stream to a sink.
func To[T any](from Stream[T], name string, to sink.Sink[T]) {
	flow.AddSink(flow.Stream[T](from), name, to)
}

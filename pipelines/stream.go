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

// AnyDelay is the maximum delay that lets the records of a bounded source come in any order. None of them is
// then late, and windows stay open until the source ends.
const AnyDelay = flow.AnyDelay

// EventTime takes each record's time from the record, to the millisecond. A record may be up to
// maxDelay older than those before it in its queue and still count in its window. One that is dated
// after it was stored waits for its own window, and makes no other record late.
//
// An error or the zero time makes it a bad record. A number that a message lacks is decoded as 0, which
// is a valid time in 1970, so return an error for that.
func EventTime[T any](of func(T) (time.Time, error), maxDelay time.Duration) SourceOption[T] {
	return SourceOption[T]{func(timing *flow.Timing[T]) error {
		timing.Of, timing.MaxDelay = of, maxDelay
		switch {
		case of == nil:
			return errors.New("the event time function is nil")
		case maxDelay < 0:
			return fmt.Errorf("the maximum delay is %v; it cannot be negative", maxDelay)
		}
		return nil
	}}
}

// Unbatch is for messages that may hold several records, or none. Records gives those of such a message, and false for
// one that is a record itself. Each gets its own event time, and none makes another of the same message late. If one
// has no event time, the whole message is a bad record. The function may be called more than once for a message.
func Unbatch[T any](records func(message T) (_ []T, isBatch bool)) SourceOption[T] {
	return SourceOption[T]{func(timing *flow.Timing[T]) error {
		timing.Unbatch = records
		if records == nil {
			return errors.New("the function that unbatches is nil")
		}
		return nil
	}}
}

// IdleAfter is how long a queue of this source must have nothing to read before windows stop waiting for
// it. It replaces [Config.IdleAfter]. Make it longer than any pause of the source's senders.
func IdleAfter[T any](timeout time.Duration) SourceOption[T] {
	return SourceOption[T]{func(timing *flow.Timing[T]) error {
		timing.IdleAfter = timeout
		if timeout <= 0 {
			return fmt.Errorf("the idle timeout is %v; make it longer than zero", timeout)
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

// Package acked is the contract of sources whose server tracks progress message by message. A job on
// them needs no checkpoints: it acknowledges a message once all of its output is durable and visible.
package acked

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/source"
)

// Grace is how long a source that is stopping may go on with the messages that it holds.
const Grace = 20 * time.Second

// A Receiver describes where messages come from. Making one does no I/O.
type Receiver[T any] interface {
	Describe() (source.Info, error)
	// Receive connects and feeds the job. It returns nil at the end of its input, and within [Grace]
	// and a moment of the context's end. It retries outages by itself, so an error stops the job.
	Receive(ctx context.Context, job Job[T]) error
}

// A Job is a running pipeline as one of its sources sees it. It is safe for concurrent use.
type Job[T any] interface {
	Reporter
	// Process runs one message's value through the stages, in the caller's goroutine, and writes
	// nothing. An error or a panic of a stage is the failure of this message alone. Calls that the
	// stages make end with the context.
	Process(ctx context.Context, value T, arrival tracing.Arrival) (Output, error)
	// CallTime is how long a message may spend in calls for which the user has set a timeout.
	CallTime() time.Duration
}

// A Timed receiver fails a message that takes too long. No stage's default is shorter than a timeout that the user gave it.
type Timed interface {
	// UserTimeout is zero if the user has set none.
	UserTimeout() time.Duration
}

// Process decodes a message and gives it to the job.
func Process[T any](ctx context.Context, job Job[T], bodies codec.Codec[T], body []byte, metadata codec.Metadata) (Output, error) {
	value, err := Decode(bodies, body, metadata)
	if err != nil {
		return nil, err
	}
	return job.Process(ctx, value, ArrivalOf(metadata))
}

// Decode turns a codec's panic into an error.
func Decode[T any](bodies codec.Codec[T], body []byte, metadata codec.Metadata) (value T, _ error) {
	err := panics.Call(func() error {
		if bodies, ok := bodies.(codec.MetadataDecoder[T]); ok {
			return bodies.DecodeWith(body, metadata, &value)
		}
		return bodies.Decode(body, &value)
	})
	if err != nil {
		return value, fmt.Errorf("decoding: %w", err)
	}
	return value, nil
}

// ArrivalOf says where a message stands in a trace.
func ArrivalOf(metadata codec.Metadata) tracing.Arrival {
	return tracing.Arrival{Context: tracing.Of(metadata.Properties), Topic: metadata.Topic, ID: metadata.ID}
}

// A Reporter is how a source's condition reaches the job's health and log.
type Reporter interface {
	Log() *slog.Logger
	// Started says that the source is connected.
	Started()
	// Trouble shows an error under a subject, such as "proxy 10.0.0.5:8081", until it is called with nil.
	Trouble(subject string, err error)
	// Failed counts a failed attempt at a message, and logs it with the attributes that identify it.
	Failed(err error, message ...slog.Attr)
}

// Output is what the stages made of one message. Dropping it costs nothing.
type Output interface {
	// Write queues the output behind that of earlier calls, without waiting or any bound. The channel
	// is closed once all of it is durable and visible. Until then the sinks are retried; if one fails for
	// good, the channel stays open and the context of Receive ends with [ErrAbort] as its cause.
	Write() (flushed <-chan struct{})
	// Refused may be called once that channel is closed. An error says that a sink will never take
	// some of the output, which is the failure of this message alone.
	Refused() error
}

// NoOutput is that of a message which can be acknowledged at once.
type NoOutput struct{}

var flushed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Write implements [Output].
func (NoOutput) Write() <-chan struct{} { return flushed }

// Refused implements [Output].
func (NoOutput) Refused() error { return nil }

// ErrAbort says that no more output will be flushed.
var ErrAbort = errors.New("the job has failed")

// Linger returns the context for work on messages that are already held. It ends [Grace] after the
// context of Receive does, or at once if that was an abort.
func Linger(receiving context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(receiving))
	stop := context.AfterFunc(receiving, func() {
		if !errors.Is(context.Cause(receiving), ErrAbort) {
			select {
			case <-time.After(Grace):
			case <-ctx.Done():
			}
		}
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// A Source lets a receiver stand where a pipeline takes a source.
type Source[T any] struct{ Receiver[T] }

// Open always fails. A pipeline calls Receive in its place.
func (Source[T]) Open(context.Context, source.Job) (source.Conn[T], error) {
	return nil, errors.New("this source has no splits or offsets; pass it to pipelines.From as it is")
}

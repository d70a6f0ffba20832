package simple

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/pop"
	"github.com/sluice/sluice/internal/observe/tracing"
)

// ErrExpired means that a message's invisible time has ended, so that it will be delivered again.
var ErrExpired = pop.ErrExpired

// A Consumer receives messages and acknowledges them. It is safe for concurrent use.
type Consumer[T any] struct{ simple *pop.Simple[T] }

// A Message is a decoded body with its metadata. Copies of it stand for the same delivery.
type Message[T any] struct {
	codec.Message[T]
	lease *pop.Lease
}

// Context returns ctx with the trace that the message came with, if any, for spans to continue.
func (m Message[T]) Context(ctx context.Context) context.Context {
	return tracing.Of(m.Properties).Continue(ctx)
}

// NewConsumer joins the group and starts to fetch. The context bounds only this call.
func NewConsumer[T any](ctx context.Context, c Config, bodies codec.Codec[T]) (*Consumer[T], error) {
	config := c.complete()
	if c.RateLimit != 0 || len(c.Backoff) > 0 || c.Timeout != 0 {
		config.Invalid = errors.Join(config.Invalid, errors.New(
			"a Consumer's caller paces and retries its own work, so leave out RateLimit, Backoff and Timeout; use Invisible and ChangeInvisibleDuration"))
	}
	simple, err := pop.NewSimple(ctx, config, bodies)
	if err != nil {
		return nil, err
	}
	return &Consumer[T]{simple}, nil
}

// Receive waits for messages, and returns from 1 to [Config.BatchSize] of one topic. Each stays hidden from
// other consumers for [Config.Invisible] from now, and is then delivered again unless it was acknowledged.
// A body that the codec refuses is never returned: it is logged, retried and in the end a dead letter.
//
// In a FIFO group a batch has each message group in order. When the time of one message ends, so does that of
// the rest of its group, which come again behind it and use up no attempt. So acknowledge none that follows a failure.
//
// Outages are retried, and show in [Consumer.Health]. So an error is the context's, or else the consumer has ended.
func (c *Consumer[T]) Receive(ctx context.Context) ([]Message[T], error) {
	received, err := c.simple.Receive(ctx)
	if err != nil {
		return nil, err
	}
	batch := make([]Message[T], len(received))
	for i, r := range received {
		batch[i] = Message[T]{r.Message, r.Lease}
	}
	return batch, nil
}

// Ack tells the broker that messages are done with. It retries an outage while their invisible time lasts. The
// error names each that was refused, as with [ErrExpired], and the others are acknowledged. Repeating a call does no harm.
func (c *Consumer[T]) Ack(ctx context.Context, messages ...Message[T]) error {
	leases := make([]*pop.Lease, len(messages))
	for i, m := range messages {
		leases[i] = m.lease
	}
	return c.simple.Ack(ctx, leases)
}

// ChangeInvisibleDuration makes a message visible again after a span from now, of up to 12 h. A long one
// buys time for work, and a short one retries a message that has failed.
func (c *Consumer[T]) ChangeInvisibleDuration(ctx context.Context, m Message[T], span time.Duration) error {
	return c.simple.ChangeInvisibleDuration(ctx, m.lease, span)
}

// Health is nil while all is well. It reports an outage, an intruder in the group, and being stuck: messages wait,
// and none has been received or acknowledged for a minute, or for a longer [Config.Invisible] or extension. It does no I/O.
func (c *Consumer[T]) Health() error { return c.simple.Health() }

// Close gives back the messages that were fetched and not yet received, and leaves the group. Those that were
// received can no longer be acknowledged. The error is always nil.
func (c *Consumer[T]) Close() error {
	c.simple.Close()
	return nil
}

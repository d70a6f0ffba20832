package pull

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/mq/stamp"
	"github.com/sluice/sluice/internal/mq/stored"
	"github.com/sluice/sluice/internal/observe/tracing"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

type typedConn[T any] struct {
	*conn
	bodies     codec.Codec[T]
	keepBodies bool
}

func (c *typedConn[T]) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[T], error) {
	queue, err := c.queueOf(split)
	if err != nil {
		return nil, err
	}
	if err := c.checkDevBroker(ctx, queue); err != nil {
		return nil, err
	}
	r := &reader[T]{conn: c, queue: queue, next: offset, stop: split.Stop, place: stamp.PlaceOf(c.Namespace, queue.Topic, queue.Broker, queue.ID)}
	r.mirror = c.startMirror(queue)
	if r.atEnd(offset) {
		r.ended.Store(&source.Status{End: r.stop})
		return r, nil
	}
	if err := c.consumer.AssignAt(ctx, queue, rocketmq.AtOffset(offset)); err != nil {
		return nil, errors.Join(err, r.Close(ctx))
	}
	return r, nil
}

type reader[T any] struct {
	conn   *typedConn[T]
	queue  rocketmq.Queue
	stop   int64
	place  stamp.Place
	mirror *mirror
	// next is where the last batch ended.
	next   int64
	proofs proofs

	// ended is set at the stop offset, when the consumer forgets the queue.
	ended atomic.Pointer[source.Status]
	// short is set while the queue ends before the stop offset, which would otherwise look healthy.
	short atomic.Pointer[source.Status]

	keepsTraces bool
	arrivals    []tracing.Arrival
}

func (r *reader[T]) KeepTraces()                 { r.keepsTraces = true }
func (r *reader[T]) Arrivals() []tracing.Arrival { return r.arrivals }

func (r *reader[T]) noteTraces(messages []rocketmq.Message) {
	r.arrivals = r.arrivals[:0]
	for i := range messages {
		m := &messages[i]
		if parent := m.Property(tracing.ParentProperty); parent != "" {
			in := tracing.Context{Parent: parent, State: m.Property(tracing.StateProperty)}
			r.arrivals = append(r.arrivals, tracing.Arrival{Context: in, Topic: r.queue.Topic, ID: m.ID(), Offset: m.Offset})
		}
	}
}

func (r *reader[T]) atEnd(offset int64) bool { return r.conn.StopAtEnd && offset >= r.stop }

func (r *reader[T]) Next(ctx context.Context, batch *source.Batch[T]) error {
	r.proofs.begin(r.proofs.at(r.next))
	pulled, err := r.conn.consumer.PollQueue(ctx, r.queue)
	if err == nil {
		defer pulled.Release()
		r.fill(batch, pulled)
	} else {
		err = r.handle(ctx, err, batch)
	}
	if err == nil {
		r.next = batch.Next
	}
	switch {
	case r.atEnd(batch.Next):
		// What lies beyond the end would only use up the other queues' prefetch.
		r.ended.Store(&source.Status{End: r.stop, Retries: r.Status().Retries})
		r.mirror.ifCurrent(r.unassign)
	case !r.conn.StopAtEnd:
	case batch.Drained.IsZero():
		r.short.Store(nil)
	default:
		batch.Drained = time.Time{} // more is due, so the queue is not idle
		r.short.CompareAndSwap(nil, &source.Status{End: r.stop, Since: time.Now(), Err: fmt.Errorf(
			"the queue ends at offset %d, but reached %d when the job began; the broker may have lost messages", batch.Next, r.stop)})
	}
	return err
}

func (r *reader[T]) fill(batch *source.Batch[T], pulled *rocketmq.Batch) {
	batch.Next = pulled.Next
	// A confirmation that comes with messages is older than they are, and says nothing of silence since.
	if len(pulled.Messages) == 0 {
		batch.Drained = pulled.Drained
	}
	r.decode(pulled.Messages, batch)
	r.proofs.note(batch.Offsets, batch.Stored, pulled.Proof)
	if r.keepsTraces {
		r.noteTraces(pulled.Messages)
	}
}

func (r *reader[T]) decode(messages []rocketmq.Message, batch *source.Batch[T]) {
	for len(messages) > 0 && r.atEnd(messages[len(messages)-1].Offset) {
		messages = messages[:len(messages)-1]
	}
	for i := range messages {
		if m := &messages[i]; stored.IDHasPrefix(m, r.place[:]) {
			if sender, number, ok := r.place.Parse(m.ID()); ok {
				batch.Stamps = append(batch.Stamps, source.Stamp{Offset: m.Offset, Sender: sender, Number: number})
			}
		}
	}
	values := slices.Grow(batch.Values, len(messages))[:len(messages)]
	clear(values)
	withMetadata, _ := r.conn.bodies.(codec.MetadataDecoder[T])
	decode := func(i int) (err error) {
		m, value := &messages[i], &values[len(batch.Offsets)]
		if withMetadata != nil {
			err = withMetadata.DecodeWith(m.Body, r.metadata(m), value)
		} else {
			err = r.conn.bodies.Decode(m.Body, value)
		}
		if err != nil {
			return err
		}
		batch.Offsets, batch.Stored = append(batch.Offsets, m.Offset), append(batch.Stored, m.Stored().UnixMilli())
		if r.conn.keepBodies {
			batch.Bodies = append(batch.Bodies, bytes.Clone(m.Body))
		}
		return nil
	}
	for i, err := panics.Loop(len(messages), decode); err != nil; i, err = panics.LoopFrom(i+1, len(messages), decode) {
		batch.Bad = append(batch.Bad, source.BadMessage{Offset: messages[i].Offset, Body: bytes.Clone(messages[i].Body), Err: err})
		clear(values[len(batch.Offsets):][:1])
	}
	batch.Values = values[:len(batch.Offsets)]
}

func (r *reader[T]) metadata(m *rocketmq.Message) codec.Metadata {
	return codec.Metadata{
		ID: m.ID(), Topic: r.queue.Topic, Tag: m.Tag(), Keys: m.Keys(), Group: m.Group(),
		Broker: r.queue.Broker, Queue: r.queue.ID, Offset: m.Offset,
		Properties: m.Properties(), Born: m.Born(), Stored: m.Stored(), Attempt: 1,
	}
}

func (r *reader[T]) handle(ctx context.Context, err error, batch *source.Batch[T]) error {
	if bad, ok := errors.AsType[*rocketmq.MessageError](err); ok {
		batch.Bad, batch.Next = append(batch.Bad, source.BadMessage{Offset: bad.Offset, Err: bad.Err}), bad.Offset+1
		return r.seek(ctx, batch.Next)
	}
	bad, ok := errors.AsType[*rocketmq.OffsetError](err)
	if !ok {
		return err
	}
	to, err := r.conn.OutOfRange.reset(bad, r.conn.log)
	if err != nil {
		return err
	}
	batch.Next = to
	r.proofs.begin(rocketmq.Proof{})
	return r.seek(ctx, to)
}

func (r *reader[T]) Status() source.Status {
	status := r.conn.consumer.Status(r.queue) // first, since it is an error once the queue has ended
	if ended := r.ended.Load(); ended != nil {
		return *ended
	}
	if short := r.short.Load(); short != nil {
		return source.Status{End: short.End, Err: short.Err, Since: short.Since, Retries: status.Retries}
	}
	if r.conn.StopAtEnd {
		status.End = r.stop
	}
	return source.Status{End: status.End, Err: r.conn.withWayOut(status.Err, r.queue.Broker), Since: status.Since, Retries: status.Retries}
}

func (r *reader[T]) unassign() { r.conn.consumer.Unassign(r.queue) }

func (r *reader[T]) Commit(offset int64) { r.mirror.set(offset) }

func (r *reader[T]) Close(ctx context.Context) error {
	r.mirror.ifCurrent(r.unassign)
	return r.mirror.close(ctx)
}

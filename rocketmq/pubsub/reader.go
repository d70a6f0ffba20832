package pubsub

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/rocketmq"
)

// A reader hands out the messages of one queue.
type reader struct {
	*subscription
	queue rocketmq.Queue
	// next is the offset of the first message that is not acknowledged.
	next      atomic.Int64
	committed int64 // guarded by the subscription's lock

	// When reading ends, no more is handed out. When holding ends, no answer is waited for.
	reading, holding         context.Context
	stopReading, stopHolding context.CancelFunc
	exited                   chan struct{}
}

func (s *subscription) startReader(queue rocketmq.Queue, offset int64) *reader {
	// The start is committed too, so that the next owner notices if the messages from there expire.
	r := &reader{subscription: s, queue: queue, committed: -1, exited: make(chan struct{})}
	r.next.Store(offset)
	r.holding, r.stopHolding = context.WithCancel(s.ctx)
	r.reading, r.stopReading = context.WithCancel(r.holding)
	go func() {
		defer close(r.exited)
		for r.readBatch() {
			continue
		}
	}()
	return r
}

func (r *reader) stop() {
	r.stopReading()
	defer r.stopHolding()
	defer time.AfterFunc(handOverGrace, r.stopHolding).Stop()
	<-r.exited
}

func (r *reader) readBatch() bool {
	batch, err := r.consumer.PollQueue(r.reading, r.queue)
	if outside, ok := errors.AsType[*rocketmq.OffsetError](err); ok {
		if r.OutOfRange != ResetToEarliest {
			r.fail(fmt.Errorf("%w; to go on with what the queue holds now, move the group's offset or set OutOfRange to ResetToEarliest", err))
			return false
		}
		r.owner.alarms.Error("going on from the queue's oldest message", "error", err)
		return r.consumer.Seek(r.reading, r.queue, rocketmq.AtOffset(outside.Range.Min)) == nil
	}
	if _, damaged := errors.AsType[*rocketmq.MessageError](err); damaged {
		r.owner.alarms.Error("a queue has stopped at a message that cannot be read; to skip it, move the group's offset past it and subscribe again", "error", err)
	}
	if err != nil {
		return false
	}
	defer batch.Release()
	for i := range batch.Messages {
		if !r.deliver(&batch.Messages[i]) {
			return false
		}
		r.next.Store(batch.Messages[i].Offset + 1)
	}
	r.next.Store(batch.Next)
	return true
}

// deliver repeats a message until it is acknowledged, or reading ends.
func (r *reader) deliver(stored *rocketmq.Message) (acked bool) {
	for r.reading.Err() == nil {
		if r.offer(stored) {
			return true
		}
		select {
		case <-time.After(r.NackDelay):
		case <-r.reading.Done():
		}
	}
	return false
}

func (r *reader) offer(stored *rocketmq.Message) (acked bool) {
	ctx, cancel := context.WithCancel(r.holding)
	defer cancel()
	m := fromStored(stored)
	m.SetContext(ctx)
	select {
	case r.out <- m:
	case <-r.reading.Done():
		return false
	}
	select {
	case <-m.Acked():
	case <-m.Nacked():
	case <-ctx.Done():
	}
	// An acknowledgement just before the end still counts.
	select {
	case <-m.Acked():
		return true
	default:
		return false
	}
}

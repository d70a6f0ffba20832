package rocketmq

import (
	"cmp"
	"context"
	"slices"
)

// Poll waits for messages from any queue that is assigned and not paused, taking
// the queues in turn. The batch is never empty.
//
// An [*OffsetError] or a [*MessageError] comes after the messages before it, and
// then at each of that queue's turns, until Seek, Pause or Unassign. Outages do
// not end a poll: see [PullConsumer.Status].
func (c *PullConsumer) Poll(ctx context.Context) (*Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer signal(c.wake) // There may be more, for another caller.
	for {
		if err := c.interruption(ctx); err != nil {
			return nil, err
		}
		f := c.nextTurn()
		if f == nil {
			c.wait(ctx, c.wake)
			continue
		}
		batch, err := f.take()
		switch {
		case err != nil:
			return nil, err
		case batch == nil:
		case len(batch.Messages) > 0:
			f.polled = batch.Next
			return batch, nil
		default:
			batch.Release()
		}
	}
}

// PollQueue is Poll for one queue, so that each can have a goroutine of its own.
//
// It also returns batches without messages: when a filter has moved Next, on
// first reaching the end of the queue, and about every 1.5 s while the broker
// confirms that nothing has come. It fails with [ErrRevoked] once the group takes the queue away.
func (c *PullConsumer) PollQueue(ctx context.Context, q Queue) (*Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.interruption(ctx); err != nil {
			return nil, err
		}
		f, err := c.fetcherOf(q)
		if err != nil {
			return nil, err
		}
		if !f.pollable() {
			c.wait(ctx, f.wake)
			if f.removed {
				signal(f.wake)
			}
		} else if batch, err := f.take(); err != nil {
			return nil, err
		} else if batch != nil {
			f.polled = batch.Next
			return batch, nil
		}
	}
}

func (c *PullConsumer) interruption(ctx context.Context) error {
	if c.closed {
		return ErrClosed
	}
	if c.config.Guard == GuardStop {
		return cmp.Or(c.Intrusion(), ctx.Err())
	}
	return ctx.Err()
}

// wait lets go of the lock meanwhile.
func (c *PullConsumer) wait(ctx context.Context, wake <-chan struct{}) {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-wake:
	case <-ctx.Done():
	case <-c.lifetime.Done():
	}
}

func (c *PullConsumer) nextTurn() *fetcher {
	for range c.turns {
		c.turn = (c.turn + 1) % len(c.turns)
		if f := c.turns[c.turn]; f.pollable() {
			return f
		}
	}
	return nil
}

func (f *fetcher) pollable() bool {
	if f.claim != nil && f.claim.lost(f.consumer.client.lease) {
		return false // its revocation may be waiting behind a slow callback
	}
	return !f.paused && !f.unannounced && !f.decoding && (len(f.ready) > 0 || f.stuck != nil)
}

// take makes a batch, and lets go of the lock while it decodes. It returns
// neither batch nor error if the caller should look again.
func (f *fetcher) take() (*Batch, error) {
	if len(f.ready) == 0 {
		return nil, f.stuck
	}
	count := 0
	for messages := 0; count < len(f.ready) && messages < batchMessages; count++ {
		messages += f.ready[count].atMost
		f.readyBytes -= len(f.ready[count].records)
	}
	f.taken = append(f.taken[:0], f.ready[:count]...)
	f.ready = slices.Delete(f.ready, 0, count)
	f.pump()

	seeks := f.seeks
	batch, rest, err := f.decodeTaken()
	defer clear(f.taken)
	switch {
	case f.seeks != seeks:
		batch.Release()
		batch = nil
	case err != nil:
		f.dropReady()
		f.position, f.cursor = batch.Next, batch.Next
		f.stick(&MessageError{Queue: f.queue, Offset: batch.Next, Err: err})
		if len(batch.Messages) == 0 {
			batch.Release()
			batch = nil
		}
	default:
		f.position = batch.Next
		f.ready = slices.Insert(f.ready, 0, rest...)
		for _, c := range rest {
			f.readyBytes += len(c.records)
		}
	}
	if f.pollable() {
		f.signal()
	}
	return batch, nil
}

func (f *fetcher) decodeTaken() (batch *Batch, rest []chunk, err error) {
	c := f.consumer
	batch = &Batch{Queue: f.queue, Next: f.position}
	filter := f.filter
	f.decoding = true
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		f.decoding = false
	}()
	batch.memory = c.memories.Get().(*batchMemory)
	d := c.decoders.Get().(*decoder)
	defer c.decoders.Put(d)
	rest, err = d.decode(batch, f.taken, filter)
	return batch, rest, err
}

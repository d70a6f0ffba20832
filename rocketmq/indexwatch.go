package rocketmq

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// An indexWatch follows one broker's index for a consumer. A queue looks drained for as long as the
// index has not come to its next message, which under load can take seconds.
type indexWatch struct {
	// The consumer's lock guards these. All that the broker had stored by upTo can be read.
	upTo    time.Time
	looking bool
	// leastAge is the least by which the local clock has been ahead of a message's store time on its arrival.
	leastAge time.Duration
	// trailsUntil is how long an index that was seen to trail is taken to go on doing so.
	trailsUntil time.Time

	// Only the one look that is under way touches the rest.
	configRead, blind, flushesFirst, failing bool
	// The index has come to the offset indexed of the log, which ended at pendingEnd at the time pendingAt.
	indexed, pendingEnd int64
	pendingAt           time.Time
}

func newIndexWatch() *indexWatch { return &indexWatch{leastAge: math.MaxInt64 / 2, indexed: -1} }

// indexedUpTo returns the time for which a request that is sent now can show the queue drained.
func (f *fetcher) indexedUpTo() time.Time {
	if f.index == nil {
		return time.Now()
	}
	return f.index.upTo
}

func (w *indexWatch) noteAge(storeTime int64, arrived time.Time) {
	w.leastAge = min(w.leastAge, arrived.Sub(time.UnixMilli(storeTime)))
}

// confirm asks for the ends of one broker's queues, once it knows how far the index has come. It needs
// the consumer's lock.
func (w *indexWatch) confirm(c *PullConsumer, fetchers []*fetcher) {
	askAll := func() {
		for _, f := range fetchers {
			f.askForEnd()
		}
	}
	// The queue that has grown most is the one that best shows how far the index has come.
	busiest, growth, anySilent := fetchers[0], int64(0), false
	for _, f := range fetchers {
		if grown := f.lastEnd - f.endAtTick; grown > growth && !f.checked.IsZero() {
			busiest, growth = f, grown
		}
		f.endAtTick = f.lastEnd
		anySilent = anySilent || f.holding != nil && time.Since(f.lastReply) > recently
	}
	if w.looking || !anySilent {
		askAll()
		return
	}
	w.looking = true
	q, last := busiest.queue, busiest.lastEnd-1
	c.running.Go(func() {
		upTo, err := w.measure(c.lifetime, c.client, q)
		var newest sighting
		if w.blind && growth > 0 {
			newest, err = c.client.sight(c.lifetime, q, last)
		}
		if err != nil && !w.failing && c.lifetime.Err() == nil {
			c.client.config.Logger.Warn("cannot learn how far a broker's index has come, so its queues are not confirmed drained", "error", err)
		}
		w.failing = err != nil
		c.mu.Lock()
		defer c.mu.Unlock()
		if w.blind {
			upTo = w.infer(newest.storeTime, upTo)
		}
		if err == nil && upTo.After(w.upTo) {
			w.upTo = upTo
		}
		w.looking = false
		askAll()
	})
}

// unseenLag is how far an index may already trail when a consumer first sees one of its messages.
const unseenLag = 5 * time.Second

// infer judges an index that cannot be asked by the newest message that it has shown, if the queues have
// grown. The clocks need not agree.
func (w *indexWatch) infer(newest int64, now time.Time) time.Time {
	if newest == 0 {
		// An index that was far behind may have paused, or be busy with other queues.
		if now.Before(w.trailsUntil) {
			return time.Time{}
		}
		return now
	}
	w.leastAge += time.Millisecond // for clocks that drift apart
	w.noteAge(newest, now)
	// The least age is the difference between the clocks, unless the index has trailed all along.
	skew := w.leastAge - min(max(w.leastAge, 0), unseenLag)
	lag := now.Sub(time.UnixMilli(newest)) - skew
	w.trailsUntil = now.Add(min(lag, longestLag))
	return now.Add(-lag)
}

// measure returns a time by which all that the broker had stored can now be read, or zero if there is
// no news. If the broker does not show its figures, it sets blind and returns the present time.
func (w *indexWatch) measure(ctx context.Context, c *Client, q Queue) (_ time.Time, err error) {
	if !w.configRead {
		if w.flushesFirst, err = c.flushesEachSend(ctx, q); err != nil {
			return time.Time{}, err
		}
		w.configRead = true
	}
	now := time.Now()
	if w.blind || c.logEndsAt(ctx, q, w.indexed) {
		return now, nil
	}
	end, behind, err := c.askIndexLag(ctx, q, w.flushesFirst)
	if errors.Is(err, errNoFigures) {
		w.blind = true
		return now, nil
	}
	if err != nil {
		return time.Time{}, err
	}
	w.indexed = end - behind
	if behind > 0 && w.indexed < w.pendingEnd && w.pendingEnd <= end {
		return time.Time{}, nil
	}
	upTo := now
	if behind > 0 {
		upTo = w.pendingAt
	}
	w.pendingEnd, w.pendingAt = end, now
	return upTo, nil
}

// logEndsAt spares a quiet broker the far dearer request for its runtime figures. A broker before 5.0
// does not answer it, and gives those figures cheaply.
func (c *Client) logEndsAt(ctx context.Context, q Queue, offset int64) bool {
	reply, err := c.ask(ctx, q, newRequest(remoting.GetReplicationStatus), remoting.SystemError)
	if err != nil {
		return false
	}
	status, err := remoting.UnmarshalBody[struct {
		Master                   bool
		MasterCommitLogMaxOffset int64
	}](reply.Body)
	return err == nil && status.Master && status.MasterCommitLogMaxOffset == offset
}

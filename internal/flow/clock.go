package flow

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

const (
	// storeDelay covers the small disorder of store times within a queue.
	storeDelay = time.Second
	// defaultIdleAfter is how long a split must be confirmed drained before it stops holding time back.
	defaultIdleAfter = 10 * time.Second
	// Readers confirm more often than maxGap, so a longer gap is an outage. Producers could not send
	// either, so the count starts again after it.
	maxGap = 5 * time.Second
	// maxLead is how far an event time may be ahead of the time at which its record was stored.
	maxLead = time.Hour
)

// A clock works out one split's watermark.
type clock struct {
	delay     int64
	idleAfter time.Duration
	latest    int64 // the highest event time so far, or Dawn

	// Time may go on while a split is drained or idle, from the last record's time and when we saw it.
	runsDrained, runsIdle bool
	lastTime              int64
	lastSeen              time.Time

	reached, drainedSince, confirmed, idleAt time.Time
}

func newClock[T any](timing Timing[T], idleAfter time.Duration, latest int64, now time.Time) clock {
	return clock{
		delay: timing.MaxDelay.Milliseconds(), idleAfter: cmp.Or(idleAfter, defaultIdleAfter), latest: latest,
		runsDrained: timing.Of == nil, runsIdle: timing.KeepMoving, lastTime: latest, lastSeen: now, reached: now,
	}
}

func (c *clock) watermark() int64 {
	if c.latest == Dawn {
		return Dawn
	}
	return c.latest - c.delay
}

// latestAt is the inverse of watermark.
func (c *clock) latestAt(watermark int64) int64 {
	if watermark == Dawn {
		return Dawn
	}
	return watermark + c.delay
}

// stamp fills in the meta of a split's next records, each with the watermark just before it, and moves on past them.
func (c *clock) stamp(metas []Meta, times, offsets []int64, split int) {
	if len(metas) == 0 {
		return
	}
	watermark, delay := c.watermark(), c.delay
	for row := range metas {
		// The fields are set in place, since copying a struct that was just written stalls the processor.
		meta, at := &metas[row], times[row]
		meta.Time, meta.Watermark, meta.Offset, meta.Split = at, watermark, offsets[row], split
		watermark = max(watermark, at-delay)
	}
	// Store time is never far out of order, so its last value is the better guide to the server's clock.
	if c.latest, c.lastTime = c.latestAt(watermark), times[len(metas)-1]; c.runsIdle {
		c.lastTime = c.latest
	}
}

// endBatch notes whether a batch held records, and when the server last had nothing after it.
func (c *clock) endBatch(hadRecords bool, drained, now time.Time) {
	if hadRecords {
		c.lastSeen, c.reached, c.confirmed, c.idleAt = now, now, time.Time{}, time.Time{}
	}
	if drained.IsZero() {
		return
	}
	if drained.Sub(c.confirmed) > maxGap {
		c.drainedSince, c.idleAt = drained, time.Time{}
	}
	if c.confirmed = drained; drained.Sub(c.drainedSince) >= c.idleAfter {
		c.idleAt = drained
	}
	runs := c.runsDrained || c.runsIdle && !c.idleAt.IsZero()
	if elapsed := drained.Sub(c.lastSeen).Milliseconds(); runs && c.lastTime != Dawn && elapsed > 0 {
		// The discount keeps a local clock that runs fast from overtaking the server's.
		c.latest, c.reached = max(c.latest, c.lastTime+elapsed-elapsed/1000), drained
	}
}

func (c *clock) progress() Progress {
	return Progress{Watermark: c.watermark(), Reached: c.reached, IdleAt: c.idleAt}
}

var endOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// checkEventTime refuses a time that is missing, or that would make every later record late.
func checkEventTime(at time.Time, stored int64) error {
	switch {
	case !at.After(time.Time{}):
		return errors.New("the record has no event time")
	case !at.Before(endOfTime), stored != 0 && at.UnixMilli()-stored > maxLead.Milliseconds():
		return fmt.Errorf("its event time, %s, is more than an hour after it was stored, at %s; check the sender's clock and the time's unit and zone",
			at.UTC().Format(time.RFC3339), time.UnixMilli(stored).UTC().Format(time.RFC3339))
	}
	return nil
}

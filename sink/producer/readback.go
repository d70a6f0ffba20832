package producer

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
)

// landing is how long a request that was given up, or whose sender has died, may take to be stored.
var landing = time.Second

// A finding is what one reading of a queue shows of a lane.
type finding struct {
	// stored counts the waiting records that the queue holds.
	stored int
	// gap says that messages after the last of them are gone, and more of them may have been among those.
	gap bool
	end int64
}

// readBack drops from the waiting records those that the queue holds and the broker has confirmed.
//
// A master shows messages that it may yet lose, and one with DLedger or a controller hides messages that it
// may yet keep. So a reading counts only if the broker has since confirmed its log, and the next one agrees.
func (l *lane) readBack(ctx context.Context) error {
	found, err := l.scan(ctx)
	if err == nil && found.stored < len(l.waiting) {
		// The broker answers again, so whatever it has received is now being stored.
		err = backoff.Sleep(ctx, landing)
	}
	for agreed := false; err == nil && !agreed; {
		before := found.stored
		if err = l.exact.Confirm(ctx, l.queue); err == nil {
			found, err = l.scan(ctx)
		}
		agreed = found.stored == before
	}
	if err != nil {
		return withWayOut(err, l.queue.Broker)
	}
	if found.gap && found.stored < len(l.waiting) && !l.task.Job.AtLeastOnce {
		return fmt.Errorf("%w: the last commit was cut off, and %v has since deleted messages, so it cannot tell which were sent; "+
			"run the job once with at-least-once delivery, which may repeat %d of them", sink.ErrPermanent, l.queue, len(l.waiting)-found.stored)
	}
	// After a failover the queue may end before the offset that it was read from.
	l.waiting, l.from, l.unsure = l.waiting[found.stored:], min(l.from, found.end), false
	return nil
}

func (l *lane) scan(ctx context.Context) (f finding, err error) {
	next := l.from
	f.end, err = l.client.Scan(ctx, l.ReadBackGroup, l.queue, l.from, func(m *rocketmq.Message) bool {
		f.gap, next = f.gap || m.Offset > next, m.Offset+1
		if sender, number, ok := l.place.Parse(m.ID()); ok && sender == l.sender {
			for f.stored < len(l.waiting) && l.first+int64(l.waiting[f.stored]) <= number {
				f.stored, f.gap = f.stored+1, false
			}
		}
		return f.stored < len(l.waiting)
	})
	f.gap = f.gap || f.end > next
	return f, err
}

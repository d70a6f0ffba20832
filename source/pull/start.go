package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// A Start is where a new job begins in each queue. The zero Start is the earliest.
type Start struct {
	earliest, latest bool
	at               time.Time

	// The fields above are the fallback when fromGroup is set.
	fromGroup bool
	group     string
	err       error
}

// Earliest starts at the oldest message that each queue still holds.
func Earliest() Start { return Start{earliest: true} }

// Latest starts with the messages that are stored after the job first runs.
func Latest() Start { return Start{latest: true} }

// AtTime starts at the first message stored at or after a time, which must have come.
func AtTime(t time.Time) Start { return Start{at: t} }

// GroupOffsets starts where a consumer group left off, which is how a job takes over from an older
// consumer. An empty name means the job's own group. A queue for which the group has no offset
// starts at the fallback. With the zero Start as the fallback, a named group must have an offset in some
// queue, so that a misspelt name is refused. So is a group with retries waiting: see [Config.LeaveRetries].
func GroupOffsets(group string, fallback Start) Start {
	if fallback.fromGroup {
		fallback.err = errors.New("the fallback for a group's offsets must be the earliest, the latest or a time")
	}
	fallback.fromGroup, fallback.group = true, group
	return fallback
}

// clockSlack is how far ahead of this machine's clock a start time may lie.
const clockSlack = time.Minute

// A queuePlan is what has been learnt of one queue.
type queuePlan struct {
	queue       rocketmq.Queue
	groupOffset int64 // or -1
	// firstEnd is where the queue ended when it was first asked, before its index had caught up.
	firstEnd int64
}

func (c *conn) Plan(ctx context.Context, fresh bool) ([]source.Split, error) {
	began := time.Now()
	if c.Start.at.After(began.Add(clockSlack)) {
		return nil, fmt.Errorf("the start, %s, is in the future, and the job would read what is stored before it; run the job after that time",
			c.Start.at.Format(time.RFC3339))
	}
	queues, err := queuesOf(ctx, c.client, c.Topic)
	if err != nil {
		return nil, err
	}
	plans := make([]queuePlan, len(queues))
	err = untilError(ctx, queues, func(ctx context.Context, i int, queue rocketmq.Queue) (err error) {
		plans[i], err = c.lookAt(ctx, queue, fresh)
		return err
	})
	if err == nil && c.Start.fromGroup {
		err = c.checkTakeover(ctx, plans)
	}
	if err == nil && (c.StopAtEnd || c.Start.latest || !c.Start.at.IsZero()) {
		err = awaitIndexes(ctx, c.client, queues)
	}
	if err != nil {
		return nil, err
	}
	splits := make([]source.Split, len(queues))
	err = untilError(ctx, plans, func(ctx context.Context, i int, plan queuePlan) (err error) {
		splits[i], err = c.planQueue(ctx, plan, began)
		return err
	})
	return splits, err
}

// untilError is forEach for calls that wait out an outage, which need not all do so.
func untilError[T any](ctx context.Context, items []T, do func(ctx context.Context, i int, item T) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return forEach(items, func(i int, item T) error {
		if err := do(ctx, i, item); err != nil {
			cancel(err)
			return context.Cause(ctx)
		}
		return nil
	})
}

func (c *conn) lookAt(ctx context.Context, queue rocketmq.Queue, fresh bool) (plan queuePlan, err error) {
	held, err := c.rangeOf(ctx, queue)
	plan = queuePlan{queue: queue, groupOffset: -1, firstEnd: held.Max}
	if err == nil && !fresh && c.startGroup() != c.Group {
		err = c.checkUnused(ctx, queue)
	}
	if err == nil && c.Start.fromGroup {
		plan.groupOffset, err = c.groupOffset(ctx, c.startGroup(), queue)
	}
	return plan, err
}

func (c *conn) rangeOf(ctx context.Context, queue rocketmq.Queue) (rocketmq.Range, error) {
	return ask(ctx, func(ctx context.Context) (rocketmq.Range, error) { return c.client.Range(ctx, queue) })
}

// startGroup names the group whose offsets the job starts from, if any.
func (c Config) startGroup() string {
	if c.Start.fromGroup && c.Start.group == "" {
		return c.Group
	}
	return c.Start.group
}

// needsOffsets says that the job names a group, and no start for the case that it has read nothing.
func (c Config) needsOffsets() bool {
	s := c.Start
	return s.group != "" && s.group != c.Group && !s.earliest && !s.latest && s.at.IsZero()
}

func (c *conn) checkTakeover(ctx context.Context, plans []queuePlan) error {
	if c.needsOffsets() && !slices.ContainsFunc(plans, func(plan queuePlan) bool { return plan.groupOffset >= 0 }) {
		return fmt.Errorf("group %s has no offset in any queue of topic %s; check its name, or say where to begin without one: "+
			"start_fallback, or in Go the fallback of GroupOffsets", c.startGroup(), c.Topic)
	}
	if c.LeaveRetries {
		return nil
	}
	return c.checkRetries(ctx, c.startGroup())
}

// groupOffset returns -1 if the group has no offset in the queue.
func (c *conn) groupOffset(ctx context.Context, group string, queue rocketmq.Queue) (int64, error) {
	return ask(ctx, func(ctx context.Context) (int64, error) {
		offset, found, err := c.client.GroupOffset(ctx, group, queue)
		if !found {
			offset = -1
		}
		return offset, err
	})
}

func (c *conn) checkUnused(ctx context.Context, queue rocketmq.Queue) error {
	offset, err := c.groupOffset(ctx, c.Group, queue)
	if err == nil && offset > 0 {
		err = fmt.Errorf("the checkpoint store knows nothing of this job, but group %s has already read %v up to offset %d, so the store may have been lost; "+
			"point the job at the right store, start from the group's offsets (start: group), or start afresh (--fresh); "+
			"in Go those are pull.GroupOffsets and Config.Fresh", c.Group, queue, offset)
	}
	return err
}

func (c *conn) planQueue(ctx context.Context, plan queuePlan, began time.Time) (source.Split, error) {
	queue := plan.queue
	offsetAt := func(at time.Time) (int64, error) {
		return ask(ctx, func(ctx context.Context) (int64, error) { return c.client.OffsetAt(ctx, queue, at) })
	}
	held, err := c.rangeOf(ctx, queue)
	if err != nil {
		return source.Split{}, err
	}
	if c.Start.fromGroup && plan.groupOffset < 0 {
		c.log.Warn("the group has no offset in a queue, which starts at the fallback", "group", c.startGroup(), "queue", queue.String())
	}
	split := splitOf(queue)
	switch start := plan.groupOffset; {
	case start >= held.Min && start <= held.Max:
		split.Start = start
	case start >= 0:
		split.Start, err = c.OutOfRange.reset(&rocketmq.OffsetError{Queue: queue, Offset: start, Range: held}, c.log)
	case !c.Start.at.IsZero():
		split.Start, err = offsetAt(c.Start.at)
	case !c.Start.latest:
		split.Start = held.Min
	case held.Max == plan.firstEnd:
		split.Start = held.Max
	default:
		// The queue has grown meanwhile, by old messages that were indexed late or by new ones.
		split.Start, err = offsetAt(began)
		split.Start = max(split.Start, plan.firstEnd)
	}
	if c.StopAtEnd {
		split.Start, split.Stop = min(split.Start, held.Max), held.Max
	}
	return split, err
}

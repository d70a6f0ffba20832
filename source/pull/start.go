package pull

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/source"
)

// A Start is where a new job begins in each queue.
type Start struct {
	latest bool
	at     time.Time

	// The fields above are the fallback when fromGroup is set.
	fromGroup bool
	group     string
	err       error
}

// Earliest starts at the oldest message that each queue still holds.
func Earliest() Start { return Start{} }

// Latest starts after the last message that each queue holds.
func Latest() Start { return Start{latest: true} }

// AtTime starts at the first message stored at or after a time.
func AtTime(t time.Time) Start { return Start{at: t} }

// GroupOffsets starts where a consumer group left off, which is how a job takes over from an older
// consumer. An empty name means the job's own group. A queue for which the group has no offset
// starts at the fallback. Messages that wait in the group's retry topics are warned about, not read.
func GroupOffsets(group string, fallback Start) Start {
	if fallback.fromGroup {
		fallback.err = errors.New("the fallback for a group's offsets must be the earliest, the latest or a time")
	}
	fallback.fromGroup, fallback.group = true, group
	return fallback
}

// lookups bounds the queues that are asked about at once.
const lookups = 32

func (c *conn) Plan(ctx context.Context, fresh bool) ([]source.Split, error) {
	queues, err := ask(ctx, func(ctx context.Context) ([]rocketmq.Queue, error) { return c.client.Queues(ctx, c.Topic) })
	if err != nil {
		return nil, err
	}
	splits := make([]source.Split, len(queues))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for i, queue := range queues {
		group.Go(func() (err error) {
			if !fresh && c.startGroup() != c.Group {
				if err := c.checkUnused(groupCtx, queue); err != nil {
					return err
				}
			}
			splits[i], err = c.planQueue(groupCtx, queue)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if c.Start.fromGroup {
		c.warnOfRetries(ctx)
	}
	return splits, nil
}

// startGroup names the group whose offsets the job starts from, if any.
func (c *conn) startGroup() string {
	if c.Start.fromGroup && c.Start.group == "" {
		return c.Group
	}
	return c.Start.group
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

func (c *conn) planQueue(ctx context.Context, queue rocketmq.Queue) (split source.Split, err error) {
	// The range is asked for last, since a live queue's end moves on.
	start := int64(-1)
	if c.Start.fromGroup {
		if start, err = c.groupOffset(ctx, c.startGroup(), queue); err != nil {
			return split, err
		}
		if start < 0 {
			c.log.Warn("the group has no offset in a queue, which starts at the fallback", "group", c.startGroup(), "queue", queue.String())
		}
	}
	if start < 0 && !c.Start.at.IsZero() {
		if start, err = ask(ctx, func(ctx context.Context) (int64, error) { return c.client.OffsetAt(ctx, queue, c.Start.at) }); err != nil {
			return split, err
		}
	}
	extent, err := ask(ctx, func(ctx context.Context) (rocketmq.Range, error) { return c.client.Range(ctx, queue) })
	switch {
	case err != nil:
	case start < 0 && c.Start.latest:
		start = extent.Max
	case start < 0:
		start = extent.Min
	case start < extent.Min || start > extent.Max:
		start, err = c.OutOfRange.reset(&rocketmq.OffsetError{Queue: queue, Offset: start, Range: extent}, c.log)
	}
	split = splitOf(queue)
	if split.Start = start; c.StopAtEnd {
		split.Stop = extent.Max
	}
	return split, err
}

func (c *conn) warnOfRetries(ctx context.Context) {
	group := c.startGroup()
	switch backlog, err := c.client.RetryBacklog(ctx, group); {
	case err != nil:
		c.log.Warn("cannot check whether messages wait in the group's retry topics; this job does not read them", "group", group, "error", err)
	case backlog > 0:
		c.log.Warn("messages wait in the group's retry topics, and this job does not read them; let the old consumer finish them", "group", group, "messages", backlog)
	}
}

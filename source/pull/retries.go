package pull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/rocketmq"
)

const leaveRetries = "set leave_retries: true (in Go, LeaveRetries)"

func retriesError(group string, count int64) error {
	return fmt.Errorf("group %s has %d messages waiting for a retry, which a pull job does not read; let its old consumer finish them, or %s to give them up",
		group, count, leaveRetries)
}

func uncheckedRetriesError(group string, err error) error {
	return fmt.Errorf("cannot check whether group %s has messages waiting for a retry, which a pull job does not read: %w; to go on regardless, %s",
		group, err, leaveRetries)
}

// checkRetries refuses to take over from a group that has not finished its retries.
func (c *conn) checkRetries(ctx context.Context, group string) error {
	// A retry moves from the delay topic to the group's own, so in this order none is missed.
	count, err := c.delayedRetries(ctx, group)
	if err == nil && count == 0 {
		count, err = ask(ctx, func(ctx context.Context) (int64, error) { return c.client.RetryBacklog(ctx, group) })
	}
	if err != nil {
		return uncheckedRetriesError(group, err)
	}
	if count > 0 {
		return retriesError(group, count)
	}
	return nil
}

// delayTopic holds the delayed messages of all topics, with one queue for each of the delays.
const delayTopic = "SCHEDULE_TOPIC_XXXX"

var delays = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute, 7 * time.Minute,
	8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

// delayedRetries counts those whose delay has yet to end. It finds none for an account that may not read
// the delay topic, whose job learns of them as they fall due.
func (c *conn) delayedRetries(ctx context.Context, group string) (_ int64, err error) {
	// The delay topic belongs to no namespace.
	config := c.clientConfig(c.log)
	config.Namespace, config.PeekGroup = "", c.qualify(c.Group)
	client, err := rocketmq.NewClient(config)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	retryTopic := "%RETRY%" + c.qualify(group)
	var count atomic.Int64
	queues, err := queuesOf(ctx, client, delayTopic)
	if err == nil {
		queues = slices.DeleteFunc(queues, func(q rocketmq.Queue) bool { return q.ID >= len(delays) })
		err = forEach(queues, func(_ int, queue rocketmq.Queue) error {
			from, err := client.OffsetAt(ctx, queue, time.Now().Add(-delays[queue.ID]))
			if err != nil {
				return err
			}
			_, err = client.Scan(ctx, config.PeekGroup, queue, from, func(m *rocketmq.Message) bool {
				if m.Property("REAL_TOPIC") == retryTopic {
					count.Add(1)
				}
				return true
			})
			return err
		})
	}
	if isFinal(err) {
		err = nil
	}
	return count.Load(), err
}

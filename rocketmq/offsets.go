package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/remoting"
	"github.com/sluice/sluice/internal/stored"
)

// Release ordinals, as a server gives them in its replies.
const (
	version500 = 413
	version513 = 439
	version520 = 453
)

const (
	queryAttempts = 3
	// toolsGroup exists on every broker, for reading on behalf of no consumer.
	toolsGroup = "TOOLS_CONSUMER"
)

// A Range is the offsets that a queue holds. Max is the offset after its last message.
type Range struct{ Min, Max int64 }

// ask sends a request that is safe to repeat to a queue's master. It gets past a
// lost request or a moved broker, and gives up on anything longer.
func (c *Client) ask(ctx context.Context, q Queue, request *remoting.Command, accepted ...int) (*remoting.Command, error) {
	return c.askOver(ctx, controlTraffic, q, request, accepted...)
}

func (c *Client) askOver(ctx context.Context, kind traffic, q Queue, request *remoting.Command, accepted ...int) (*remoting.Command, error) {
	if err := c.checkQueue(q); err != nil {
		return nil, err
	}
	request.Fields = append(request.Fields, c.queueFields(q)...)
	giveUp := time.Now().Add(2 * c.config.Timeout)
	for attempt := 1; ; attempt++ {
		var reply *remoting.Command
		key, err := c.locate(ctx, q, kind, attempt > 1)
		if err == nil {
			if reply, err = c.call(ctx, key, request, accepted...); err == nil {
				return reply, nil
			}
		}
		if !isOutage(err) || attempt == queryAttempts || time.Now().After(giveUp) {
			return nil, fmt.Errorf("%v: %w", q, err)
		}
		if c.pause(ctx, attempt-1) != nil {
			return nil, fmt.Errorf("%v: %w", q, interrupted(ctx, err))
		}
	}
}

// interrupted joins the end of a context to the failure that was being retried.
func interrupted(ctx context.Context, last error) error {
	if errors.Is(last, ctx.Err()) {
		return last
	}
	return fmt.Errorf("%w, after: %w", ctx.Err(), last)
}

func (c *Client) queueFields(q Queue) remoting.Fields {
	return remoting.Pairs("topic", c.qualify(q.Topic), "queueId", strconv.Itoa(q.ID), "bname", q.Broker)
}

func (c *Client) askOffset(ctx context.Context, q Queue, request *remoting.Command) (offset int64, version int, err error) {
	reply, err := c.ask(ctx, q, request)
	if err != nil {
		return 0, 0, err
	}
	offset, err = reply.Fields.Int("offset")
	// A broker answers -1 for a queue that has never had a message.
	return max(offset, 0), reply.Version, err
}

// Range returns the offsets that the queue holds. A message is counted a few
// milliseconds after its send was acknowledged.
func (c *Client) Range(ctx context.Context, q Queue) (r Range, err error) {
	if r.Min, _, err = c.askOffset(ctx, q, newRequest(remoting.GetMinOffset)); err != nil {
		return Range{}, err
	}
	if r.Max, _, err = c.askOffset(ctx, q, newRequest(remoting.GetMaxOffset)); err != nil {
		return Range{}, err
	}
	return r, nil
}

// OffsetAt returns the offset of the first message stored at or after t, to the
// millisecond, or the end of the queue if there is none.
//
// Before 5.2 a broker's own search is inexact, so OffsetAt reads some messages.
// It does so as a consumer of the topic that this client has open, or else as
// the group TOOLS_CONSUMER.
func (c *Client) OffsetAt(ctx context.Context, q Queue, t time.Time) (int64, error) {
	millis := max(t.UnixMilli(), 0)
	offset, version, err := c.askOffset(ctx, q, newRequest(remoting.SearchOffset, "timestamp", formatInt(millis)))
	if err != nil {
		return 0, err
	}
	held, err := c.Range(ctx, q)
	if err != nil {
		return 0, err
	}
	if version < version520 {
		return c.bisect(ctx, q, held, millis)
	}
	return min(max(offset, held.Min), held.Max), nil
}

func (c *Client) bisect(ctx context.Context, q Queue, within Range, millis int64) (int64, error) {
	group := toolsGroup
	for _, consumer := range c.openConsumers() {
		if consumer.filters[q.Topic] != nil {
			group = consumer.group
		}
	}
	for within.Min < within.Max {
		middle := within.Min + (within.Max-within.Min)/2
		reply, err := c.peek(ctx, group, q, middle, everything)
		if err != nil {
			return 0, err
		}
		if reply.Remark == statusReset {
			continue
		}
		record, _, _, err := stored.Next(reply.Body)
		if err != nil {
			return 0, fmt.Errorf("%v: reading offset %d to search by time (%s): %w", q, middle, reply.Remark, err)
		}
		if record.StoreTime() < millis {
			within.Min = middle + 1
		} else {
			within.Max = middle
		}
	}
	return within.Min, nil
}

// peek pulls at most one message. The group is a qualified name.
func (c *Client) peek(ctx context.Context, group string, q Queue, offset int64, f *filter) (*remoting.Command, error) {
	request := &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(nil, group, f, offset, 1, 0)}
	reply, err := c.ask(ctx, q, request, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved)
	if err == nil {
		c.noticeReset(group, q, reply)
	}
	return reply, err
}

// GroupOffset returns the offset that the broker stores for the group, which is
// the next that the group would read.
func (c *Client) GroupOffset(ctx context.Context, group string, q Queue) (offset int64, found bool, err error) {
	if err := c.checkGroup(group); err != nil {
		return 0, false, err
	}
	request := newRequest(remoting.QueryConsumerOffset, "consumerGroup", c.qualify(group), "setZeroIfNotFound", "false")
	reply, err := c.ask(ctx, q, request, remoting.QueryNotFound)
	if err != nil || reply.Code == remoting.QueryNotFound {
		return 0, false, err
	}
	if offset, err = reply.Fields.Int("offset"); err != nil || offset < 0 {
		return 0, false, err
	}
	if offset == 0 && reply.Version < version500 {
		return c.listedGroupOffset(ctx, group, q)
	}
	return offset, true, nil
}

// listedGroupOffset is for old brokers, which answer 0 for a young queue whether or not they store an offset.
func (c *Client) listedGroupOffset(ctx context.Context, group string, q Queue) (offset int64, found bool, err error) {
	reply, err := c.ask(ctx, q, newRequest(remoting.GetAllConsumerOffsets))
	if err != nil {
		return 0, false, err
	}
	all, err := remoting.UnmarshalBody[struct{ OffsetTable map[string]map[int]int64 }](reply.Body)
	offset, found = all.OffsetTable[c.qualify(q.Topic)+"@"+c.qualify(group)][q.ID]
	return offset, found, err
}

// SetGroupOffset stores the group's offset on the broker, forwards or backwards.
// It overrides an operator's reset that no consumer has seen yet.
func (c *Client) SetGroupOffset(ctx context.Context, group string, q Queue, offset int64) error {
	if err := c.checkGroup(group); err != nil {
		return err
	}
	if offset < 0 {
		return errorOf(ErrInvalid, "%v: the offset %d is negative", q, offset)
	}
	return c.firstWrites.alone(ctx, offsetTable{group, q.Topic, q.Broker}, func() error { return c.writeGroupOffset(ctx, group, q, offset) })
}

func (c *Client) writeGroupOffset(ctx context.Context, group string, q Queue, offset int64) error {
	write := func() error {
		reply, err := c.ask(ctx, q, newRequest(remoting.UpdateConsumerOffset, "consumerGroup", c.qualify(group), "commitOffset", formatInt(offset)))
		if err == nil && strings.Contains(reply.Remark, "previously reset") {
			return fmt.Errorf("%v: %w", q, errResetPending)
		}
		return err
	}
	if err := write(); !errors.Is(err, ErrGroupNotFound) && !errors.Is(err, errResetPending) {
		return err
	}
	// A pull collects the reset, and creates the group where the broker allows that.
	if _, err := c.peek(ctx, c.qualify(group), q, offset, everything); err != nil {
		return err
	}
	return write()
}

var errResetPending = errors.New("the broker ignored the offset, because an operator is resetting the group")

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

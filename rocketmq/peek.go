package rocketmq

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/stored"
)

// toolsGroup exists on every broker, for reading on behalf of no consumer.
const toolsGroup = "TOOLS_CONSUMER"

// peek pulls at most one message. The group is a qualified name.
func (c *Client) peek(ctx context.Context, group string, q Queue, offset int64, f *filter) (*remoting.Command, error) {
	request := &remoting.Command{Code: remoting.PullMessage, Fields: appendPullFields(nil, group, f, offset, 1, 0)}
	reply, err := c.askOver(ctx, scanTraffic, q, request, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved)
	if err == nil {
		c.noticeReset(group, q, reply)
	}
	return reply, err
}

// peekAny is a peek with no filter, in the name of a group that may read the topic.
func (c *Client) peekAny(ctx context.Context, q Queue, offset int64) (*remoting.Command, error) {
	for {
		reply, err := c.peek(ctx, c.peekGroup(q.Topic), q, offset, everything)
		if err != nil || reply.Remark != statusReset {
			return reply, err
		}
	}
}

func (c *Client) peekGroup(topic string) string {
	var group string
	if c.config.PeekGroup != "" {
		group = c.qualify(c.config.PeekGroup)
	}
	for _, consumer := range c.openConsumers() {
		if consumer.filters[topic] != nil {
			group = consumer.group
		}
	}
	return cmp.Or(group, toolsGroup)
}

// A sighting is what a queue gave when it was asked for one offset.
type sighting struct {
	status string
	held   Range
	// found says that it gave a message. Then offset is that of the record, which is lower than the one
	// asked for if the record is a batch, and higher if the message asked for is gone.
	found  bool
	offset int64
	// storeTime is 0 if the record is too damaged to have one.
	storeTime int64
}

func (s sighting) has(offset int64) bool { return s.found && s.offset <= offset }

func (c *Client) sight(ctx context.Context, q Queue, offset int64) (s sighting, err error) {
	reply, err := c.peekAny(ctx, q, offset)
	if err != nil {
		return s, err
	}
	s = sighting{status: reply.Remark, found: reply.Code == remoting.Success, offset: offset}
	if record, _, _, err := stored.Next(reply.Body); err == nil {
		s.offset, s.storeTime = record.QueueOffset(), record.StoreTime()
	}
	s.held, err = rangeIn(reply)
	return s, err
}

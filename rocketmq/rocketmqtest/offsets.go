package rocketmqtest

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
)

func (c *call) groupQueue() groupQueue { return groupQueue{c.group(), c.text("topic"), c.queueID()} }

func (c *call) okOffset(offset int64) *remoting.Command { return c.ok("offset", decimal(offset)) }

func (b *Broker) queueOf(c *call) *queue { return b.topics[c.text("topic")].queue(c.queueID()) }

func (b *Broker) minOffset(c *call) *remoting.Command { return c.okOffset(b.queueOf(c).min) }

func (b *Broker) maxOffset(c *call) *remoting.Command { return c.okOffset(b.queueOf(c).max()) }

func (b *Broker) searchOffset(c *call) *remoting.Command {
	q, millis := b.queueOf(c), c.number("timestamp", 0)
	if strings.EqualFold(c.text("boundaryType"), "UPPER") {
		return c.okOffset(max(q.firstAt(millis+1)-1, 0))
	}
	return c.okOffset(q.firstAt(millis))
}

func (b *Broker) queryOffset(c *call) *remoting.Command {
	if offset, found := b.offsets[c.groupQueue()]; found && offset >= 0 {
		return c.okOffset(offset)
	}
	// A group with no offset is told 0 while the queue's first message is in memory, which here is always.
	if q := b.queueOf(c); c.text("setZeroIfNotFound") != "false" && q.min == 0 && q.max() > 0 {
		return c.okOffset(0)
	}
	return c.refuse(remoting.QueryNotFound, "Not found, maybe this group consumer boot first")
}

func (b *Broker) updateOffset(c *call) *remoting.Command {
	switch key := c.groupQueue(); {
	case !b.groups[key.group]:
		return refuseGroup(c, key.group)
	case b.topics[key.topic] == nil:
		return refuseTopic(c, key.topic)
	case b.resets[key]:
		return c.command.Reply(remoting.Success, "Offset has been previously reset")
	default:
		b.offsets[key] = c.number("commitOffset", 0)
		return c.ok()
	}
}

// resetOffset moves one queue or, without a queueId, all of them.
func (b *Broker) resetOffset(c *call) *remoting.Command {
	key := c.groupQueue()
	t := b.topics[key.topic]
	switch {
	case t == nil:
		return refuseTopic(c, key.topic)
	case !b.groups[key.group]:
		return refuseGroup(c, key.group)
	}
	first, end, target := 0, t.readQueues, int64(-1)
	if key.queue >= 0 {
		first, end, target = key.queue, key.queue+1, c.number("offset", -1)
	}
	var table []string
	for key.queue = first; key.queue < end; key.queue++ {
		q, offset, millis := t.queue(key.queue), target, c.number("timestamp", 0)
		switch {
		case target == -1 && millis < 0:
			offset = q.max()
		case target == -1:
			offset = q.firstAt(millis)
		case target < q.min || target > q.max()+1:
			return c.refuse(remoting.SystemError, "Target offset %d not in consume queue range [%d-%d]", target, q.min, q.max())
		}
		b.reset(key, offset)
		table = append(table, fmt.Sprintf(`{"brokerName":%q,"queueId":%d,"topic":%q}:%d`, b.Name(), key.queue, key.topic, offset))
	}
	reply := c.ok()
	reply.Body = fmt.Appendf(nil, `{"offsetTable":{%s}}`, strings.Join(table, ","))
	return reply
}

// reset ends the wait of held pulls, which a real broker leaves to run out.
func (b *Broker) reset(key groupQueue, offset int64) {
	b.offsets[key], b.resets[key] = offset, true
	b.topics[key.topic].queue(key.queue).wake()
}

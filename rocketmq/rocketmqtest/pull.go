package rocketmqtest

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
	"github.com/sluice/sluice/internal/mq/sql92"
	"github.com/sluice/sluice/internal/mq/stored"
)

// A real broker's defaults for one pull.
const (
	maxPullMessages = 32
	maxPullBytes    = 256 << 10
	minPullScan     = 800 // messages looked at; a pull that asks for more gets that many
)

const (
	sqlType        = "SQL92"
	topicForbidden = "3"
)

// A subscription is a filter as clients send it.
type subscription struct {
	Topic      string `json:"topic"`
	Expression string `json:"subString"`
	Type       string `json:"expressionType"`
	Version    int64  `json:"subVersion"`
}

// compile returns nil for a tag expression that does not parse, which is one of nothing but separators.
func (s subscription) compile() func(*entry) bool {
	if s.Type == sqlType {
		// A filter that does not parse lets everything through, here as on a real broker.
		filter, _ := sql92.Parse(s.Expression)
		return func(e *entry) bool {
			return filter.Match(func(name string) (string, bool) {
				value := stored.Property(e.properties, name)
				return string(value), value != nil
			})
		}
	}
	tags, all := stored.ParseTags(s.Expression)
	if !all && strings.ReplaceAll(s.Expression, "||", "") == "" {
		return nil
	}
	hashes := make([]int32, len(tags))
	for i, tag := range tags {
		hashes[i] = stored.TagHash(tag)
	}
	return func(e *entry) bool { return all || slices.Contains(hashes, e.tagHash) }
}

func (b *Broker) checkFilter(c *call, body struct{ SubscriptionData subscription }) *remoting.Command {
	s := body.SubscriptionData
	if s.Type != sqlType {
		return c.ok()
	}
	if b.cluster.config.NoSQL {
		return refuseSQL(c)
	}
	if _, err := sql92.Parse(s.Expression); err != nil {
		return c.refuse(remoting.SubscriptionParseFailed, "%v", err)
	}
	return c.ok()
}

func refuseSQL(c *call) *remoting.Command {
	return c.refuse(remoting.SystemError, "The broker does not support consumer to filter message by SQL92")
}

func (b *Broker) pull(c *call) *remoting.Command {
	reply := b.pullNow(c)
	key, flags := c.groupQueue(), c.number("sysFlag", 0)
	if offset := c.number("commitOffset", 0); flags&remoting.PullCommitOffset != 0 && reply.Fields.Get("nextBeginOffset") != "" {
		b.offsets[key] = offset
	}
	if reply.Code != remoting.PullNotFound || flags&remoting.PullSuspend == 0 {
		return reply
	}
	hold := time.Duration(c.number("suspendTimeoutMillis", 0)) * time.Millisecond
	if limit := b.cluster.config.MaxHold; limit > 0 {
		hold = min(hold, limit)
	}
	changed := b.topics[key.topic].queue(key.queue).watch()
	c.later(func() {
		select {
		case <-changed:
		case <-time.After(hold):
		case <-c.conn.done:
			return
		}
		c.run(b.pullNow)
	})
	return nil
}

func (b *Broker) pullNow(c *call) *remoting.Command {
	key := c.groupQueue()
	t := b.topics[key.topic]
	switch {
	case !b.useGroup(key.group):
		return refuseGroup(c, key.group)
	case t == nil:
		return refuseTopic(c, key.topic)
	case t.perm&remoting.PermRead == 0:
		reply := c.refuse(remoting.NoPermission, "the topic[%s] pulling message is forbidden", key.topic)
		reply.Fields = remoting.Pairs("forbiddenType", topicForbidden)
		return reply
	case key.queue < 0 || key.queue >= t.readQueues:
		return c.refuse(remoting.InvalidParameter, "queueId[%d] is illegal, topic:[%s] topicConfig.readQueueNums:[%d]", key.queue, key.topic, t.readQueues)
	}
	match, refusal := b.filterOf(c)
	if refusal != nil {
		return refusal
	}
	q := t.queue(key.queue)
	var result pullResult
	if b.resets[key] {
		delete(b.resets, key)
		result = pullResult{code: remoting.PullOffsetMoved, status: "OFFSET_RESET", next: b.offsets[key]}
	} else {
		result = q.read(c.number("queueOffset", 0), c.number("maxMsgNums", 0), match)
	}
	reply := c.ok("nextBeginOffset", decimal(result.next), "minOffset", decimal(q.min), "maxOffset", decimal(q.max()), "suggestWhichBrokerId", "0")
	reply.Code, reply.Remark, reply.Body = result.code, result.status, result.records
	return reply
}

func (b *Broker) filterOf(c *call) (match func(*entry) bool, refusal *remoting.Command) {
	s := subscription{Expression: c.text("subscription"), Type: c.text("expressionType")}
	if c.number("sysFlag", 0)&remoting.PullSubscription == 0 {
		var found bool
		if group := b.consumers[c.group()]; group != nil {
			s, found = group.subscriptions[c.text("topic")]
		}
		if !found {
			return nil, c.refuse(remoting.SubscriptionNotExist, "the consumer's subscription not exist")
		}
		if s.Version < c.number("subVersion", 0) {
			return nil, c.refuse(remoting.SubscriptionNotLatest, "the consumer's subscription not latest")
		}
	}
	if s.Type == sqlType && b.cluster.config.NoSQL {
		return nil, refuseSQL(c)
	}
	match = s.compile()
	if match == nil {
		return nil, c.refuse(remoting.SubscriptionParseFailed, "parse the consumer's subscription failed")
	}
	return match, nil
}

type pullResult struct {
	code    int
	status  string
	next    int64
	records []byte
}

func (q *queue) read(offset, wanted int64, match func(*entry) bool) pullResult {
	switch end := q.max(); {
	case end == 0 && offset == 0:
		return pullResult{code: remoting.PullNotFound, status: "NO_MESSAGE_IN_QUEUE"}
	case end == 0:
		return pullResult{code: remoting.PullOffsetMoved, status: "NO_MESSAGE_IN_QUEUE"}
	case offset < q.min:
		return pullResult{code: remoting.PullOffsetMoved, status: "OFFSET_TOO_SMALL", next: q.min}
	case offset == end:
		return pullResult{code: remoting.PullNotFound, status: "OFFSET_OVERFLOW_ONE", next: end}
	case offset > end:
		return pullResult{code: remoting.PullOffsetMoved, status: "OFFSET_OVERFLOW_BADLY", next: end}
	}
	var chosen []*entry
	next, size := offset, 0
	for ; next < q.max() && next-offset < max(wanted, minPullScan); next++ {
		e := &q.entries[next-q.min]
		if count := int64(len(chosen)); count > 0 && (count >= min(wanted, maxPullMessages) || size+len(e.record) > maxPullBytes) {
			break
		}
		if match(e) {
			chosen, size = append(chosen, e), size+len(e.record)
		}
	}
	if chosen == nil {
		return pullResult{code: remoting.PullRetryImmediately, status: "NO_MATCHED_MESSAGE", next: next}
	}
	records := make([]byte, 0, size)
	for _, e := range chosen {
		records = e.appendTo(records)
	}
	return pullResult{code: remoting.Success, status: "FOUND", next: next, records: records}
}

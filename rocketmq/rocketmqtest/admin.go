package rocketmqtest

import (
	"maps"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	maxTopicLength = 127
	maxGroupLength = 120
	retryPrefix    = "%RETRY%"
)

var nameCharacters = regexp.MustCompile(`^[%|a-zA-Z0-9_-]+$`)

func validName(name string, limit int) bool {
	return len(name) <= limit && nameCharacters.MatchString(name)
}

func refuseName(c *call, what string, limit int) *remoting.Command {
	return c.refuse(remoting.InvalidParameter, "The specified %s must match %s and have at most %d characters", what, nameCharacters, limit)
}

func refuseTopic(c *call, topic string) *remoting.Command {
	return c.refuse(remoting.TopicNotExist, "topic[%s] not exist, apply first please!", topic)
}

func refuseGroup(c *call, group string) *remoting.Command {
	return c.refuse(remoting.GroupNotExist, "subscription group [%s] does not exist", group)
}

func (b *Broker) updateTopic(c *call) *remoting.Command {
	name := c.text("topic")
	if !validName(name, maxTopicLength) {
		return refuseName(c, "topic", maxTopicLength)
	}
	t := b.setTopic(name, int(c.number("readQueueNums", 0)), int(c.number("writeQueueNums", 0)), int(c.number("perm", 0)))
	t.fifo = t.fifo || strings.Contains(c.text("attributes"), "+message.type=FIFO")
	return c.ok()
}

func (b *Broker) topicConfig(c *call) *remoting.Command {
	name := c.text("topic")
	t := b.topics[name]
	if t == nil {
		return refuseTopic(c, name)
	}
	return c.okJSON(object{
		"topicName": name, "readQueueNums": t.readQueues, "writeQueueNums": t.writeQueues, "perm": t.perm,
		"topicFilterType": "SINGLE_TAG", "topicSysFlag": 0, "order": false, "attributes": object{},
	})
}

// runtimeFigures gives only those that say how far the index has come.
func (b *Broker) runtimeFigures(c *call) *remoting.Command {
	return c.okJSON(object{"table": object{"commitLogMaxOffset": decimal(b.logOffset), "dispatchBehindBytes": decimal(b.logOffset - b.indexOffset)}})
}

func (b *Broker) deleteTopic(c *call) *remoting.Command {
	name := c.text("topic")
	if t := b.topics[name]; t != nil {
		for _, q := range t.queues {
			q.wake()
		}
	}
	delete(b.topics, name)
	b.forgetOffsets(func(key groupQueue) bool { return key.topic == name })
	return c.ok()
}

func (b *Broker) forgetOffsets(chosen func(groupQueue) bool) {
	maps.DeleteFunc(b.offsets, func(key groupQueue, _ int64) bool { return chosen(key) })
	maps.DeleteFunc(b.leases, func(key groupQueue, _ *leases) bool { return chosen(key) })
	maps.DeleteFunc(b.resets, func(key groupQueue, _ bool) bool { return chosen(key) })
}

func (b *Broker) createGroup(group string) { b.groups[group] = true }

// useGroup reports whether a group exists, after creating it if that is allowed.
func (b *Broker) useGroup(group string) bool {
	if !b.groups[group] && !b.cluster.config.ManualGroups && validName(group, maxGroupLength) {
		b.createGroup(group)
	}
	return b.groups[group]
}

type groupSettings struct {
	GroupName             string
	ConsumeMessageOrderly bool
	RetryMaxTimes         int
}

func (b *Broker) updateGroup(c *call, body groupSettings) *remoting.Command {
	if !validName(body.GroupName, maxGroupLength) {
		return refuseName(c, "group", maxGroupLength)
	}
	b.createGroup(body.GroupName)
	b.policies[body.GroupName] = Policy{FIFO: body.ConsumeMessageOrderly, Retries: body.RetryMaxTimes}
	return c.ok()
}

func (b *Broker) groupConfig(c *call) *remoting.Command {
	if !b.useGroup(c.group()) {
		return refuseGroup(c, c.group())
	}
	return c.okJSON(b.describeGroup(c.group()))
}

func (b *Broker) describeGroup(group string) object {
	policy := b.policyOf(group)
	return object{
		"groupName": group, "consumeEnable": true, "consumeBroadcastEnable": true, "consumeMessageOrderly": policy.FIFO,
		"notifyConsumerIdsChangedEnable": true, "retryQueueNums": 1, "retryMaxTimes": policy.Retries,
	}
}

func (b *Broker) allGroupConfigs(c *call) *remoting.Command {
	table := object{}
	for group := range b.groups {
		table[group] = b.describeGroup(group)
	}
	return c.okJSON(object{"subscriptionGroupTable": table})
}

func (b *Broker) deleteGroup(c *call) *remoting.Command {
	delete(b.groups, c.group())
	delete(b.policies, c.group())
	if c.text("cleanOffset") == "true" {
		b.forgetOffsets(func(key groupQueue) bool { return key.group == c.group() })
	}
	return c.ok()
}

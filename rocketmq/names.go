package rocketmq

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/mq/remoting"
)

const (
	retryPrefix    = remoting.RetryPrefix
	legalInName    = "letters, digits and the signs % | _ -"
	maxTopicLength = 127
	maxGroupLength = 120
)

// A Queue is one ordered part of a topic. Its Topic is without the namespace.
type Queue struct {
	Topic, Broker string
	ID            int
}

func (q Queue) String() string {
	return fmt.Sprintf("topic %s, broker %s, queue %d", q.Topic, q.Broker, q.ID)
}

func compareQueues(a, b Queue) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.ID, b.ID))
}

// qualify returns a topic's or a group's name as the servers know it.
func (c *Client) qualify(name string) string { return remoting.Qualify(c.config.Namespace, name) }

func (c *Client) checkTopic(topic string) error {
	if strings.HasPrefix(topic, retryPrefix) {
		// Brokers make up these names from a group and a topic, at times joined by "+".
		return c.checkName("topic", strings.Replace(topic, "+", "_", 1), 2*maxTopicLength+1)
	}
	return c.checkName("topic", topic, maxTopicLength)
}

func (c *Client) checkGroup(group string) error { return c.checkName("group", group, maxGroupLength) }

func (c *Client) checkName(kind, name string, limit int) error {
	switch length := len(c.qualify(name)); {
	case name == "":
		return errorOf(ErrInvalid, "the %s has no name", kind)
	case length > limit:
		return errorOf(ErrInvalid, "the name of the %s %.40q... has %d bytes, and the limit is %d", kind, c.qualify(name), length, limit)
	case strings.ContainsFunc(name, illegalInName):
		return errorOf(ErrInvalid, "the name of the %s %q may hold only %s", kind, name, legalInName)
	}
	return nil
}

func (c *Client) checkQueue(q Queue) error {
	if q.Broker == "" || q.ID < 0 {
		return errorOf(ErrInvalid, "%v: a queue needs a broker and an id of 0 or more", q)
	}
	return c.checkTopic(q.Topic)
}

func illegalInName(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("%|_-", r)
}

package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/mq/remoting"
)

// defaultTopic is the template that requests must name, although we never have a topic made from it.
const defaultTopic = "TBW102"

// CreateTopic creates the topic on every master that the name servers list, and
// returns once it is in the route. A broker that has the topic keeps it as it is.
func (c *Client) CreateTopic(ctx context.Context, topic string, queuesPerBroker int) error {
	return c.CreateTopicIn(ctx, "", topic, queuesPerBroker)
}

// CreateTopicIn is [Client.CreateTopic] for the masters of one cluster, or of all if its name is empty.
func (c *Client) CreateTopicIn(ctx context.Context, cluster, topic string, queuesPerBroker int) error {
	if err := c.checkTopicSize(topic, queuesPerBroker); err != nil {
		return err
	}
	if err := c.createTopic(ctx, cluster, topic, queuesPerBroker); err != nil {
		return fmt.Errorf("creating topic %s: %w", topic, err)
	}
	return nil
}

func (c *Client) checkTopicSize(topic string, queuesPerBroker int) error {
	if err := c.checkTopic(topic); err != nil {
		return err
	}
	if queuesPerBroker < 1 || queuesPerBroker > maxQueuesPerBroker {
		return errorOf(ErrInvalid, "topic %s: a broker can have 1 to %d queues, not %d", topic, maxQueuesPerBroker, queuesPerBroker)
	}
	return nil
}

// topicRequest creates a topic on a broker, or replaces its settings there.
func (c *Client) topicRequest(topic string, queues int) *remoting.Command {
	return newRequest(remoting.CreateTopic, "topic", c.qualify(topic), "defaultTopic", defaultTopic,
		"readQueueNums", strconv.Itoa(queues), "writeQueueNums", strconv.Itoa(queues), "perm", strconv.Itoa(remoting.PermRead|remoting.PermWrite),
		"topicFilterType", "SINGLE_TAG", "topicSysFlag", "0", "order", "false")
}

// reportEvery is how soon a broker whose first report to the name servers is lost sends the next.
const reportEvery = 30 * time.Second

func (c *Client) createTopic(ctx context.Context, cluster, topic string, queues int) error {
	missing, err := c.mastersIn(ctx, cluster)
	if err != nil {
		return err
	}
	request, giveUp := c.topicRequest(topic, queues), time.Now().Add(reportEvery+c.config.Timeout)
	for round := 0; ; round++ {
		r, err := c.lookUp(ctx, topic, nil)
		if err == nil {
			maps.DeleteFunc(missing, func(broker, _ string) bool { return r.masters[broker] != "" })
		} else if !errors.Is(err, ErrTopicNotFound) {
			return err
		}
		switch {
		case len(missing) == 0:
			c.routesOf(topic).latest.Store(r)
			return nil
		case round == 0:
			err = c.tell(ctx, slices.Collect(maps.Values(missing)), request)
		case time.Now().After(giveUp):
			err = fmt.Errorf("the name servers do not yet list it on %v", slices.Sorted(maps.Keys(missing)))
		default:
			err = c.pause(ctx, round-1)
		}
		if err != nil {
			return err
		}
	}
}

// DeleteTopic removes the topic and its messages from every master and name server.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	if err := c.checkTopic(topic); err != nil {
		return err
	}
	if err := c.deleteTopic(ctx, topic); err != nil {
		return fmt.Errorf("deleting topic %s: %w", topic, err)
	}
	return nil
}

func (c *Client) deleteTopic(ctx context.Context, topic string) error {
	if err := c.tellMasters(ctx, newRequest(remoting.DeleteTopicInBroker, "topic", c.qualify(topic))); err != nil {
		return err
	}
	defer c.routesOf(topic).latest.Store(nil)
	return c.tell(ctx, c.config.NameServers, newRequest(remoting.DeleteTopicInNameSrv, "topic", c.qualify(topic)))
}

// CreateGroup creates the consumer group on every master. An existing group keeps
// its offsets and its settings.
func (c *Client) CreateGroup(ctx context.Context, group string) error {
	if err := c.checkGroup(group); err != nil {
		return err
	}
	masters, err := c.masters(ctx)
	if err == nil {
		// A checked name needs no escaping.
		create := &remoting.Command{Code: remoting.CreateGroup, Body: []byte(`{"groupName":"` + c.qualify(group) + `"}`)}
		err = cmp.Or(each(slices.Collect(maps.Values(masters)), func(address string) error {
			exists, err := c.brokerKnowsGroup(ctx, linkKey{address: address}, c.qualify(group))
			if err == nil && !exists {
				_, err = c.call(ctx, linkKey{address: address}, create)
			}
			return err
		})...)
	}
	if err != nil {
		return fmt.Errorf("creating group %s: %w", group, err)
	}
	return nil
}

// brokerKnowsGroup must be sure of a no, since the request that creates a group also resets its settings.
func (c *Client) brokerKnowsGroup(ctx context.Context, broker linkKey, group string) (bool, error) {
	reply, err := c.call(ctx, broker, newRequest(remoting.GetGroupConfig, "group", group), remoting.GroupNotExist, remoting.NotSupported, remoting.SystemError)
	if err != nil {
		return false, err
	}
	if reply.Code == remoting.Success || reply.Code == remoting.GroupNotExist {
		return reply.Code == remoting.Success, nil
	}
	// A 4.x broker lacks that request, and early 5.x answers for a missing group as for any failure.
	if reply, err = c.call(ctx, broker, newRequest(remoting.GetAllGroupConfigs)); err != nil {
		return false, err
	}
	all, err := remoting.UnmarshalBody[struct{ SubscriptionGroupTable map[string]struct{} }](reply.Body)
	_, exists := all.SubscriptionGroupTable[group]
	return exists, err
}

// DeleteGroup removes the consumer group, its offsets and its retry topic from every master.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	if err := c.checkGroup(group); err != nil {
		return err
	}
	// 4.x and 5.x have different names for the one flag.
	err := c.tellMasters(ctx, newRequest(remoting.DeleteGroup, "groupName", c.qualify(group), "cleanOffset", "true", "removeOffset", "true"))
	if err == nil {
		err = c.deleteTopic(ctx, retryPrefix+group)
	}
	if err != nil {
		return fmt.Errorf("deleting group %s: %w", group, err)
	}
	return nil
}

// RetryBacklog counts the messages that wait in a group's retry topics, but not
// those whose retry delay has yet to end. Push consumers have one such topic. Pop
// consumers have one for each topic that they read, and it looks at those of the
// topics whose routes this client has found, so call Queues first.
func (c *Client) RetryBacklog(ctx context.Context, group string) (backlog int64, err error) {
	return c.countRetries(ctx, group, func(_ Queue, waiting Range) int64 { return waiting.Max - waiting.Min })
}

// RetriesBornBefore is [Client.RetryBacklog] for the messages that were first sent before a time. All
// count in a queue that cannot be read.
func (c *Client) RetriesBornBefore(ctx context.Context, group string, limit time.Time) (int64, error) {
	return c.countRetries(ctx, group, func(q Queue, waiting Range) (count int64) {
		_, err := c.Scan(ctx, group, q, waiting.Min, func(m *Message) bool {
			if m.Born().Before(limit) {
				count++
			}
			return true
		})
		if err != nil {
			return waiting.Max - waiting.Min
		}
		return count
	})
}

func (c *Client) countRetries(ctx context.Context, group string, count func(q Queue, waiting Range) int64) (backlog int64, _ error) {
	if err := c.checkGroup(group); err != nil {
		return 0, err
	}
	for _, topic := range c.retryTopics(group) {
		queues, err := c.Queues(ctx, topic)
		if errors.Is(err, ErrTopicNotFound) {
			continue
		}
		if err != nil {
			return 0, err
		}
		for _, q := range queues {
			offset, _, err := c.GroupOffset(ctx, group, q)
			if err != nil {
				return 0, err
			}
			held, err := c.Range(ctx, q)
			if err != nil {
				return 0, err
			}
			if from := max(offset, held.Min); from < held.Max {
				backlog += count(q, Range{from, held.Max})
			}
		}
	}
	return backlog, nil
}

func (c *Client) retryTopics(group string) []string {
	push := c.qualify(retryPrefix + group)
	names := []string{push}
	for _, topic := range c.routedTopics() {
		if !strings.HasPrefix(topic, retryPrefix) {
			// The broker's setting enableRetryTopicV2 chooses the sign.
			names = append(names, push+"_"+c.qualify(topic), push+"+"+c.qualify(topic))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// masters maps the name of every broker that has a master to its address.
func (c *Client) masters(ctx context.Context) (map[string]string, error) {
	return c.mastersIn(ctx, "")
}

func (c *Client) mastersIn(ctx context.Context, cluster string) (map[string]string, error) {
	reply, err := c.askNameServers(ctx, newRequest(remoting.GetClusterInfo))
	if err != nil {
		return nil, err
	}
	all, err := remoting.UnmarshalBody[struct{ BrokerAddrTable map[string]brokerData }](reply.Body)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(all.BrokerAddrTable, func(_ string, broker brokerData) bool { return cluster != "" && broker.Cluster != cluster })
	masters, err := mastersOf(slices.Collect(maps.Values(all.BrokerAddrTable)))
	switch {
	case err != nil || len(masters) > 0:
		return masters, err
	case cluster != "":
		return nil, fmt.Errorf("the name server lists no master in cluster %s: check its name, and that a broker is running", cluster)
	}
	return nil, errors.New("the name server lists no master: check that a broker is running")
}

func (c *Client) tellMasters(ctx context.Context, request *remoting.Command) error {
	masters, err := c.masters(ctx)
	if err != nil {
		return err
	}
	return c.tell(ctx, slices.Collect(maps.Values(masters)), request)
}

func (c *Client) tell(ctx context.Context, addresses []string, request *remoting.Command) error {
	return cmp.Or(each(addresses, func(address string) error {
		_, err := c.call(ctx, linkKey{address: address}, request)
		return err
	})...)
}

package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// WidenTopicIn adds queues to a topic on the masters of one cluster, or of all if its name is empty, until each has at
// least so many. It returns once they are in the route. It takes no queue away, and passes over a broker that
// lacks the topic or has closed it to readers or writers. A topic that it changes is no longer marked as ordered.
func (c *Client) WidenTopicIn(ctx context.Context, cluster, topic string, queuesPerBroker int) error {
	if err := c.checkTopicSize(topic, queuesPerBroker); err != nil {
		return err
	}
	if err := c.widenTopic(ctx, cluster, topic, queuesPerBroker); err != nil {
		return fmt.Errorf("adding queues to topic %s: %w", topic, err)
	}
	return nil
}

func (c *Client) widenTopic(ctx context.Context, cluster, topic string, queues int) error {
	giveUp := time.Now().Add(reportEvery + c.config.Timeout)
	for round := 0; ; round++ {
		r, err := c.freshRoute(ctx, topic)
		if err != nil {
			return err
		}
		sizes := r.sizesToReach(cluster, queues)
		brokers := slices.Sorted(maps.Keys(sizes))
		switch {
		case len(brokers) == 0:
			return nil
		case round == 0:
			err = cmp.Or(each(brokers, func(broker string) error {
				return c.tell(ctx, []string{r.masters[broker]}, c.topicRequest(topic, sizes[broker]))
			})...)
		case time.Now().After(giveUp):
			err = fmt.Errorf("the name servers do not yet list them on %v", brokers)
		default:
			err = c.pause(ctx, round-1)
		}
		if err != nil {
			return err
		}
	}
}

// sizesToReach returns the number of queues to ask of each broker that has too few.
func (r *route) sizesToReach(cluster string, queues int) map[string]int {
	readable, writable, sizes := countByBroker(r.readable), countByBroker(r.writable), map[string]int{}
	for broker, reads := range readable {
		if writes := writable[broker]; writes > 0 && min(reads, writes) < queues && (cluster == "" || r.clusters[broker] == cluster) {
			sizes[broker] = max(queues, reads, writes)
		}
	}
	return sizes
}

func countByBroker(queues []Queue) map[string]int {
	counts := map[string]int{}
	for _, q := range queues {
		counts[q.Broker]++
	}
	return counts
}

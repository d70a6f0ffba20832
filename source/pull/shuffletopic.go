package pull

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/rocketmq"
)

var notInTopicNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// shuffleTopic depends on the group and the stage alone, so that an administrator can create it beforehand.
func shuffleTopic(group, stage string) string {
	hash := sha256.Sum256([]byte(group + "\x00" + stage))
	return fmt.Sprintf("sluice-%.40s-%x", notInTopicNames.ReplaceAllString(group+"-"+stage, "_"), hash[:4])
}

// clustersOf returns the clusters that hold a topic. Others that share their name servers may belong to someone else.
func (c *conn) clustersOf(ctx context.Context, topic string) ([]string, error) {
	byBroker, err := c.client.Clusters(ctx, topic)
	return slices.Compact(slices.Sorted(maps.Values(byBroker))), err
}

// prepareShuffleTopics gives each broker enough queues for all partitions, so that any one can stand in for the rest.
// A job that names no number of partitions takes a topic that exists as it is.
func (c *conn) prepareShuffleTopics(ctx context.Context, topics []string, partitions int) error {
	// A misspelt source topic should leave nothing behind.
	clusters, err := c.clustersOf(ctx, c.Topic)
	if err != nil {
		return err
	}
	var refusals []error
	for _, topic := range topics {
		holding, err := c.clustersOf(ctx, topic)
		if err != nil && !errors.Is(err, rocketmq.ErrTopicNotFound) && !errors.Is(err, rocketmq.ErrDenied) {
			return err
		}
		holding = slices.DeleteFunc(holding, func(cluster string) bool { return !slices.Contains(clusters, cluster) })
		if len(holding) == 0 {
			for _, cluster := range clusters {
				refusals = append(refusals, c.createShuffleTopic(ctx, cluster, topic, shuffle.QueuesFor(partitions)))
			}
		} else if partitions > 0 {
			refusals = append(refusals, c.widenShuffleTopic(ctx, holding, topic, partitions))
		}
	}
	return errors.Join(refusals...)
}

func (c *conn) createShuffleTopic(ctx context.Context, cluster, topic string, queues int) error {
	if err := c.client.CreateTopicIn(ctx, cluster, topic, queues); err != nil {
		return fmt.Errorf("%w; have the shuffle's topic made, with this job's account allowed to send and read "+
			"(a proxy can take half a minute to see it): %s", err, c.updateCommand(cluster, topic, queues))
	}
	return nil
}

// widenShuffleTopic does without spare queues if it cannot have them.
func (c *conn) widenShuffleTopic(ctx context.Context, clusters []string, topic string, partitions int) error {
	var refusals []error
	for _, cluster := range clusters {
		if err := c.client.WidenTopicIn(ctx, cluster, topic, partitions); err != nil {
			refusals = append(refusals, fmt.Errorf("%w; have the shuffle's topic given a queue for each partition: %s", err, c.updateCommand(cluster, topic, partitions)))
		}
	}
	refused := errors.Join(refusals...)
	if refused == nil {
		return nil
	}
	if queues, err := c.usableQueues(ctx, topic, noneInUse); err != nil || len(queues) < partitions {
		return refused
	}
	c.log.Warn("a shuffle's topic has enough queues, but may have too few spares to retire a broker", "error", refused)
	return nil
}

func (c *conn) updateCommand(cluster, topic string, queues int) string {
	if c.Namespace != "" {
		topic = c.Namespace + "%" + topic
	}
	return fmt.Sprintf("mqadmin updateTopic -n NAME_SERVER -c %s -t %s -r %d -w %[3]d", cmp.Or(cluster, "CLUSTER"), topic, queues)
}

func noneInUse(string) bool { return false }

// usableQueues leaves out those of clusters that do not hold the source's topic, unless the job already has them.
func (c *conn) usableQueues(ctx context.Context, topic string, inUse func(id string) bool) ([]rocketmq.Queue, error) {
	own, err := c.clustersOf(ctx, c.Topic)
	if err != nil {
		return nil, err
	}
	clusterOf, err := c.client.Clusters(ctx, topic)
	if err != nil {
		return nil, err
	}
	queues, err := c.client.Queues(ctx, topic)
	return slices.DeleteFunc(queues, func(q rocketmq.Queue) bool {
		return !slices.Contains(own, clusterOf[q.Broker]) && !inUse(splitOf(q).ID)
	}), err
}

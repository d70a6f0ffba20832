package pull

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/shuffle"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

var _ shuffle.Carrier[string] = (*topic[string])(nil)

var notInTopicNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// shuffleTopic depends on the group and the stage alone, so that an administrator can create it beforehand.
func shuffleTopic(group, stage string) string {
	hash := sha256.Sum256([]byte(group + "\x00" + stage))
	return fmt.Sprintf("sluice-%.40s-%x", notInTopicNames.ReplaceAllString(group+"-"+stage, "_"), hash[:4])
}

func (t *topic[T]) OpenCarrying(ctx context.Context, job source.Job, stages []string) (source.Conn[T], map[string]shuffle.Channel, error) {
	topics := make([]string, len(stages))
	for i, stage := range stages {
		topics[i] = shuffleTopic(t.config.Group, stage)
	}
	c, err := connect(ctx, t.config, job, topics)
	if err != nil {
		return nil, nil, err
	}
	// The second attempt looks the route up again. After that the job retries, and shows the outage.
	producer, err := c.client.NewProducer(rocketmq.ProducerConfig{Attempts: 2})
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	channels := map[string]shuffle.Channel{}
	for i, stage := range stages {
		view := *c
		view.Topic, view.StopAtEnd, view.OutOfRange = topics[i], false, neverReset
		channels[stage] = &channel{typedConn[[]byte]{conn: &view, bodies: codec.Bytes()}, producer}
	}
	return &typedConn[T]{c, t.bodies, job.KeepBodies}, channels, nil
}

// createShuffleTopics gives each broker enough queues for all partitions, so that any one can stand in for the rest.
func (c *conn) createShuffleTopics(ctx context.Context, topics []string) error {
	// A misspelt source topic should leave nothing behind.
	if _, err := c.client.Queues(ctx, c.Topic); err != nil {
		return err
	}
	var refusals []error
	for _, topic := range topics {
		_, err := c.client.Queues(ctx, topic)
		if !errors.Is(err, rocketmq.ErrTopicNotFound) && !errors.Is(err, rocketmq.ErrDenied) {
			if err != nil {
				return err
			}
			continue
		}
		if err := c.client.CreateTopic(ctx, topic, shuffle.Partitions); err != nil {
			if c.Namespace != "" {
				topic = c.Namespace + "%" + topic
			}
			refusals = append(refusals, fmt.Errorf("%w; have the shuffle's topic made, with this job's account allowed to send and read "+
				"(a proxy can take half a minute to see it): "+
				"mqadmin updateTopic -n NAME_SERVER -c CLUSTER -t %s -r %d -w %[3]d", err, topic, shuffle.Partitions))
		}
	}
	return errors.Join(refusals...)
}

type channel struct {
	typedConn[[]byte]
	producer *rocketmq.Producer
}

func (c *channel) Queues(ctx context.Context) ([]source.Split, error) {
	queues, err := ask(ctx, func(ctx context.Context) ([]rocketmq.Queue, error) { return c.client.Queues(ctx, c.Topic) })
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(queues, func(a, b rocketmq.Queue) int { return cmp.Compare(a.ID, b.ID) })
	splits := make([]source.Split, len(queues))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lookups)
	for i, queue := range queues {
		group.Go(func() error {
			extent, err := ask(ctx, func(ctx context.Context) (rocketmq.Range, error) { return c.client.Range(ctx, queue) })
			splits[i] = splitOf(queue)
			splits[i].Start = extent.Max
			return err
		})
	}
	return splits, group.Wait()
}

func (c *channel) Send(ctx context.Context, split source.Split, chunks [][]byte) error {
	queue, err := c.queueOf(split)
	if err != nil {
		return err
	}
	messages := make([]rocketmq.Outgoing, len(chunks))
	for i, chunk := range chunks {
		messages[i].Body = chunk
	}
	_, err = c.producer.SendTo(ctx, queue, messages...)
	if errors.Is(err, rocketmq.ErrInvalid) {
		return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
	}
	return c.withWayOut(err, queue.Broker)
}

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

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/flow/shuffle"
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
		channels[stage] = &channel{typedConn[[]byte]{conn: &view, bodies: codec.Bytes()}, producer, c.Topic}
	}
	return &typedConn[T]{c, t.bodies, job.KeepBodies}, channels, nil
}

// clustersOf returns the clusters that hold a topic. Others that share their name servers may belong to someone else.
func (c *conn) clustersOf(ctx context.Context, topic string) ([]string, error) {
	byBroker, err := c.client.Clusters(ctx, topic)
	return slices.Compact(slices.Sorted(maps.Values(byBroker))), err
}

// createShuffleTopics gives each broker enough queues for all partitions, so that any one can stand in for the rest.
func (c *conn) createShuffleTopics(ctx context.Context, topics []string) error {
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
		if slices.ContainsFunc(holding, func(cluster string) bool { return slices.Contains(clusters, cluster) }) {
			continue
		}
		for _, cluster := range clusters {
			refusals = append(refusals, c.createShuffleTopic(ctx, cluster, topic))
		}
	}
	return errors.Join(refusals...)
}

func (c *conn) createShuffleTopic(ctx context.Context, cluster, topic string) error {
	err := c.client.CreateTopicIn(ctx, cluster, topic, shuffle.Partitions)
	if err == nil {
		return nil
	}
	if c.Namespace != "" {
		topic = c.Namespace + "%" + topic
	}
	return fmt.Errorf("%w; have the shuffle's topic made, with this job's account allowed to send and read "+
		"(a proxy can take half a minute to see it): "+
		"mqadmin updateTopic -n NAME_SERVER -c %s -t %s -r %d -w %[4]d", err, cmp.Or(cluster, "CLUSTER"), topic, shuffle.Partitions)
}

type channel struct {
	typedConn[[]byte]
	producer    *rocketmq.Producer
	sourceTopic string
}

// usableQueues leaves out those of clusters that do not hold the source's topic, unless the job already has them.
func (c *channel) usableQueues(ctx context.Context, inUse func(id string) bool) ([]rocketmq.Queue, error) {
	own, err := c.clustersOf(ctx, c.sourceTopic)
	if err != nil {
		return nil, err
	}
	clusterOf, err := c.client.Clusters(ctx, c.Topic)
	if err != nil {
		return nil, err
	}
	queues, err := c.client.Queues(ctx, c.Topic)
	return slices.DeleteFunc(queues, func(q rocketmq.Queue) bool {
		return !slices.Contains(own, clusterOf[q.Broker]) && !inUse(splitOf(q).ID)
	}), err
}

func (c *channel) Queues(ctx context.Context, inUse func(id string) bool) ([]source.Split, error) {
	queues, err := ask(ctx, func(ctx context.Context) ([]rocketmq.Queue, error) { return c.usableQueues(ctx, inUse) })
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

func (c *channel) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[[]byte], error) {
	r, err := c.typedConn.Read(ctx, split, offset)
	if err != nil {
		return nil, err
	}
	return chunkReader{r.(*reader[[]byte]), split.Start}, nil
}

// rereadChunks is far more than a queue has unconfirmed, since each task waits after one request.
const rereadChunks = 4096

// A chunkReader goes back if its queue loses its end. A master shows chunks before it has confirmed them, and after
// a failover they are sent again at other offsets. The job drops those that it has seen, and stops at a gap.
type chunkReader struct {
	*reader[[]byte]
	start int64
}

func (r chunkReader) Next(ctx context.Context, batch *source.Batch[[]byte]) error {
	err := r.reader.Next(ctx, batch)
	lost, ok := errors.AsType[*rocketmq.OffsetError](err)
	if !ok || lost.Offset < lost.Range.Min {
		return err
	}
	end := min(lost.Offset, lost.Range.Max)
	batch.Next = max(end-rereadChunks, lost.Range.Min, min(r.start, end))
	r.next = batch.Next
	r.proofs.begin(rocketmq.Proof{})
	return r.seek(ctx, batch.Next)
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
	return c.outcome(err, queue.Broker)
}

func (c *channel) outcome(err error, broker string) error {
	if unconfirmed, ok := errors.AsType[*rocketmq.UnconfirmedError](err); ok {
		return &shuffle.Unconfirmed{Err: err, Resume: func(ctx context.Context) error {
			_, err := unconfirmed.Resume(ctx)
			return c.outcome(err, broker)
		}}
	}
	if errors.Is(err, rocketmq.ErrInvalid) {
		return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
	}
	return c.withWayOut(err, broker)
}

// Package producer sends records to RocketMQ topics in batches, exactly once.
//
// Each checkpoint fixes the queue and the id of its messages. After a send whose outcome is unknown,
// as after a crash, the sink waits until the broker has flushed and replicated its log, reads the queue
// back and sends only what is missing. A broker cannot fence a sender, so a frozen process can still repeat
// one batch for each queue. Those repeats have the same ids, and Sluice's pull source drops them.
package producer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/outgoing"
	"github.com/sluice/sluice/sink/internal/place"
	"github.com/sluice/sluice/sink/internal/refcount"
)

// Config says where messages go. NameServers and Topic are required.
type Config struct {
	// These six are those of [rocketmq.Config]. The cluster need not be the source's.
	NameServers []string
	Namespace   string
	NamespaceV2 string
	Credentials rocketmq.Credentials
	TLS         *tls.Config
	Timeout     time.Duration

	// Topic takes the messages that name none. A record may also choose one of OtherTopics.
	Topic       string
	OtherTopics []string
	// Delayed lets records set a time of delivery. Such messages cannot be read back, so it makes the sink at least once.
	Delayed bool
	// ReadBackGroup is the consumer group in whose name queues are read back, "sluice-read-back" by default.
	// The sink keeps its markers there, but neither joins it nor moves its offsets in the topics' queues.
	ReadBackGroup string
	// MaxBodyBytes and BatchSize are those of [rocketmq.ProducerConfig].
	MaxBodyBytes, BatchSize int
	// RetiredBrokers names brokers that are gone for good. The message groups are spread anew over the rest.
	// Messages that were waiting for them go to others, and may be repeats.
	RetiredBrokers []string
}

// New returns a sink that makes each message's body with a codec. The envelope function, which may be
// nil, gives the rest: any field of the message but Body and ID. Messages of one group keep their order.
func New[T any](config Config, bodies codec.Codec[T], envelope func(T) (rocketmq.Outgoing, error)) sink.Sink[T] {
	config.ReadBackGroup = cmp.Or(config.ReadBackGroup, "sluice-read-back")
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 4<<20)
	c := &cluster{Config: config, topics: append([]string{config.Topic}, config.OtherTopics...)}
	return topics[T]{c, &outgoing.Encoder[T]{Bodies: bodies, Envelope: envelope, Topics: c.topics, Delayed: config.Delayed, MaxBodyBytes: config.MaxBodyBytes}}
}

type topics[T any] struct {
	*cluster
	*outgoing.Encoder[T]
}

func (t topics[T]) Describe() (sink.Info, error) {
	client, err := t.connect(nil)
	if err == nil {
		_, err = t.producer(client, rocketmq.ProducerConfig{})
		err = errors.Join(err, client.Close())
	}
	return sink.Info{Kind: "rocketmq", Target: place.On(t.Namespace+t.NamespaceV2+" "+t.Topic, t.NameServers...), ExactlyOnce: !t.cluster.Delayed, Timeout: t.Timeout}, errors.Join(err, t.Validate())
}

// A cluster is what a sink's writers share.
type cluster struct {
	Config
	topics []string
	// noBatches is set once a server has refused a batch and taken all of its messages singly.
	noBatches atomic.Bool
	fallbacks atomic.Int64
	client    refcount.Value[*rocketmq.Client]
}

func (c *cluster) connect(log *slog.Logger) (*rocketmq.Client, error) {
	return rocketmq.NewClient(rocketmq.Config{
		NameServers: c.NameServers, Namespace: c.Namespace, NamespaceV2: c.NamespaceV2, Credentials: c.Credentials, TLS: c.TLS, Timeout: c.Timeout, Logger: log,
	})
}

func (c *cluster) producer(client *rocketmq.Client, config rocketmq.ProducerConfig) (*rocketmq.Producer, error) {
	config.MaxBodyBytes, config.BatchSize = c.MaxBodyBytes, cmp.Or(config.BatchSize, c.BatchSize)
	return client.NewProducer(config)
}

func (c *cluster) Check(ctx context.Context, job sink.Job) error {
	client, err := c.connect(job.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	for _, topic := range c.topics {
		err := c.checkTopic(ctx, client, topic, job)
		for _, lasting := range []error{rocketmq.ErrTopicNotFound, rocketmq.ErrGroupNotFound, rocketmq.ErrDenied, rocketmq.ErrUnsupported, rocketmq.ErrInvalid} {
			if errors.Is(err, lasting) {
				return fmt.Errorf("%w: %w", sink.ErrPermanent, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) checkTopic(ctx context.Context, client *rocketmq.Client, topic string, job sink.Job) error {
	producer, err := c.producer(client, rocketmq.ProducerConfig{})
	if err != nil {
		return err
	}
	if c.Delayed {
		return producer.Check(ctx, rocketmq.Outgoing{Topic: topic, DeliverAt: time.Now()})
	}
	if err := producer.Check(ctx, rocketmq.Outgoing{Topic: topic}); err != nil || job.AtLeastOnce {
		return err
	}
	queues, err := client.WritableQueues(ctx, topic)
	for _, q := range queues {
		_, err = client.Scan(ctx, c.ReadBackGroup, q, math.MaxInt64, func(*rocketmq.Message) bool { return false })
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("the sink must be able to read topic %s back as the group %s, unless delivery is at least once: %w", topic, c.ReadBackGroup, err)
}

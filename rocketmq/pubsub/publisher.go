package pubsub

import (
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/rocketmq"
)

// PublisherConfig describes a [Publisher]. Only the cluster's name servers are required.
type PublisherConfig struct {
	Cluster  rocketmq.Config
	Producer rocketmq.ProducerConfig
}

// A Publisher sends to topics that exist.
type Publisher struct {
	client   *rocketmq.Client
	producer *rocketmq.Producer
}

var _ message.Publisher = (*Publisher)(nil)

// NewPublisher checks the configuration. It connects only when first used.
func NewPublisher(config PublisherConfig) (*Publisher, error) {
	client, err := rocketmq.NewClient(config.Cluster)
	if err != nil {
		return nil, err
	}
	producer, err := client.NewProducer(config.Producer)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return &Publisher{client, producer}, nil
}

// Publish returns once the brokers have stored every message, under the context of the first. After an error, some may have been stored.
func (p *Publisher) Publish(topic string, messages ...*message.Message) error {
	if len(messages) == 0 {
		return nil
	}
	outgoing := make([]rocketmq.Outgoing, len(messages))
	for i, m := range messages {
		outgoing[i] = toOutgoing(topic, m)
	}
	_, err := p.producer.Send(messages[0].Context(), outgoing...)
	return err
}

// Close fails the calls that are in progress, and later ones.
func (p *Publisher) Close() error { return p.client.Close() }

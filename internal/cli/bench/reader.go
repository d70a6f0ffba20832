package bench

import (
	"context"
	"time"

	"github.com/sluice/sluice/rocketmq"
)

// A Consumer is a way to read a topic.
type Consumer string

// Simple and Push go through a proxy.
const (
	Pull   Consumer = "pull"
	Simple Consumer = "simple"
	Push   Consumer = "push"
)

// A Message is valid only during the call that shows it. Its Queue is zero if its place is unknown.
type Message struct {
	Queue  rocketmq.Queue
	Offset int64
	Body   []byte
}

// A Reading is what one consumer is to read, and whom to tell.
type Reading struct {
	Cluster  rocketmq.Config
	Endpoint string
	// Topic and Group have their namespace. A message's Queue has only its broker and id filled in.
	Topic, Group string
	From         map[rocketmq.Queue]int64
	// Started says that the consumer has joined its group. Both functions are safe for concurrent use.
	Started func()
	See     func(Message)
}

// A Reader is a consumer with its default settings.
type Reader struct {
	// Read goes on until the context ends. It then returns the trouble that it was in, if any.
	Read func(context.Context, Reading) error
	// Lingers is how long after that a broker may still act on its requests.
	Lingers time.Duration
	// CheckEndpoint does no I/O. It is nil for a reader that needs no proxy.
	CheckEndpoint func(string) error
}

// Readers has Simple and Push only in a program that imports package proxied, since they link gRPC.
var Readers = map[Consumer]Reader{
	// A pull is held for 15 s, and a broker looks at those every 5 s.
	Pull: {Read: readByPull, Lingers: 22 * time.Second},
}

func readByPull(ctx context.Context, r Reading) error {
	client, err := rocketmq.NewClient(r.Cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	// An abandoned heartbeat could land after the group's removal, and create it again.
	consumer, err := client.NewPullConsumer(context.WithoutCancel(ctx), rocketmq.PullConfig{Group: r.Group, Topics: map[string]rocketmq.Filter{r.Topic: {}}})
	if err != nil {
		return err
	}
	r.Started()
	for q, offset := range r.From {
		q.Topic = r.Topic
		if err := consumer.AssignAt(ctx, q, rocketmq.AtOffset(offset)); err != nil {
			return err
		}
	}
	for {
		batch, err := consumer.Poll(ctx)
		if err != nil {
			return err
		}
		q := rocketmq.Queue{Broker: batch.Queue.Broker, ID: batch.Queue.ID}
		for i := range batch.Messages {
			r.See(Message{q, batch.Messages[i].Offset, batch.Messages[i].Body})
		}
		batch.Release()
	}
}

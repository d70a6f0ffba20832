package rocketmq_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	check(err)
	defer cluster.Close()

	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: cluster.NameServers()})
	check(err)
	defer client.Close()
	check(client.CreateTopic(ctx, "orders", 1))

	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	check(err)
	_, err = producer.Send(ctx,
		rocketmq.Outgoing{Topic: "orders", Tag: "paid", Body: []byte("tea")},
		rocketmq.Outgoing{Topic: "orders", Tag: "cancelled", Body: []byte("coffee")},
		rocketmq.Outgoing{Topic: "orders", Tag: "paid", Body: []byte("cake")},
	)
	check(err)

	consumer, err := client.NewPullConsumer(ctx, rocketmq.PullConfig{
		Group:  "billing",
		Topics: map[string]rocketmq.Filter{"orders": {Tags: "paid"}},
	})
	check(err)
	queues, err := client.Queues(ctx, "orders")
	check(err)
	check(consumer.Assign(ctx, queues...))

	batch, err := consumer.Poll(ctx)
	check(err)
	for _, message := range batch.Messages {
		fmt.Println(message.Offset, string(message.Body))
	}
	check(consumer.Commit(ctx, map[rocketmq.Queue]int64{batch.Queue: batch.Next}))
	batch.Release()

	committed, _, err := consumer.Committed(ctx, queues[0])
	check(err)
	fmt.Println("committed", committed)
	// Output:
	// 0 tea
	// 2 cake
	// committed 3
}

// Each queue has a goroutine, which ends when the queue is revoked. Another copy
// of the process would take two of the four queues, and repeat no message.
func ExamplePullConsumer_Subscribe() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	check(err)
	defer cluster.Close()
	cluster.CreateTopic("orders", 4)
	cluster.Broker("broker-a").Append("orders", 2, rocketmqtest.Message{Body: []byte("tea")})

	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: cluster.NameServers()})
	check(err)
	defer client.Close()
	consumer, err := client.NewPullConsumer(ctx, rocketmq.PullConfig{Group: "billing", Topics: map[string]rocketmq.Filter{"orders": {}}})
	check(err)

	orders := make(chan string)
	read := func(ctx context.Context, q rocketmq.Queue) {
		for {
			batch, err := consumer.PollQueue(ctx, q)
			if errors.Is(err, rocketmq.ErrRevoked) {
				return
			}
			check(err)
			for _, message := range batch.Messages {
				orders <- string(message.Body)
			}
			batch.Release()
		}
	}
	readers := map[rocketmq.Queue]*sync.WaitGroup{}
	check(consumer.Subscribe(ctx, rocketmq.SubscribeConfig{
		OnAssigned: func(ctx context.Context, starts map[rocketmq.Queue]int64) {
			for q := range starts {
				readers[q] = new(sync.WaitGroup)
				readers[q].Go(func() { read(ctx, q) })
			}
		},
		OnRevoked: func(ctx context.Context, polled map[rocketmq.Queue]int64) {
			for q := range polled {
				readers[q].Wait()
			}
			if err := consumer.Commit(ctx, polled); err != nil {
				log.Println("the next owner will repeat messages:", err)
			}
		},
	}))

	fmt.Println(<-orders)
	check(consumer.Close())
	committed, _ := cluster.Broker("broker-a").GroupOffset("billing", "orders", 2)
	fmt.Println("committed", committed)
	// Output:
	// tea
	// committed 1
}

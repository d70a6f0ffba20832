package rocketmq_test

import (
	"context"
	"fmt"
	"log"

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

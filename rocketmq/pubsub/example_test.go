package pubsub_test

import (
	"context"
	"fmt"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/pubsub"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	servers := must(rocketmqtest.Start(rocketmqtest.Config{}))
	defer servers.Close()
	servers.CreateTopic("greetings", 4)
	cluster := rocketmq.Config{NameServers: servers.NameServers()}

	publisher := must(pubsub.NewPublisher(pubsub.PublisherConfig{Cluster: cluster}))
	defer publisher.Close()
	fmt.Println(publisher.Publish("greetings", message.NewMessage(watermill.NewUUID(), []byte("hello"))))

	subscriber := must(pubsub.NewSubscriber(pubsub.SubscriberConfig{Cluster: cluster, Group: "reader"}))
	defer subscriber.Close()
	m := <-must(subscriber.Subscribe(context.Background(), "greetings"))
	fmt.Printf("%s\n", m.Payload)
	m.Ack()
	// Output:
	// <nil>
	// hello
}

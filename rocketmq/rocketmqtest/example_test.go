package rocketmqtest_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// The broker is busy at the first send, and the producer tries again.
func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("orders", 1)
	var sends atomic.Int32
	cluster.Intercept(func(r rocketmqtest.Request) rocketmqtest.Fault {
		if r.Kind == rocketmqtest.Send && sends.Add(1) == 1 {
			return rocketmqtest.Fail(2, "busy")
		}
		return rocketmqtest.Fault{}
	})

	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: cluster.NameServers()})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	producer, err := client.NewProducer(rocketmq.ProducerConfig{})
	if err != nil {
		panic(err)
	}
	if _, err := producer.Send(context.Background(), rocketmq.Outgoing{Topic: "orders", Body: []byte("tea")}); err != nil {
		panic(err)
	}
	fmt.Println(sends.Load(), "sends,", len(cluster.Broker("broker-a").Messages("orders", 0)), "stored")
	// Output: 2 sends, 1 stored
}

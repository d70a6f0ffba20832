package pull_test

import (
	"context"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/pull"
)

// A job takes over from an older consumer group, and reads only the messages with one tag.
func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("orders", 1)
	broker := cluster.Broker("broker-a")
	broker.Append("orders", 0,
		rocketmqtest.Message{Tag: "paid", Body: []byte("tea")},
		rocketmqtest.Message{Tag: "cancelled", Body: []byte("coffee")},
		rocketmqtest.Message{Tag: "paid", Body: []byte("cake")},
	)
	broker.SetGroupOffset("old-billing", "orders", 0, 1)

	paid := pull.New(pull.Config{
		NameServers: cluster.NameServers(),
		Topic:       "orders",
		Group:       "billing",
		Filter:      rocketmq.Filter{Tags: "paid"},
		Start:       pull.GroupOffsets("old-billing", pull.Earliest()),
		StopAtEnd:   true,
	}, codec.String())
	p := pipelines.New(pipelines.Config{Name: "billing", Store: memory.New()})
	pipelines.To(pipelines.From(p, "orders", paid), "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: cake
}

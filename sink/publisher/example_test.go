package publisher_test

import (
	"context"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/publisher"
	"github.com/sluice/sluice/source/pull"
)

func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("greetings", 1)
	cluster.Brokers()[0].Append("greetings", 0, rocketmqtest.Message{Body: []byte("hello")})
	bus := gochannel.NewGoChannel(gochannel.Config{Persistent: true}, nil)
	defer bus.Close()

	p := pipelines.New(pipelines.Config{Name: "bridge", Store: memory.New()})
	topic := pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "greetings", Group: "bridge", StopAtEnd: true}, codec.String())
	pipelines.To(pipelines.From(p, "in", topic), "out", publisher.New(publisher.Config{Publisher: bus, Topic: "copies"}, codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	copies, err := bus.Subscribe(context.Background(), "copies")
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s\n", (<-copies).Payload)
	// Output: hello
}

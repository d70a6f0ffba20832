package memory_test

import (
	"context"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/pull"
)

// A job that leaves no file behind.
func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("greetings", 1)
	cluster.Broker("broker-a").Append("greetings", 0, rocketmqtest.Message{Body: []byte("hello")})

	p := pipelines.New(pipelines.Config{Name: "peek", Store: memory.New()})
	topic := pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "greetings", Group: "peek", StopAtEnd: true}, codec.String())
	pipelines.To(pipelines.From(p, "in", topic), "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: hello
}

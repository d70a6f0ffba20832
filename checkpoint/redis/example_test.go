package redis_test

import (
	"context"

	"github.com/alicebob/miniredis/v2"

	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/pull"
)

// Every process that runs this job with the same Redis takes a share of its queues.
func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("greetings", 8)
	cluster.Broker("broker-a").Append("greetings", 5, rocketmqtest.Message{Body: []byte("hello")})
	topic := pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "greetings", Group: "copy", StopAtEnd: true}, codec.String())

	p := pipelines.New(pipelines.Config{Name: "copy", Store: redis.New("redis://" + server.Addr())})
	pipelines.To(pipelines.From(p, "in", topic), "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: hello
}

package gostreams_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/reugn/go-streams/flow"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/gostreams"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/stdout"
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

	ctx := context.Background()
	topic := pull.New(pull.Config{NameServers: cluster.NameServers(), Topic: "greetings", Group: "shout", StopAtEnd: true}, codec.String())
	in := gostreams.NewSource(ctx, pipelines.Config{Name: "shout", Store: memory.New()}, topic)
	out := gostreams.NewSink(ctx, pipelines.Config{Name: "shout"}, stdout.New(codec.String()))
	in.Via(flow.NewMap(func(e gostreams.Element[string]) gostreams.Element[string] {
		return gostreams.With(e, strings.ToUpper(e.Value))
	}, 1)).To(out)
	fmt.Println(in.Err(), out.Err())
	// Output:
	// HELLO
	// <nil> <nil>
}

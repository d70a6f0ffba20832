package producer_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
	"github.com/sluice/sluice/sink/producer"
	"github.com/sluice/sluice/source/file"
)

// Each shop's orders keep their order, as one message group.
func Example() {
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	cluster.CreateTopic("orders", 1)
	type order struct {
		Shop  string
		Cents int
	}
	input := file.CSV[order](file.Config{Path: "-", Stdin: strings.NewReader("shop,cents\ntea,300\ntea,450")})
	envelope := func(o order) (rocketmq.Outgoing, error) { return rocketmq.Outgoing{Tag: "paid", Group: o.Shop}, nil }
	topic := producer.New(producer.Config{NameServers: cluster.NameServers(), Topic: "orders"}, codec.JSON[order](), envelope)

	p := pipelines.New(pipelines.Config{Name: "load"})
	pipelines.To(pipelines.From(p, "orders", input), "out", topic)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}

	for _, m := range cluster.Broker("broker-a").Messages("orders", 0) {
		fmt.Printf("%s %s %s\n", m.Tag, m.Group, m.Body)
	}
	// Output:
	// paid tea {"Shop":"tea","Cents":300}
	// paid tea {"Shop":"tea","Cents":450}
}

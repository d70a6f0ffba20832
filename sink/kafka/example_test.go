package kafka_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/kafka"
	"github.com/sluice/sluice/source/file"
)

func Example() {
	cluster, err := kfake.NewCluster(kfake.SeedTopics(4, "words")) // stands in for Kafka
	if err != nil {
		panic(err)
	}
	defer cluster.Close()
	keyed := func(word string) (kafka.Envelope, error) { return kafka.Envelope{Key: word[:1]}, nil }
	topic := kafka.New(kafka.Config{Brokers: cluster.ListenAddrs(), Topic: "words"}, codec.String(), keyed)

	p := pipelines.New(pipelines.Config{Name: "bridge"})
	pipelines.To(pipelines.From(p, "words", file.Lines(file.Config{Path: "-", Stdin: strings.NewReader("tea\ncake")}, codec.String())), "out", topic)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	fmt.Println(p.Health().Written, "committed")
	// Output: 2 committed
}

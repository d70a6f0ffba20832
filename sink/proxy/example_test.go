package proxy_test

import (
	"context"
	"os"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
	"github.com/sluice/sluice/sink/proxy"
	"github.com/sluice/sluice/source/file"
)

// This needs a RocketMQ 5 proxy. It sends each line of standard input.
func Example() {
	account := rocketmq.Credentials{AccessKey: os.Getenv("ROCKETMQ_ACCESS_KEY"), SecretKey: os.Getenv("ROCKETMQ_SECRET_KEY")}
	topic := proxy.New(proxy.Config{Endpoint: "localhost:8081", Credentials: account, Topic: "logs"}, codec.Bytes(), nil)

	p := pipelines.New(pipelines.Config{Name: "ship"})
	pipelines.To(pipelines.From(p, "lines", file.Lines(file.Config{Path: "-"}, codec.Bytes())), "out", topic)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}

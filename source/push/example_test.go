package push_test

import (
	"context"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/push"
)

// This needs a RocketMQ 5 proxy.
func Example() {
	emails := push.New(push.Config{
		Endpoint:    "localhost:8081",
		NameServers: []string{"localhost:9876"},
		Topic:       "emails",
		Group:       "mailer",
		Concurrency: 50,
	}, codec.String())

	p := pipelines.New(pipelines.Config{Name: "mailer"})
	pipelines.To(pipelines.From(p, "emails", emails), "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}

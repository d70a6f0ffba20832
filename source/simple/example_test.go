package simple_test

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/simple"
)

// This needs a RocketMQ 5 proxy. A message that fails returns after 10 s, and from then on after a minute.
func Example() {
	config := simple.Config{Endpoint: "localhost:8081", Topic: "hooks", Group: "caller", RateLimit: 100, Backoff: []time.Duration{10 * time.Second, time.Minute}}

	p := pipelines.New(pipelines.Config{Name: "caller"})
	hooks := pipelines.From(p, "hooks", simple.New(config, codec.WithMetadata(codec.String())))
	tries := operators.Map(hooks, "describe", func(m codec.Message[string]) (string, error) {
		return fmt.Sprintf("attempt %d at %s", m.Attempt, m.Value), nil
	})
	pipelines.To(tries, "out", stdout.New(codec.String()))
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
}

// Command notify is notify.yaml as a Go program: each large order becomes one line. It needs a 5.x proxy.
// With -push it is a push consumer in place of a simple one, and the two can share the group.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

type order struct {
	Shop  string `json:"shop"`
	SKU   string `json:"sku"`
	Cents int64  `json:"cents"`
}

func isLarge(m codec.Message[order]) (bool, error) { return m.Value.Cents >= 10000, nil }

func describe(m codec.Message[order]) (string, error) {
	return fmt.Sprintf("%s sold %s (attempt %d)", m.Value.Shop, m.Value.SKU, m.Attempt), nil
}

func run(pushed bool) error {
	endpoint := cmp.Or(os.Getenv("ENDPOINT"), "127.0.0.1:8081")
	nameServers := []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")}
	bodies := codec.WithMetadata(codec.JSON[order]())
	topic := simple.New(simple.Config{Endpoint: endpoint, NameServers: nameServers, Topic: "orders", Group: "notify-go"}, bodies)
	if pushed {
		topic = push.New(push.Config{Endpoint: endpoint, NameServers: nameServers, Topic: "orders", Group: "notify-go"}, bodies)
	}

	p := pipelines.New(pipelines.Config{Name: "notify-go"})
	large := operators.Filter(pipelines.From(p, "orders", topic), "large", isLarge)
	pipelines.To(operators.Map(large, "lines", describe), "out", stdout.New(codec.String()))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return p.Run(ctx)
}

func main() {
	pushed := flag.Bool("push", false, "read as a push consumer")
	flag.Parse()
	if err := run(*pushed); err != nil {
		log.Fatal(err)
	}
}

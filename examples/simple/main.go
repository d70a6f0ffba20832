// Command simple is a worker that takes orders in batches.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/source/simple"
)

type order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := work(ctx); ctx.Err() == nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context) error {
	endpoint := cmp.Or(os.Getenv("ENDPOINT"), "127.0.0.1:8081")
	servers := []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")}
	config := simple.Config{Endpoint: endpoint, NameServers: servers, Topic: "orders", Group: "billing"}
	consumer, err := simple.NewConsumer(ctx, config, codec.JSON[order]())
	if err != nil {
		return err
	}
	defer consumer.Close()
	for {
		batch, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		for _, m := range batch {
			fmt.Println("billed", m.Value.ID, m.Value.Cents)
		}
		if err := consumer.Ack(ctx, batch...); err != nil {
			log.Print(err) // Those messages will come again.
		}
	}
}

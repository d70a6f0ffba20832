// Command push is a service that is called for each order.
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
	"github.com/sluice/sluice/source/push"
)

type order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	endpoint := cmp.Or(os.Getenv("ENDPOINT"), "127.0.0.1:8081")
	servers := []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")}
	config := push.Config{Endpoint: endpoint, NameServers: servers, Topic: "orders", Group: "mailer"}
	err := push.Listen(ctx, config, codec.JSON[order](), func(_ context.Context, m codec.Message[order]) error {
		_, err := fmt.Println("mailed", m.Value.ID, "at attempt", m.Attempt)
		return err // which has the message delivered again
	})
	if err != nil {
		log.Fatal(err)
	}
}

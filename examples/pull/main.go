// Command pull is the shortest pull job. It prints each order, and goes on from its checkpoint after a restart.
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source/pull"
)

type order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	servers := []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")}
	topic := pull.New(pull.Config{NameServers: servers, Topic: "orders", Group: "ledger"}, codec.JSON[order]())
	p := pipelines.New(pipelines.Config{Name: "ledger"})
	pipelines.To(pipelines.From(p, "orders", topic), "out", stdout.New(codec.JSON[order]()))
	err := p.Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
}

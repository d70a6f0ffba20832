// Command enrich adds to each purchase its customer's name and tier, from the Redis at REDIS. A message that
// cannot be decoded goes to dead/, and an outage of Redis only holds the job up.
// To see it work on an embedded broker: go test -v ./examples/enrich
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/redis"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/pull"
)

type purchase struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
}

// A customer is stored as JSON under the key "customer:ID".
type customer struct {
	Name string `json:"name"`
	Tier string `json:"tier"`
}

type row struct {
	Purchase string `json:"purchase"`
	Known    bool   `json:"known"`
	Name     string `json:"name,omitempty"`
	Tier     string `json:"tier,omitempty"`
}

func toRow(j operators.Joined[purchase, customer]) (row, error) {
	return row{j.Left.ID, j.Matched, j.Right.Name, j.Right.Tier}, nil
}

func run(ctx context.Context) error {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "purchases",
		Group:       "enrich",
	}, codec.JSON[purchase]())
	client := goredis.NewClient(&goredis.Options{Addr: cmp.Or(os.Getenv("REDIS"), "127.0.0.1:6379"), ContextTimeoutEnabled: true})
	defer client.Close()

	p := pipelines.New(pipelines.Config{Name: "enrich"})
	enriched := operators.Lookup(pipelines.From(p, "purchases", topic), "customers", operators.LookupConfig{},
		func(p purchase) string { return p.Customer }, redis.Get(client, "customer:", codec.JSON[customer]()))
	pipelines.To(operators.Map(enriched, "rows", toRow), "out", file.JSONLines[row](file.Config{Path: "out", RollAfter: time.Second}))
	pipelines.DeadLetters(p, "dead", file.JSONLines[pipelines.DeadLetter](file.Config{Path: "dead", RollAfter: time.Second}))
	return p.Run(ctx)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

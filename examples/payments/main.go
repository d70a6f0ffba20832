// Command payments joins each order with the payments made for it within 15 minutes, from another topic.
// An order that has none gets a row too. To see it work on an embedded broker: go test -v ./examples/payments
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/pull"
)

type order struct {
	ID    string    `json:"id"`
	Cents int64     `json:"cents"`
	At    time.Time `json:"at"`
}

type payment struct {
	ID    string    `json:"id"`
	Order string    `json:"order"`
	At    time.Time `json:"at"`
}

type row struct {
	Order   string `json:"order"`
	Cents   int64  `json:"cents"`
	Paid    bool   `json:"paid"`
	Payment string `json:"payment,omitempty"`
}

func toRow(j operators.Joined[order, payment]) (row, error) {
	return row{j.Left.ID, j.Left.Cents, j.Matched, j.Right.ID}, nil
}

// read adds a topic whose messages may be a minute out of order.
func read[T any](p *pipelines.Pipeline, name string, at func(T) (time.Time, error)) pipelines.Stream[T] {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       name,
		Group:       "payments",
	}, codec.JSON[T]())
	return pipelines.From(p, name, topic, pipelines.EventTime(at, time.Minute))
}

func run(ctx context.Context) error {
	// A payment for an order that was already reported unpaid is late, and stops the job.
	p := pipelines.New(pipelines.Config{Name: "payments", DropLateRecords: false})
	orders := read(p, "orders", func(o order) (time.Time, error) { return o.At, nil })
	payments := read(p, "payments", func(p payment) (time.Time, error) { return p.At, nil })
	joined := operators.IntervalJoin(
		operators.KeyBy(orders, func(o order) string { return o.ID }),
		operators.KeyBy(payments, func(p payment) string { return p.Order }),
		"join", operators.Left, 0, 15*time.Minute)
	pipelines.To(operators.Map(joined, "rows", toRow), "out", file.JSONLines[row](file.Config{Path: "out", RollAfter: time.Second}))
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

// Command totals is totals.yaml as a Go program: revenue for each shop and 10 seconds of event time.
// Kill it whenever you like and start it again; the rows in out/ come out the same.
package main

import (
	"cmp"
	"context"
	"errors"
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
	Shop   string `json:"shop"`
	Status string `json:"status"`
	Cents  int64  `json:"cents"`
	TS     int64  `json:"ts"`
}

type revenue struct{ Cents, Orders int64 }

type row struct {
	Shop   string    `json:"shop"`
	Start  time.Time `json:"window_start"`
	End    time.Time `json:"window_end"`
	Cents  int64     `json:"cents"`
	Orders int64     `json:"orders"`
}

func placed(o order) (time.Time, error) {
	if o.TS == 0 {
		return time.Time{}, errors.New("the order has no ts")
	}
	return time.UnixMilli(o.TS), nil
}

func add(r revenue, o order) (revenue, error) { return revenue{r.Cents + o.Cents, r.Orders + 1}, nil }

func toRow(w operators.Windowed[string, revenue]) (row, error) {
	return row{w.Key, w.Start, w.End, w.Value.Cents, w.Value.Orders}, nil
}

func run() error {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "orders",
		Group:       "totals-go",
		StopAtEnd:   true,
	}, codec.JSON[order]())

	p := pipelines.New(pipelines.Config{Name: "totals-go", DropLateRecords: true})
	orders := pipelines.From(p, "orders", topic, pipelines.EventTime(placed, time.Second))
	paid := operators.Filter(orders, "paid", func(o order) (bool, error) { return o.Status == "paid", nil })
	byShop := operators.KeyBy(paid, func(o order) string { return o.Shop })
	totals := operators.Aggregate(byShop, "revenue", operators.Tumbling(10*time.Second), operators.Fold(add))
	pipelines.To(operators.Map(totals, "rows", toRow), "out", file.JSONLines[row](file.Config{Path: "out"}))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return p.Run(ctx)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// Command top names the three products that sold most often in each 10 minutes. With STORE set to a
// redis:// URL, all copies of it share the work. To see it work on an embedded broker: go test -v ./examples/top
package main

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/pull"
)

type sale struct {
	Product string    `json:"product"`
	At      time.Time `json:"at"`
}

type count = operators.Windowed[string, int64]

type place struct {
	Product string `json:"product"`
	Sales   int64  `json:"sales"`
}

type row struct {
	Start time.Time `json:"window_start"`
	Top   []place   `json:"top"`
}

func sold(s sale) (time.Time, error) { return s.At, nil }

func toRow(w operators.Windowed[int64, []count]) (row, error) {
	r := row{Start: w.Start}
	for _, c := range w.Value {
		r.Top = append(r.Top, place{c.Key, c.Value})
	}
	return r, nil
}

func run(ctx context.Context) error {
	config := pipelines.Config{Name: "top", DropLateRecords: true}
	if url := os.Getenv("STORE"); url != "" {
		// A job keeps its shuffle for life, so this is another job, with a group of its own.
		config.Name, config.Store, config.Shuffle = "top-shared", redis.New(url), pipelines.ViaTopic
	}
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "sales",
		Group:       config.Name,
	}, codec.JSON[sale]())

	p := pipelines.New(config)
	windows := operators.Tumbling(10 * time.Minute)
	sales := pipelines.From(p, "sales", topic, pipelines.EventTime(sold, time.Minute))
	byProduct := operators.KeyBy(sales, func(s sale) string { return s.Product })
	counts := operators.Aggregate(byProduct, "counts", windows, operators.Count[sale]())
	// A count's event time lies in its window, so the same windows gather the counts again.
	byWindow := operators.KeyBy(counts, func(c count) int64 { return c.Start.Unix() })
	top := operators.Aggregate(byWindow, "top", windows, operators.TopN(3, func(c count) int64 { return c.Value }))
	pipelines.To(operators.Map(top, "rows", toRow), "out", file.JSONLines[row](file.Config{Path: "out", RollAfter: time.Second}))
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

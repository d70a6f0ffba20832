// Command unpaid writes an alert to out/ for each order that is not paid within 15 minutes.
// To see it work on an embedded broker: go test -v ./examples/unpaid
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
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

type event struct {
	Order string    `json:"order"`
	Type  string    `json:"type"` // "placed" or "paid"
	At    time.Time `json:"at"`
}

type alert struct {
	Order string    `json:"order"`
	Due   time.Time `json:"due"`
}

func build(topic source.Source[event], out sink.Sink[alert]) *pipelines.Pipeline {
	// An event that is over two minutes out of order is late, and stops the job.
	p := pipelines.New(pipelines.Config{Name: "unpaid", DropLateRecords: false})
	// Events may be 2 minutes out of order. KeepMoving lets a deadline pass on a silent topic too.
	eventTime := pipelines.EventTime(func(e event) (time.Time, error) { return e.At, nil }, 2*time.Minute).KeepMoving()
	byOrder := operators.KeyBy(pipelines.From(p, "events", topic, eventTime), func(e event) string { return e.Order })
	paid := operators.NewValue[bool]("paid").Expiring(time.Hour)
	// In time order, a payment made after the deadline cannot get in ahead of the timer.
	alerts := operators.Process(byOrder.InTimeOrder(), "deadlines", operators.Handler[string, event, alert]{
		State: []operators.State{paid},
		OnRecord: func(c *operators.Context[string, alert], e event) error {
			switch e.Type {
			case "placed":
				c.SetTimer(e.At.Add(15 * time.Minute))
			case "paid":
				paid.Set(c, true)
			}
			return nil
		},
		OnTimer: func(c *operators.Context[string, alert]) error {
			if _, ok := paid.Get(c); !ok {
				c.Emit(alert{c.Key(), c.Time()})
			}
			return nil
		},
	})
	pipelines.To(alerts, "out", out)
	return p
}

func run(ctx context.Context) error {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "order-events",
		Group:       "unpaid",
	}, codec.JSON[event]())
	return build(topic, file.JSONLines[alert](file.Config{Path: "out", RollAfter: time.Second})).Run(ctx)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

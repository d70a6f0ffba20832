// Command fraud writes an alert to out/ for each payment that breaks a rule. Rules come on a topic of their own, and can change while it runs.
// To see it work on an embedded broker: go test -v ./examples/fraud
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
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/pull"
)

type payment struct {
	ID      string `json:"id"`
	Country string `json:"country"`
	Cents   int64  `json:"cents"`
}

// A rule with no country applies to all.
type rule struct {
	Name      string `json:"name"`
	Revision  int64  `json:"revision"`
	Country   string `json:"country"`
	MaxCents  int64  `json:"max_cents"`
	Withdrawn bool   `json:"withdrawn"`
}

type alert struct {
	Payment string `json:"payment"`
	Rule    string `json:"rule"`
}

func build(payments source.Source[payment], edits source.Source[rule], out sink.Sink[alert]) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "fraud"})
	// No payment is read until the rules that the topic holds have been loaded.
	rules := tables.Broadcast(tables.From(pipelines.From(p, "edits", edits), "latest rules", tables.Rows[string, rule]{
		Key:     func(r rule) string { return r.Name },
		Version: func(r rule) int64 { return r.Revision },
		Deletes: func(r rule) bool { return r.Withdrawn },
	}), "rules")
	alerts := operators.FlatMap(pipelines.From(p, "payments", payments), "check", func(pay payment, emit func(alert)) error {
		for name, r := range rules.All() {
			if (r.Country == "" || r.Country == pay.Country) && pay.Cents > r.MaxCents {
				emit(alert{pay.ID, name})
			}
		}
		return nil
	})
	pipelines.To(alerts, "out", out)
	return p
}

func topic[T any](name string) source.Source[T] {
	return pull.New(pull.Config{NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")}, Topic: name, Group: "fraud"}, codec.JSON[T]())
}

func run(ctx context.Context) error {
	return build(topic[payment]("payments"), topic[rule]("fraud-rules"), file.JSONLines[alert](file.Config{Path: "out", RollAfter: time.Second})).Run(ctx)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

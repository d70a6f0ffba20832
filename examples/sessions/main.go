// Command sessions sums up each visit of a user, which ends after 30 minutes without a click.
// To see it work on an embedded broker: go test -v ./examples/sessions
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

type click struct {
	User string    `json:"user"`
	Page string    `json:"page"`
	At   time.Time `json:"at"`
}

type visit struct {
	Clicks int64  `json:"clicks"`
	Pages  int64  `json:"pages"`
	Entry  string `json:"entry"`
	Exit   string `json:"exit"`
}

type session = operators.Windowed[string, visit]

func clicked(c click) (time.Time, error) { return c.At, nil }

func page(c click) string { return c.Page }

func run(ctx context.Context) error {
	topic := pull.New(pull.Config{
		NameServers: []string{cmp.Or(os.Getenv("NAMESRV"), "127.0.0.1:9876")},
		Topic:       "clicks",
		Group:       "sessions",
	}, codec.JSON[click]())

	p := pipelines.New(pipelines.Config{Name: "sessions", DropLateRecords: true})
	clicks := pipelines.From(p, "clicks", topic, pipelines.EventTime(clicked, time.Minute))
	byUser := operators.KeyBy(clicks, func(c click) string { return c.User })
	sessions := operators.Aggregate(byUser, "visits", operators.Sessions(30*time.Minute), operators.Several(
		operators.Into(operators.Count[click](), func(v *visit, n int64) { v.Clicks = n }),
		operators.Into(operators.CountDistinct(page), func(v *visit, n int64) { v.Pages = n }),
		operators.Into(operators.First(page), func(v *visit, page string) { v.Entry = page }),
		operators.Into(operators.Last(page), func(v *visit, page string) { v.Exit = page }),
	))
	pipelines.To(sessions, "out", file.JSONLines[session](file.Config{Path: "out", RollAfter: time.Second}))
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

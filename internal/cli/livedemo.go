package cli

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

//go:embed livedemo.yaml
var liveDemoJob []byte

const (
	liveTick = 50 * time.Millisecond
	// In each round of the live demo, one sink is slow for a spell.
	liveRound, slowFrom, slowUntil = time.Minute, 15 * time.Second, 40 * time.Second
	slowSend                       = 500 * time.Millisecond
	// liveKept is how many messages the broker keeps in each queue, since it keeps them in memory.
	liveKept = 20_000
)

// A liveDemo is an endless job with something to see.
type liveDemo struct {
	broker *rocketmqtest.Broker
	began  time.Time
}

func (a *app) runLiveDemo(ctx context.Context, l *listener) error {
	folder, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "orders.yaml")
	if err := os.WriteFile(path, liveDemoJob, 0o600); err != nil {
		return err
	}
	cluster, err := rocketmqtest.Start(rocketmqtest.Config{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	cluster.CreateTopic("orders", demoQueues)
	cluster.CreateTopic("large-orders", demoQueues)
	d := liveDemo{cluster.Brokers()[0], time.Now()}
	cluster.Intercept(d.slowSends)

	variables := map[string]string{"NAMESRV": cluster.NameServers()[0], "STORE": filepath.Join(folder, "orders.db")}
	quiet := slog.New(slog.DiscardHandler)
	file, err := a.load(path, job.Options{Logger: quiet, Stdout: io.Discard, LookupEnv: func(name string) (string, bool) { return variables[name], true }})
	if err != nil {
		return err
	}
	if err := l.show([]*jobfile.File{file}, false, quiet); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nAnother job now runs on a steady flow of orders. Watch it at %s\n", l.url())
	fmt.Fprintln(a.stdout, "A few of its messages are bad, and once a minute one of its sinks slows down. Ctrl-C stops it.")
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return file.Pipeline.Run(ctx) })
	both.Go(func() error {
		d.placeOrders(ctx)
		return nil
	})
	return both.Wait()
}

func (d liveDemo) slowSends(request rocketmqtest.Request) rocketmqtest.Fault {
	if at := time.Since(d.began) % liveRound; request.Kind != rocketmqtest.Send || at < slowFrom || at > slowUntil {
		return rocketmqtest.Fault{}
	}
	release := make(chan struct{})
	time.AfterFunc(slowSend, func() { close(release) })
	return rocketmqtest.HoldReply(release)
}

// placeOrders brings about 1,200 a second, in waves.
func (d liveDemo) placeOrders(ctx context.Context) {
	ticker := time.NewTicker(liveTick)
	defer ticker.Stop()
	for n, tick := 0, 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		batch := make([]rocketmqtest.Message, int(60+15*math.Sin(float64(tick)/100)))
		for i := range batch {
			order := orders.Nth(n)
			order.TS, n = time.Now().UnixMilli(), n+1
			batch[i].Body, _ = codec.JSON[orders.Order]().Encode(nil, order) // an order always encodes
		}
		if tick%400 == 100 {
			batch[0].Body = []byte(`{"id":"order-by-phone","status":"paid","ts":"this morning"}`)
		}
		queue := tick % demoQueues
		d.broker.Append("orders", queue, batch...)
		read, _ := d.broker.GroupOffset("live-demo", "orders", queue)
		d.broker.Trim("orders", queue, read)
		_, end := d.broker.Range("large-orders", queue)
		d.broker.Trim("large-orders", queue, max(end-liveKept, 0))
	}
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

// A drainer ends its context once it has been shown every order.
type drainer struct {
	meter
	seen     []atomic.Bool
	distinct atomic.Int64
	stop     context.CancelFunc
}

func newDrainer(ctx context.Context) (context.Context, *drainer) {
	d := &drainer{seen: make([]atomic.Bool, *count)}
	ctx, d.stop = context.WithCancel(ctx)
	return ctx, d
}

func (d *drainer) see(o orders.Order) {
	if !d.seen[o.Index()].Swap(true) && d.distinct.Add(1) == int64(len(d.seen)) {
		d.stop()
	}
}

var silent = slog.New(slog.DiscardHandler)

// drainSimple has as many receives under way as the SDK's side, and counts an order when it is acknowledged.
func drainSimple(ctx context.Context) error {
	config := simple.Config{Endpoint: *proxy, NameServers: []string{*nameServer}, Topic: *topic, Group: "simple-" + rand.Text(), Logger: silent}
	consumer, err := simple.NewConsumer(ctx, config, codec.JSON[orders.Order]())
	if err != nil {
		return err
	}
	defer consumer.Close()
	draining, d := newDrainer(ctx)
	var workers errgroup.Group
	for range 4 {
		workers.Go(func() error {
			defer d.stop()
			for {
				batch, err := consumer.Receive(draining)
				if d.distinct.Load() == int64(*count) {
					return nil
				}
				d.begin()
				if err := errors.Join(err, consumer.Ack(ctx, batch...)); err != nil {
					return err
				}
				for _, m := range batch {
					d.see(m.Value)
				}
			}
		})
	}
	return errors.Join(workers.Wait(), d.report())
}

// drainPush measures until the listener has stopped with every order acknowledged.
func drainPush(ctx context.Context) error {
	config := push.Config{Endpoint: *proxy, NameServers: []string{*nameServer}, Topic: *topic, Group: "push-" + rand.Text(), Logger: silent}
	ctx, d := newDrainer(ctx)
	err := push.Listen(ctx, config, codec.JSON[orders.Order](), func(_ context.Context, m codec.Message[orders.Order]) error {
		d.begin()
		d.see(m.Value)
		return nil
	})
	return errors.Join(err, d.report())
}

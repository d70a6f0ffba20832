package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/push"
	"github.com/sluice/sluice/source/simple"
)

func drainSimple(ctx context.Context) error {
	config := simple.Config{Endpoint: *proxy, NameServers: []string{*nameServer}, Topic: *topic, Group: "simple-" + rand.Text()}
	return drainThrough(ctx, simple.New(config, codec.JSON[orders.Order]()))
}

func drainPush(ctx context.Context) error {
	config := push.Config{Endpoint: *proxy, NameServers: []string{*nameServer}, Topic: *topic, Group: "push-" + rand.Text()}
	return drainThrough(ctx, push.New(config, codec.JSON[orders.Order]()))
}

// drainThrough runs a pipeline until it has seen every order, and has stopped with all of them acknowledged.
func drainThrough(ctx context.Context, from source.Source[orders.Order]) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var m meter
	var distinct atomic.Int64
	seen := make([]atomic.Bool, *count)
	p := pipelines.New(pipelines.Config{Name: "drain", Logger: slog.New(slog.DiscardHandler)})
	ids := operators.Map(pipelines.From(p, "orders", from), "ids", func(o orders.Order) (string, error) {
		m.begin()
		if !seen[o.Index()].Swap(true) && distinct.Add(1) == int64(*count) {
			stop()
		}
		return o.ID, nil
	})
	pipelines.To(ids, "out", stdout.NewWriter(io.Discard, codec.String()))
	if err := p.Run(ctx); err != nil {
		return err
	}
	if failed := p.Health().Failed; failed > 0 {
		return fmt.Errorf("%d messages failed", failed)
	}
	return m.report()
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/pull"
)

// A limiter lets one caller through each millisecond.
type limiter struct {
	mu   sync.Mutex
	next time.Time
}

func (l *limiter) wait() {
	l.mu.Lock()
	// A little credit makes up for timers that fire late.
	if earliest := time.Now().Add(-5 * time.Millisecond); l.next.Before(earliest) {
		l.next = earliest
	}
	l.next = l.next.Add(time.Millisecond)
	turn := l.next
	l.mu.Unlock()
	time.Sleep(time.Until(turn))
}

// worker is one process of a job whose only step is slow, with default settings. It prints each
// order's index and the time as the step passes it, and writes the indexes to files.
func worker(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	var shared limiter
	p := pipelines.New(pipelines.Config{Name: "slow", Store: redis.New(*store), Logger: slog.New(slog.DiscardHandler)})
	all := pipelines.From(p, "orders", pull.New(pull.Config{NameServers: []string{*nameServer}, Topic: *topic, Group: *group}, codec.JSON[orders.Order]()))
	indexes := operators.Map(all, "slow", func(o orders.Order) (int, error) {
		if *perProcess {
			shared.wait()
		} else {
			time.Sleep(time.Millisecond) // a queue has one goroutine
		}
		_, err := fmt.Println(o.Index(), time.Now().UnixNano())
		return o.Index(), err
	})
	pipelines.To(indexes, "out", file.JSONLines[int](file.Config{Path: *folder}))
	return p.Run(ctx)
}

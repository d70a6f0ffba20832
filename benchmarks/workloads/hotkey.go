package main

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// hotKey puts every order under one key, in a sliding window and in a session that never ends.
func hotKey(ctx context.Context, folder string) error {
	const slides = 6
	var (
		m                    meter
		inSlides, inSessions atomic.Int64
	)
	p := pipelines.New(localConfig(folder))
	one := operators.KeyBy(readOrders(p, filepath.Base(folder), true, &m), func(orders.Order) string { return "hot" })
	sliding := operators.Aggregate(one, "sliding", operators.Sliding(slides*10*time.Second, 10*time.Second), operators.Count[orders.Order]())
	sessions := operators.Aggregate(one, "sessions", operators.Sessions(time.Minute), operators.Count[orders.Order]())
	discard(operators.Union("both", addUp(sliding, "in slides", &inSlides), addUp(sessions, "in sessions", &inSessions)), func(int64) {})
	if err := p.Run(ctx); err != nil {
		return err
	}
	if n := int64(*count); inSlides.Load() != slides*n || inSessions.Load() != n {
		return fmt.Errorf("counted %d orders in sliding windows and %d in sessions, want %d and %d", inSlides.Load(), inSessions.Load(), slides*n, n)
	}
	return m.report()
}

func addUp(counts pipelines.Stream[operators.Windowed[string, int64]], name string, sum *atomic.Int64) pipelines.Stream[int64] {
	return operators.Map(counts, name, func(w operators.Windowed[string, int64]) (int64, error) { return sum.Add(w.Value), nil })
}

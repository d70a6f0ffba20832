package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq"
)

const (
	soakSeconds = 600
	soakRate    = 8000 // a second, and whole rounds of the queues
)

// soak feeds live orders, whose keys keep changing, through two stateful stages and their shuffle topics.
func soak(ctx context.Context) error {
	var counted atomic.Int64
	config := freshConfig("soak")
	config.Shuffle = pipelines.ViaTopic
	p := pipelines.New(config)
	byID := operators.KeyBy(readOrders(p, config.Name, false, new(meter)), func(o orders.Order) string { return o.ID })
	byUser := operators.KeyBy(operators.Deduplicate(byID, "once", time.Minute), func(o orders.Order) string { return o.User })
	discard(operators.Aggregate(byUser, "visits", operators.Sessions(10*time.Second), operators.Count[orders.Order]()),
		func(w operators.Windowed[string, int64]) { counted.Add(w.Value) })

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.Run(ctx) })
	group.Go(func() error {
		defer stop()
		if err := feedAndSample(ctx); err != nil {
			return err
		}
		// The rest is in sessions that are still open.
		if sent := int64(soakSeconds * soakRate); counted.Load() > sent || counted.Load() < sent*98/100 {
			return fmt.Errorf("closed sessions hold %d orders of %d", counted.Load(), sent)
		}
		return nil
	})
	return group.Wait()
}

func feedAndSample(ctx context.Context) error {
	client, err := rocketmq.NewClient(rocketmq.Config{NameServers: []string{*nameServer}})
	options, badURL := redis.ParseURL(*store)
	if err := errors.Join(err, badURL); err != nil {
		return err
	}
	defer client.Close()
	server := redis.NewClient(options)
	defer server.Close()

	samples, seconds := map[string][]float64{}, time.Tick(time.Second)
	for second := range soakSeconds {
		<-seconds
		if err := orders.SendFrom(ctx, client, *topic, second*soakRate, (second+1)*soakRate); err != nil {
			return err
		}
		used, err := strconv.ParseFloat(server.InfoMap(ctx, "memory").Item("Memory", "used_memory_dataset"), 64)
		if err != nil {
			return err
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		for name, value := range map[string]float64{"heap_mb": float64(memory.HeapAlloc) / (1 << 20), "goroutines": float64(runtime.NumGoroutine()), "store_mb": used / (1 << 20)} {
			samples[name] = append(samples[name], value)
		}
	}
	// A leak raises the floor. The peaks depend on whether a sample meets a checkpoint.
	const quarter = soakSeconds / 4
	for name, values := range samples {
		fmt.Printf("%s_early=%f %[1]s_late=%[3]f\n", name, slices.Min(values[quarter:2*quarter]), slices.Min(values[3*quarter:]))
	}
	return nil
}

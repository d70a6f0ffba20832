package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// An account has accountSize bytes: a count of its updates, and then noise that would not compress.
const accountSize, spillBudget = 200, 64 << 20

// countUpdates keeps an account for each key, and emits a hash of the key and its new count. Accounts.java has the same.
func countUpdates(keys pipelines.Stream[uint64]) pipelines.Stream[uint64] {
	account := operators.NewValue[[]byte]("account")
	return operators.Process(operators.KeyBy(keys, func(key uint64) uint64 { return key }), "accounts", operators.Handler[uint64, uint64, uint64]{
		State: []operators.State{account},
		OnRecord: func(c *operators.Context[uint64, uint64], key uint64) error {
			data, found := account.Get(c)
			if !found {
				data = make([]byte, 8, accountSize)
				for len(data) < accountSize {
					data = binary.BigEndian.AppendUint64(data, mix(key+uint64(len(data))<<40))
				}
			}
			updates := binary.BigEndian.Uint64(data) + 1
			binary.BigEndian.PutUint64(data, updates)
			account.Set(c, data)
			c.Emit(mix(mix(key) ^ updates))
			return nil
		},
	})
}

func spillingConfig(folder string) pipelines.Config {
	config := localConfig(folder)
	config.StateMemory, config.StatePath = spillBudget, filepath.Join(folder, "spilled")
	return config
}

// accountOf opens each account in turn, and then picks them evenly or, if skewed, the nth about 1/n as often as the first.
func accountOf(event, keys uint64) uint64 {
	const stride = 7_368_787 // a prime
	rank := event
	if event >= keys {
		rank = mix(event) >> 1
	}
	if event >= keys && *skewed {
		width := mix(rank) >> 1 % uint64(bits.Len64(keys))
		rank = 1<<width - 1 + rank%(1<<width)
	}
	return rank % keys * stride % keys
}

// spilled is timed, as Flink is, on the second half of its events, which all update accounts that exist.
func spilled(ctx context.Context, folder string) error {
	const queues, block = 2, 1000
	var (
		m              meter
		rows, checksum atomic.Uint64
	)
	events := uint64(*count)
	keys := generated.Source[uint64]{Queues: queues, Length: int64(events / queues), Fill: func(_ context.Context, queue int, batch *source.Batch[uint64]) error {
		first := uint64(batch.Next*queues + int64(queue)*block)
		for event := first; event < first+block; event++ {
			generated.Add(batch, accountOf(event, events/2))
		}
		return nil
	}}
	p := pipelines.New(spillingConfig(folder))
	discard(countUpdates(pipelines.From(p, "events", keys)), func(hash uint64) {
		checksum.Add(hash)
		if rows.Add(1) == events/2 {
			m.begin()
		}
	})
	if err := p.Run(ctx); err != nil {
		return err
	}
	fmt.Printf("rows=%d checksum=%d\n", rows.Load(), checksum.Load())
	*count /= 2
	return m.report()
}

// ageing opens accounts at a steady rate for so many minutes, with over 32 KiB in each checkpoint. It measures the last two.
func ageing(ctx context.Context, folder string) error {
	const perTick, tick = 200, 50 * time.Millisecond
	config, began := spillingConfig(folder), time.Now()
	store := &meteredStore{Store: config.Store}
	config.Store, config.Interval = store, tick
	length := time.Duration(*minutes) * time.Minute
	var (
		measuring sync.Once
		cpu       time.Duration
	)
	keys := generated.Source[uint64]{Queues: 1, Length: int64(length/tick) * perTick, Fill: func(ctx context.Context, _ int, batch *source.Batch[uint64]) error {
		due := time.Duration(batch.Next/perTick) * tick
		if due >= length-2*time.Minute {
			measuring.Do(func() {
				store.take()
				cpu = cpuTime()
			})
		}
		for range perTick {
			generated.Add(batch, mix(uint64(batch.Next)))
		}
		return backoff.Sleep(ctx, time.Until(began.Add(due)))
	}}
	store.job = pipelines.New(config)
	discard(countUpdates(pipelines.From(store.job, "events", keys)), func(uint64) {})
	if err := store.job.Run(ctx); err != nil {
		return err
	}
	written, _ := store.take()
	fmt.Printf("checkpoint_us=%d checkpoints=%d\n", (cpuTime()-cpu).Microseconds()/int64(len(written)), len(written))
	return nil
}

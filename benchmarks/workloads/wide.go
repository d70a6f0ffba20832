package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/benchmarks/internal/generated"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

// wideWindow closes one window whose keys each have 4 kB that does not compress, into a sink with an outbox.
func wideWindow(ctx context.Context, folder string) error {
	config := freshConfig("wide")
	config.StateMemory, config.StatePath = spillBudget, filepath.Join(folder, "spilled")
	p := pipelines.New(config)
	keys := pipelines.From(p, "keys", generated.Source[uint64]{Queues: 1, Length: int64(*count), Fill: func(_ context.Context, _ int, batch *source.Batch[uint64]) error {
		for range 100 {
			generated.Add(batch, uint64(batch.Next))
		}
		return nil
	}})
	totals := operators.Aggregate(operators.KeyBy(keys, func(key uint64) uint64 { return key }), "wide", operators.Tumbling(time.Hour),
		operators.Fold(func(data []byte, key uint64) ([]byte, error) {
			for ; len(data) < 4000; key = mix(key) {
				data = binary.BigEndian.AppendUint64(data, key)
			}
			return data, nil
		}))
	seen := map[uint64]int{}
	pipelines.To(operators.Map(totals, "bytes", func(w operators.Windowed[uint64, []byte]) ([]byte, error) { return w.Value, nil }), "out",
		sink.Func(codec.Bytes(), func(_ context.Context, data []byte) error {
			seen[binary.BigEndian.Uint64(data)]++
			return nil
		}))
	var m meter
	m.begin()
	if err := p.Run(ctx); err != nil {
		return err
	}
	for key := range uint64(*count) {
		if seen[key] != 1 {
			return fmt.Errorf("key %d came %d times", key, seen[key])
		}
	}
	return m.report()
}

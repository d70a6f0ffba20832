package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// stresses each have a cap on the peak resident size, which is what a container limits. Go is told four fifths of it,
// as docs/deployment.md advises.
func stresses() []measurement {
	return []measurement{
		capped("stress-queues", 256, program{"peers", "load", "-topic", "wide", "-queues", "256"}, totals.with("-topic", "wide")),
		capped("stress-hot-key", 128, nil, program{"workloads", "hot-key"}),
		capped("stress-stall", 256, nil, program{"workloads", "stall"}),
		capped("stress-wide-window", 256, nil, program{"workloads", "wide", "-redis", redisURL, "-n", "140000"}),
		{"stress-soak", measureSoak},
		capped("stress-large", 512, program{"workloads", "fill-large", "-topic", "large", "-to", "copies", "-n", "256"},
			program{"workloads", "copy-large", "-topic", "large", "-to", "copies", "-n", "256"}),
	}
}

func capped(name string, capMiB int, fill, job program) measurement {
	return measurement{name, func(ctx context.Context, s *servers, out io.Writer) error {
		if fill != nil {
			if _, err := fill.run(ctx, s); err != nil {
				return err
			}
		}
		f, err := job.with("-limit", strconv.Itoa(capMiB*4/5)).run(ctx, s, rate, memory)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %.0f messages a second in %.0f MiB, under a cap of %d\n", name, f[rate], f[memory], capMiB)
		if f[memory] > float64(capMiB) {
			return fmt.Errorf("%s: the job passed its cap", name)
		}
		return nil
	}}
}

func measureSoak(ctx context.Context, s *servers, out io.Writer) error {
	if err := s.cluster.CreateTopic(ctx, "live", queues); err != nil {
		return err
	}
	soak := program{"workloads", "soak", "-topic", "live", "-redis", redisURL}
	f, err := soak.run(ctx, s)
	if err != nil {
		return err
	}
	// State is rewritten in cycles, so two quarters differ a little.
	const noise = 1.15
	table := newTable(out, "stress-soak\tleast in the second quarter\tin the last")
	var missed []error
	for _, name := range []string{"heap_mb", "goroutines", "store_mb"} {
		early, late := name+"_early", name+"_late"
		missed = append(missed, f.need(soak, early, late))
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\n", name, f[early], f[late])
		if f[late] > noise*f[early] {
			missed = append(missed, fmt.Errorf("stress-soak: %s grows", name))
		}
	}
	return errors.Join(append(missed, table.Flush())...)
}

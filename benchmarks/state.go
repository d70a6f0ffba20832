package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

func measureState(ctx context.Context, s *servers, out io.Writer) error {
	table := newTable(out, "state\tpause, ms: median (worst)\tdelay of a record\twritten, %: at first, later (most)\tstore, MiB\tafter, KiB\theap, MiB\tafter, MiB")
	var missed []error
	for _, kind := range []string{"values", "windows"} {
		f, err := program{"workloads", "state", "-redis", redisURL, fmt.Sprint("-windowed=", kind == "windows")}.run(ctx, s,
			"pause_worst_ms", "written_early", "written_late", "store_after_kb", "heap_mb", "heap_after_mb")
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.0f (%.0f)\t%.0f (%.0f)\t%.2f, %.2f (%.2f)\t%.0f\t%.1f\t%.0f\t%.0f\n", kind, f["pause_ms"], f["pause_worst_ms"], f["delay_ms"], f["delay_worst_ms"],
			f["written_early"], f["written_late"], f["written_most"], f["store_mb"], f["store_after_kb"], f["heap_mb"], f["heap_after_mb"])
		for target, met := range map[string]bool{
			"holds records up for less than 50 ms":      f["pause_worst_ms"] < 50,
			"writes about 1% of the state":              max(f["written_early"], f["written_late"]) < 1.5,
			"frees the store when the state has ended":  f["store_after_kb"] < 16,
			"frees the memory when the state has ended": f["heap_after_mb"] < f["heap_mb"]/20,
		} {
			if !met {
				missed = append(missed, fmt.Errorf("state in %s misses the target that it %s", kind, target))
			}
		}
	}
	return errors.Join(append(missed, table.Flush())...)
}

// measureReplay sets a day beside the 24 hours that it is made of, each replayed by itself.
func measureReplay(ctx context.Context, s *servers, out io.Writer) error {
	var hours []figures
	for range 24 {
		hour, err := program{"workloads", "replay", "-redis", redisURL, "-hours", "1"}.run(ctx, s, memory)
		if err != nil {
			return err
		}
		hours = append(hours, hour)
	}
	day, err := program{"workloads", "replay", "-redis", redisURL, "-hours", "24"}.run(ctx, s, memory)
	if err != nil {
		return err
	}
	peaks := column(hours, memory)
	fmt.Fprintf(out, "replay, peak MiB: an hour %.0f (%.0f to %.0f), a day %.0f\n", median(peaks), slices.Min(peaks), slices.Max(peaks), day[memory])
	// Equal runs differ by this much, with the timing of the garbage collector.
	const noise = 1.1
	if day[memory] > noise*slices.Max(peaks) {
		return errors.New("replaying a day took more memory than replaying an hour")
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/backoff"
)

// onOrders returns the arguments of a job in workloads/size, and what makes its input.
func onOrders(job string, orders int) (args []string, write func(context.Context, *servers) (undo func() error, _ error)) {
	folder := filepath.Join(*programs, "orders")
	args = []string{"-job", job, "-n", strconv.Itoa(orders), "-file", folder}
	return args, func(ctx context.Context, s *servers) (func() error, error) {
		_, err := program{"workloads", "orders"}.with(args...).run(ctx, s)
		return func() error { return os.RemoveAll(folder) }, err
	}
}

// sizes sets the memory of a million keys beside that of the first release, and state on disk beside Flink's in RocksDB.
func sizes() (list []comparison) {
	for _, job := range []string{"deduplicate", "aggregate", "join"} {
		args, write := onOrders(job, 1_000_000)
		ours := program{"workloads", "size"}.with(args...)
		list = append(list, comparison{name: "million-" + job, ours: ours, prepare: write, peers: []peer{
			{settings: []program{ours.with("-binary", "released")}, maxMemory: 1.0 / 3},
		}})
	}
	// Half the events each open an account of 200 bytes, which makes ten times 64 MiB.
	const events = "6720000"
	for _, name := range []string{"spill-uniform", "spill-skewed"} {
		skewed := strconv.FormatBool(name == "spill-skewed")
		list = append(list, comparison{name: name, ours: program{"workloads", "spilled", "-n", events, "-skewed=" + skewed}, peers: []peer{
			{label: "Flink with RocksDB", settings: []program{{flink, "accounts", "events=" + events, "skewed=" + skewed}}, minRatio: 1},
		}})
	}
	return list
}

// onHugeOrders runs a workload under its cap of 1 GiB.
func onHugeOrders(ctx context.Context, s *servers, workload, job string, orders int, needed ...string) (f figures, _ error) {
	args, write := onOrders(job, orders)
	undo, err := write(ctx, s)
	if err == nil {
		f, err = program{"workloads", workload}.with(args...).run(ctx, s, append(needed, memory, "took_s")...)
	}
	return f, errors.Join(err, undo())
}

func huge(name, job string, orders int) measurement {
	return measurement{name, func(ctx context.Context, s *servers, out io.Writer) error {
		f, err := onHugeOrders(ctx, s, "huge", job, orders, "recovery_s", "disk_mb")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %d keys in %.0f s with two kills, %.0f MiB at most and %.0f on disk; the longest recovery took %.1f s\n",
			name, orders, f["took_s"], f[memory], f["disk_mb"], f["recovery_s"])
		if f[memory] > 1024 {
			return fmt.Errorf("%s: the job passed its cap", name)
		}
		return nil
	}}
}

func measureCommands(ctx context.Context, s *servers, out io.Writer) error {
	f, err := onHugeOrders(ctx, s, "commands", "deduplicate", 10_000_000, "state_mb")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "huge-commands: savepoint, restore, reset and three times inspect, of %.0f MiB, took %.0f s and at most %.0f MiB\n", f["state_mb"], f["took_s"], f[memory])
	if f[memory] > f["state_mb"]/2 {
		return errors.New("huge-commands: one took over half the size of the state")
	}
	return nil
}

// measureAgeing starts a second job when the first is 55 minutes old, so that both are measured in the same two minutes.
func measureAgeing(ctx context.Context, s *servers, out io.Writer) error {
	const cost = "checkpoint_us"
	var old, young figures
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		old, err = program{"workloads", "ageing", "-minutes", "61"}.run(ctx, s, cost)
		return err
	})
	both.Go(func() (err error) {
		if err = backoff.Sleep(ctx, 55*time.Minute); err == nil {
			young, err = program{"workloads", "ageing", "-minutes", "6"}.run(ctx, s, cost)
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(out, "ageing, CPU µs for each checkpoint: %.0f after five minutes, %.0f after an hour\n", young[cost], old[cost])
	if old[cost] > 1.2*young[cost] {
		return errors.New("ageing: a checkpoint costs over 20% more after an hour")
	}
	return nil
}

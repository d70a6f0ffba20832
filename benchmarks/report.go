package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// The names of the figures that programs print.
const (
	rate    = "msgs_per_s"
	cpu     = "client_us"
	memory  = "rss_mb"
	startup = "startup_s"
	traffic = "redis_bytes" // added by the runner
)

func column(rounds []figures, name string) []float64 {
	values := make([]float64, len(rounds))
	for i, round := range rounds {
		values[i] = round[name]
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// report prints the table, and returns the targets that were missed.
func report(out io.Writer, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "program\tthousands/s (range)\tCPU µs/message\tpeak MiB\tfirst message, s\tRedis bytes/message\tratio")
	var missed []error
	for _, r := range results {
		ratio := median(column(r.ourRounds, rate)) / median(column(r.peerRounds, rate))
		printRow(table, r.peer, r.peerRounds, "")
		printRow(table, r.ours, r.ourRounds, fmt.Sprintf("%.2f", ratio))
		if ratio < r.minRatio {
			missed = append(missed, fmt.Errorf("%s: the ratio is %.2f, below its target of %.2f", r.name, ratio, r.minRatio))
		}
		if peak := slices.Max(column(r.ourRounds, memory)); r.maxMiB > 0 && peak >= r.maxMiB {
			missed = append(missed, fmt.Errorf("%s: the peak is %.0f MiB, not under its target of %.0f", r.name, peak, r.maxMiB))
		}
	}
	return errors.Join(append(missed, table.Flush())...)
}

func printRow(table io.Writer, p program, rounds []figures, ratio string) {
	rates := column(rounds, rate)
	fmt.Fprintf(table, "%v\t%.1f (%.1f to %.1f)\t%.2f\t%.0f\t%.2f\t%.2f\t%s\n", p, median(rates)/1e3, slices.Min(rates)/1e3, slices.Max(rates)/1e3,
		median(column(rounds, cpu)), slices.Max(column(rounds, memory)), median(column(rounds, startup)), median(column(rounds, traffic)), ratio)
}

package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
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

func spread(values []float64, decimals int) string {
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, median(values), decimals, slices.Min(values), decimals, slices.Max(values))
}

// ratios divides round by round, which cancels the slower drifts of the machine.
func ratios(ours, theirs []figures, name string) []float64 {
	values := column(ours, name)
	for i := range values {
		values[i] /= theirs[i][name]
	}
	return values
}

func (r result) ratios() []float64 { return ratios(r.ourRounds, r.peerRounds, rate) }

func peak(rounds []figures) float64 { return slices.Max(column(rounds, memory)) }

func (r result) missed() (missed []error) {
	if ratio := median(r.ratios()); ratio < r.minRatio {
		missed = append(missed, fmt.Errorf("%s: the ratio to %v is %.2f, below its target of %.2f", r.name, r.chosen, ratio, r.minRatio))
	}
	if share := peak(r.ourRounds) / peak(r.peerRounds); r.maxMemory > 0 && share > r.maxMemory {
		missed = append(missed, fmt.Errorf("%s: it takes %.2f times the memory of %v, above its target of %.2f", r.name, share, r.chosen, r.maxMemory))
	}
	if r.maxMiB > 0 && peak(r.ourRounds) >= r.maxMiB {
		missed = append(missed, fmt.Errorf("%s: the peak is %.0f MiB, not under its target of %.0f", r.name, peak(r.ourRounds), r.maxMiB))
	}
	return missed
}

func newTable(out io.Writer, heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}

// report prints one comparison, and returns the targets that were missed.
func report(out io.Writer, results []result) error {
	table := newTable(out, results[0].name+"\tthousands/s\tCPU µs/message\tpeak MiB\tRedis bytes/message\tour ratio")
	printRow(table, results[0].ours, results[0].ourRounds, "")
	var missed []error
	for _, r := range results {
		printRow(table, r.chosen, r.peerRounds, spread(r.ratios(), 2))
		missed = append(missed, r.missed()...)
	}
	return errors.Join(append(missed, table.Flush())...)
}

func printRow(table io.Writer, p program, rounds []figures, ratio string) {
	thousands := column(rounds, rate)
	for i := range thousands {
		thousands[i] /= 1e3
	}
	fmt.Fprintf(table, "%v\t%s\t%.3f\t%.0f\t%.2f\t%s\n", p, spread(thousands, 1), median(column(rounds, cpu)), peak(rounds), median(column(rounds, traffic)), ratio)
}

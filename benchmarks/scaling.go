package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"
)

const (
	lease = 5 * time.Second // the default
	// unnoticed is the longest gap that counts as no pause. Scheduling alone causes shorter ones.
	unnoticed = 100 * time.Millisecond
)

// A change is something that happens to a fleet of two or three workers.
type change struct {
	name  string
	apply func(context.Context, *fleet) error
	// target is the longest that a queue which moves may pause.
	target time.Duration

	moved, stayed []float64 // the longest pause in each round, in ms
}

func measurePauses(ctx context.Context, s *servers, out io.Writer) error {
	none := &change{name: "nothing", apply: func(context.Context, *fleet) error { return nil }}
	join := &change{name: "join", apply: func(ctx context.Context, f *fleet) error { return f.add(ctx) }, target: time.Second}
	stop := &change{name: "clean stop", apply: func(_ context.Context, f *fleet) error { return f.end(syscall.SIGTERM) }, target: time.Second}
	kill := &change{name: "kill", apply: func(_ context.Context, f *fleet) error { return f.end(syscall.SIGKILL) }, target: lease + 2*time.Second}
	err := withFleet(ctx, s, nil, func(ctx context.Context, f *fleet) error {
		err := errors.Join(f.add(ctx), f.add(ctx), f.settle(ctx, time.Second))
		for round := 0; round < *rounds && err == nil; round++ {
			log.Printf("pauses, round %d", round+1)
			for _, c := range []*change{none, join, stop, join, kill} {
				err = errors.Join(err, c.measure(ctx, f))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nchange\tqueues that move, ms: median (worst)\tqueues that stay")
	var missed []error
	for _, c := range []*change{none, join, stop, kill} {
		moved, stayed := slices.Max(c.moved), slices.Max(c.stayed)
		fmt.Fprintf(table, "%s\t%.0f (%.0f)\t%.0f (%.0f)\n", c.name, median(c.moved), moved, median(c.stayed), stayed)
		if moved > milliseconds(c.target) || stayed > milliseconds(unnoticed) {
			missed = append(missed, fmt.Errorf("%s: the targets are %v for queues that move and %v for the rest", c.name, c.target, unnoticed))
		}
	}
	return errors.Join(append(missed, table.Flush())...)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

func (c *change) measure(ctx context.Context, f *fleet) error {
	f.look()
	// The random wait keeps the next change from falling at the same point between two checkpoints.
	if err := errors.Join(c.apply(ctx, f), f.settle(ctx, time.Second+rand.N(time.Second))); err != nil {
		return err
	}
	longest := map[bool]time.Duration{}
	for _, p := range f.look() {
		longest[p.moved] = max(longest[p.moved], p.pause, time.Since(p.at))
	}
	c.moved, c.stayed = append(c.moved, milliseconds(longest[true])), append(c.stayed, milliseconds(longest[false]))
	return nil
}

func measureScaling(ctx context.Context, s *servers, out io.Writer) error {
	const span, target = 10 * time.Second, 3.5
	var rates []float64
	err := withFleet(ctx, s, []string{"-limit-process"}, func(ctx context.Context, f *fleet) (err error) {
		for _, workers := range []int{1, 2, 4} {
			for len(f.workers) < workers && err == nil {
				err = f.add(ctx)
			}
			if err = errors.Join(err, f.settle(ctx, time.Second)); err != nil {
				return err
			}
			before, began, passed := f.look(), time.Now(), 0
			err = sleep(ctx, span)
			for queue, p := range f.look() {
				passed += p.next - before[queue].next
			}
			rates = append(rates, float64(passed)/time.Since(began).Seconds())
		}
		return err
	})
	if err != nil {
		return err
	}
	ratio := rates[2] / rates[0]
	fmt.Fprintf(out, "\nmessages a second with 1, 2 and 4 workers: %.0f, %.0f, %.0f (%.2f times)\n", rates[0], rates[1], rates[2], ratio)
	if ratio < target {
		return fmt.Errorf("scaling: the target is %.1f times", target)
	}
	return nil
}

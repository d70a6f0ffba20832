package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// measureLatency times 1,000 messages a second from one topic to another, through each forwarder in turn.
func measureLatency(ctx context.Context, s *servers, out io.Writer) error {
	forwarders := []program{{"peers", "forward-bare"}, {"workloads", "forward", "-delivery", "at_least_once"}, {"workloads", "forward", "-delivery", "exactly_once"}}
	found := make([][]figures, len(forwarders))
	for round := range *rounds + 1 {
		for i, forwarder := range forwarders {
			f, err := probe(ctx, s, forwarder, fmt.Sprint("latency-", round, "-", i))
			if err != nil {
				return err
			}
			if round > 0 {
				found[i] = append(found[i], f)
			}
		}
	}
	table := newTable(out, "latency\tmedian, ms\tp99, ms")
	for i, forwarder := range forwarders {
		fmt.Fprintf(table, "%v\t%s\t%s\n", forwarder, spread(column(found[i], "p50_ms"), 1), spread(column(found[i], "p99_ms"), 1))
	}
	missed := []error{table.Flush()}
	ratio := ratios(found[1], found[0], "p99_ms")
	fmt.Fprintln(out, "p99 at least once, as a ratio to the bare loop's:", spread(ratio, 2))
	if median(ratio) > 2 {
		missed = append(missed, errors.New("latency: at least once, the p99 is over twice the bare loop's"))
	}
	if median(column(found[2], "p99_ms")) > 1100 {
		missed = append(missed, errors.New("latency: exactly once, the p99 is over the checkpoint interval plus 100 ms"))
	}
	return errors.Join(missed...)
}

func probe(ctx context.Context, s *servers, forwarder program, name string) (figures, error) {
	from, to := name+"-in", name+"-out"
	if err := errors.Join(s.cluster.CreateTopic(ctx, from, queues), s.cluster.CreateTopic(ctx, to, queues)); err != nil {
		return nil, err
	}
	stop, err := forwarder.with("-topic", from, "-to", to).start(ctx, s)
	if err != nil {
		return nil, err
	}
	defer stop()
	return program{"peers", "probe", "-topic", from, "-to", to, "-n", "6000", "-timeout", "1m"}.run(ctx, s, "p50_ms", "p99_ms")
}

const idleQueues = 256

func measureIdle(ctx context.Context, s *servers, out io.Writer) error {
	if _, err := (program{"peers", "load", "-topic", "idle", "-queues", strconv.Itoa(idleQueues), "-n", "100000"}).run(ctx, s); err != nil {
		return err
	}
	var found []figures
	for range *rounds {
		f, err := program{"workloads", "idle", "-topic", "idle", "-n", "100000"}.run(ctx, s, "core_percent")
		if err != nil {
			return err
		}
		found = append(found, f)
	}
	shares := column(found, "core_percent")
	fmt.Fprintf(out, "idle on %d queues, %% of one core: %s\n", idleQueues, spread(shares, 2))
	if median(shares) >= 2 {
		return errors.New("idle: the job takes 2% of a core or more")
	}
	return nil
}

// Command benchmarks starts Apache RocketMQ and runs Sluice and its yardsticks on it in turn. Use
// "make bench", which builds the programs and provides the network namespace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sluice/sluice/internal/lab"
)

const (
	queues = 8
	// proxiedOrders is small, because a proxy passes only thousands a second.
	proxiedOrders = 100_000
)

var (
	programs = flag.String("bin", "", "folder with the programs peers and workloads")
	count    = flag.Int("n", 5_000_000, "messages")
	rounds   = flag.Int("rounds", 5, "measured rounds, after one that warms the broker")
	only     = flag.String("run", "", "run only the benchmarks whose names match this")
)

func main() {
	flag.Parse()
	logging.Disable()
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if *rounds < 1 || *count < 1 {
		return fmt.Errorf("-rounds and -n must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return errors.Join(runDirect(ctx, wanted), runProxied(ctx, wanted), runSinks(ctx))
}

// runSinks leaves those to a program of their own, which starts each sink's server.
func runSinks(ctx context.Context) error {
	sinks := exec.CommandContext(ctx, filepath.Join(*programs, "sinks"), "-bin", *programs, "-rounds", strconv.Itoa(*rounds), "-run", *only)
	sinks.Stdout, sinks.Stderr = os.Stdout, os.Stderr
	return sinks.Run()
}

func chosen(all []comparison, wanted *regexp.Regexp) []comparison {
	return slices.DeleteFunc(slices.Clone(all), func(c comparison) bool { return !wanted.MatchString(c.name) })
}

// A measurement has no yardstick. It prints its own figures, and returns the targets that it missed.
type measurement struct {
	name string
	run  func(context.Context, *servers, io.Writer) error
}

var measurements = []measurement{{"pauses", measurePauses}, {"scaling", measureScaling}, {"state", measureState}, {"replay", measureReplay}}

func runDirect(ctx context.Context, wanted *regexp.Regexp) error {
	list, others := chosen(comparisons, wanted), slices.DeleteFunc(slices.Clone(measurements), func(m measurement) bool { return !wanted.MatchString(m.name) })
	if len(list) == 0 && len(others) == 0 {
		return nil
	}
	s, err := startServers(ctx, lab.NoProxy, *count)
	if err != nil {
		return err
	}
	defer s.close()
	missed := []error{compare(ctx, s, list)}
	for _, m := range others {
		missed = append(missed, m.run(ctx, s, os.Stdout))
	}
	return errors.Join(missed...)
}

func runProxied(ctx context.Context, wanted *regexp.Regexp) error {
	list := chosen(proxied, wanted)
	if len(list) == 0 {
		return nil
	}
	s, err := startServers(ctx, lab.LocalProxy, min(*count, proxiedOrders))
	if err != nil {
		return err
	}
	defer s.close()
	return compare(ctx, s, list)
}

func compare(ctx context.Context, s *servers, list []comparison) error {
	if len(list) == 0 {
		return nil
	}
	results := make([]result, len(list))
	for i, c := range list {
		var err error
		if results[i], err = c.run(ctx, s); err != nil {
			return err
		}
	}
	return report(os.Stdout, results)
}

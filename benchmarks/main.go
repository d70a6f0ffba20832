// Command benchmarks starts Apache RocketMQ and runs Sluice and its yardsticks on it in turn. Use
// "make bench", which builds the programs and provides the network namespace.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"syscall"

	"github.com/redis/go-redis/v9/logging"
)

const queues = 8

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
	s, err := startServers(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	log.Printf("filling the topic with %d orders", *count)
	if _, err := (program{"peers", "load", "-queues", strconv.Itoa(queues)}).run(ctx, s); err != nil {
		return err
	}
	var results []result
	for _, c := range comparisons {
		if wanted.MatchString(c.name) {
			r, err := c.run(ctx, s)
			if err != nil {
				return err
			}
			results = append(results, r)
		}
	}
	missed := []error{report(os.Stdout, results)}
	if wanted.MatchString("pauses") {
		missed = append(missed, measurePauses(ctx, s, os.Stdout))
	}
	if wanted.MatchString("scaling") {
		missed = append(missed, measureScaling(ctx, s, os.Stdout))
	}
	return errors.Join(missed...)
}

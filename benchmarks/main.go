// Command benchmarks starts Apache RocketMQ and runs Sluice and its yardsticks on it in turn. Use
// "make bench", which builds the programs and provides the network namespace.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"

	"github.com/sluice/sluice/internal/lab"
)

var (
	programs = flag.String("bin", "", "folder with the programs peers and workloads")
	count    = flag.Int("n", 5_000_000, "messages")
	rounds   = flag.Int("rounds", 5, "measured rounds, after one that warms the broker")
	only     = flag.String("run", "", "run only the comparisons whose names match this")
)

func main() {
	flag.Parse()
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
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cluster, err := lab.Start(ctx, lab.Options{Stock: true})
	if err != nil {
		return err
	}
	defer cluster.Close()
	log.Printf("filling the topic with %d orders", *count)
	if _, err := (program{"peers", "load"}).run(ctx, cluster); err != nil {
		return err
	}
	var results []result
	for _, c := range comparisons {
		if wanted.MatchString(c.name) {
			r, err := c.run(ctx, cluster)
			if err != nil {
				return err
			}
			results = append(results, r)
		}
	}
	return report(os.Stdout, results)
}

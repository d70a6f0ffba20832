package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/lab"
)

// A comparison sets one of our programs beside a yardstick. Each checks its own answer.
type comparison struct {
	name       string
	ours, peer program
	// The targets are a ratio of throughputs and a peak of memory. Zero means none.
	minRatio, maxMiB float64
}

var comparisons = []comparison{
	{"drain", program{"workloads", "drain"}, program{"peers", "drain-bare", "-depth", "16"}, 0.7, 0},
	{"totals", program{"workloads", "totals"}, program{"peers", "totals-bare", "-depth", "16"}, 0.6, 150},
}

// A program is a command line. It prints its figures as name=number.
type program []string

type figures map[string]float64

func (p program) String() string { return strings.Join(p[1:], " ") }

func (p program) run(ctx context.Context, cluster *lab.Cluster) (figures, error) {
	command := exec.CommandContext(ctx, filepath.Join(*programs, p[0]), p[1:]...)
	command.Args, command.Stderr = append(command.Args, "-namesrv", cluster.NameServer, "-n", strconv.Itoa(*count)), os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", p, err)
	}
	found := figures{}
	for field := range strings.FieldsSeq(string(output)) {
		name, text, _ := strings.Cut(field, "=")
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			found[name] = number
		}
	}
	return found, nil
}

type result struct {
	comparison
	ourRounds, peerRounds []figures
}

// run alternates the two programs, so that a noisy minute hits both.
func (c comparison) run(ctx context.Context, cluster *lab.Cluster) (result, error) {
	r := result{comparison: c}
	for round := range *rounds + 1 {
		peer, err := c.peer.run(ctx, cluster)
		if err != nil {
			return r, err
		}
		ours, err := c.ours.run(ctx, cluster)
		if err != nil {
			return r, err
		}
		log.Printf("%s, round %d: %.0f beside %.0f messages a second", c.name, round, ours[rate], peer[rate])
		if round > 0 {
			r.ourRounds, r.peerRounds = append(r.ourRounds, ours), append(r.peerRounds, peer)
		}
	}
	return r, nil
}

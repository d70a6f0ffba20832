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
	{"yaml", program{"workloads", "totals.yaml"}, program{"workloads", "totals"}, 0.6, 0},
	{"metrics", program{"workloads", "totals", "-metrics"}, program{"workloads", "totals"}, 0.97, 0},
	{"shuffle", program{"workloads", "totals", "-shuffle", "topic", "-redis", redisURL}, program{"workloads", "totals", "-redis", redisURL}, 0, 0},
	{"uncombined", program{"workloads", "totals", "-shuffle", "topic", "-combine=false", "-redis", redisURL}, program{"workloads", "totals", "-redis", redisURL}, 0, 0},
}

// proxied runs on a broker with a proxy inside it, which is its fastest form.
var proxied = []comparison{
	{"simple", program{"workloads", "simple"}, program{"peers", "drain-v5-simple"}, 0.9, 0},
	{"push", program{"workloads", "push"}, program{"peers", "drain-v5-push"}, 0.9, 0},
}

// A program is a command line. It prints its figures as name=number.
type program []string

type figures map[string]float64

func (p program) String() string {
	return strings.ReplaceAll(strings.Join(p[1:], " "), " "+redisURL, "")
}

func (p program) command(ctx context.Context, s *servers) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(*programs, p[0]), p[1:]...)
	command.Args, command.Stderr = append(command.Args, "-namesrv", s.cluster.NameServer, "-proxy", s.cluster.ProxyGRPC, "-n", strconv.Itoa(s.orders)), os.Stderr
	return command
}

func (p program) run(ctx context.Context, s *servers) (figures, error) {
	before, err := s.redisTraffic(ctx)
	if err != nil {
		return nil, err
	}
	output, err := p.command(ctx, s).Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", p, err)
	}
	after, err := s.redisTraffic(ctx)
	found := figures{traffic: (after - before) / float64(s.orders)}
	for field := range strings.FieldsSeq(string(output)) {
		name, text, _ := strings.Cut(field, "=")
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			found[name] = number
		}
	}
	return found, err
}

type result struct {
	comparison
	ourRounds, peerRounds []figures
}

// run alternates the two programs, so that a noisy minute hits both.
func (c comparison) run(ctx context.Context, s *servers) (result, error) {
	r := result{comparison: c}
	for round := range *rounds + 1 {
		peer, err := c.peer.run(ctx, s)
		if err != nil {
			return r, err
		}
		ours, err := c.ours.run(ctx, s)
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

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
)

// A comparison sets one of our programs beside some peers. A program checks its own answer, or prints it.
type comparison struct {
	name  string
	ours  program
	peers []peer
	// maxMiB is a target for our peak of memory, unless it is zero.
	maxMiB float64
	// prepare, if set, changes the servers for this comparison.
	prepare func(context.Context, *servers) (undo func() error, _ error)
}

type peer struct {
	// label puts the pair in the chart, unless it is empty.
	label string
	// settings are tried in the warm-up round, and the fastest runs in the others.
	settings []program
	// The targets are ratios of our throughput and our peak of memory to the peer's. Zero means none.
	minRatio, maxMemory float64
}

// A result is the rounds of our program and of one peer.
type result struct {
	peer
	name                  string
	ours, chosen          program
	maxMiB                float64
	ourRounds, peerRounds []figures
}

// run takes the programs in turn, so that a noisy minute hits them all.
func (c comparison) run(ctx context.Context, s *servers) (results []result, err error) {
	if c.prepare != nil {
		undo, failure := c.prepare(ctx, s)
		if failure != nil {
			return nil, failure
		}
		defer func() { err = errors.Join(err, undo()) }()
	}
	for _, p := range c.peers {
		results = append(results, result{peer: p, name: c.name, ours: c.ours, maxMiB: c.maxMiB})
	}
	for round := range *rounds + 1 {
		ours, answer, err := c.ours.answer(ctx, s, rate, memory)
		if err != nil {
			return nil, err
		}
		log.Printf("%s, round %d: %v: %.0f a second", c.name, round, c.ours, ours[rate])
		for i := range results {
			r := &results[i]
			var theirs figures
			if r.chosen, theirs, err = fastest(ctx, s, r.settings, answer); err != nil {
				return nil, err
			}
			if r.settings = []program{r.chosen}; round > 0 {
				r.ourRounds, r.peerRounds = append(r.ourRounds, ours), append(r.peerRounds, theirs)
			}
		}
	}
	return results, nil
}

// fastest runs each program. Flink knows no right answer, so it must give ours.
func fastest(ctx context.Context, s *servers, settings []program, ours string) (best program, most figures, _ error) {
	for _, p := range settings {
		found, answer, err := p.answer(ctx, s, rate, memory)
		switch {
		case err != nil:
			return nil, nil, err
		case found[rate] <= 0:
			return nil, nil, fmt.Errorf("%v printed a rate of zero", p)
		case p[0] == flink && (answer != ours || ours == ""):
			return nil, nil, fmt.Errorf("%v gives %q, and Sluice %q", p, answer, ours)
		case found[rate] > most[rate]:
			best, most = p, found
		}
		log.Printf("  %v: %.0f", p, found[rate])
	}
	return best, most, nil
}

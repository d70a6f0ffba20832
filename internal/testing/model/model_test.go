package model

import (
	"flag"
	"fmt"
	"testing"

	"github.com/sluice/sluice/pipelines"
)

// coveringSeeds are enough to cover all that is required.
const coveringSeeds = 90

var (
	seeds    = flag.Int("seeds", defaultSeeds, "how many seeds to run, from 0")
	onlySeed = flag.Int("seed", -1, "run this seed alone")
)

// coverage counts the seeds in which something had an effect.
type coverage map[string]int

// required is what the first seeds must cover, so that a change to the generator cannot hollow out the test.
var required = []string{
	"Map", "Filter", "FlatMap", "Branch", "Union", "diamond", "union of stored and computed records", "AsyncMap", "unordered AsyncMap",
	"Tumbling", "Sliding", "uneven Sliding", "Offset", "In", "Sessions", "Counted in time order", "Counted in order of arrival", "Early",
	"Count", "Sum", "Avg", "Min", "Max", "First", "Last", "TopN", "CountDistinct", "Several", "sketches",
	"Fold", "Fold with merge", "Fold that depends on order",
	"Running in time order", "Running in order of arrival", "Deduplicate in time order", "Deduplicate in order of arrival", "Batch",
	"Process in time order", "Process in order of arrival", "expiry", "timers in time order", "timers in order of arrival",
	"inner WindowJoin", "left WindowJoin", "inner IntervalJoin", "left IntervalJoin", "inner LatestJoin", "left LatestJoin",
	"empty queue", "keyed stage on computed records", "time from the future", "overdue records that still count",
	"WithLate", "late records dropped", "late records under skipping", "late records under dead letters", "late for some sliding windows",
	"join in time order",
	string(skipping), string(deadLetters), "failed call of a handler",
	"crash with saved state, shuffle memory", "crash with saved state, shuffle topic", "several workers on a topic",
	"crash with state on disk", "crash in a burst of results, shuffle memory",
}

func TestRandomPipelinesMatchTheModel(t *testing.T) {
	from, to := 0, *seeds
	if *onlySeed >= 0 {
		from, to = *onlySeed, *onlySeed+1
	}
	covered, ran := coverage{}, 0
	for seed := from; seed < to; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			for what := range runSeed(t, seed) {
				covered[what]++
			}
			ran++
		})
	}
	if ran < coveringSeeds || t.Failed() {
		return
	}
	for _, what := range required {
		if covered[what] < 2 {
			t.Errorf("%q had an effect in %d seeds, want at least 2", what, covered[what])
		}
	}
	t.Log(covered)
}

func runSeed(t *testing.T, seed int) coverage {
	p, d := randomPlan(newDice(seed, 1)), newDice(seed, 2)
	configs := []config{randomConfig(d, pipelines.InMemory, 0), randomConfig(d, pipelines.InMemory, 1+d.IntN(5))}
	// A topic costs many tasks for each keyed stage, so only some seeds use one.
	if seed%3 == 0 {
		c := randomConfig(d, pipelines.ViaTopic, pick(d, 0, 2, 3, 4, 5))
		configs = append(configs, c)
		p.covers("several workers on a topic", c.workers-1)
	}
	if *onlySeed >= 0 {
		t.Logf("%q\n%s", configs, &p.text)
	}
	before := earlyResults.Load()
	p.check(t, fmt.Sprint("-seed ", seed), configs)
	p.covers("Early", int(earlyResults.Load()-before))
	return p.coverage
}

package tablemodel

import (
	"flag"
	"fmt"
	"runtime"
	"testing"

	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/pipelines"
)

const coveringSeeds = 90

var (
	seeds    = flag.Int("seeds", coveringSeeds, "how many seeds to run, from 0")
	onlySeed = flag.Int("seed", -1, "run this seed alone")
)

// required is what the first seeds must cover, so that a change to the generator cannot hollow out the test.
var required = []string{
	"filter", "map", "aggregate", "distinct", "top", "inner join on the key", "left join on the key", "full join on the key",
	"inner join on a foreign key", "left join on a foreign key", "inner join by values", "left join by values", "full join by values",
	"versions", "event time", "Canal", "running totals", "many commits",
	"crash, shuffle memory", "crash, shuffle topic", "crash with state on disk", "crash while a table settles",
}

func TestRandomGraphsMatchABatchComputation(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	from, to, covered := 0, *seeds, map[string]int{}
	if *onlySeed >= 0 {
		from, to = *onlySeed, *onlySeed+1
	}
	for seed := from; seed < to; seed++ {
		g, d := randomGraph(newDice(seed, 1)), newDice(seed, 2)
		for _, c := range []config{randomConfig(d, pipelines.InMemory), randomConfig(d, pipelines.ViaTopic)} {
			t.Run(fmt.Sprintf("seed %d, %s", seed, c.Shuffle), func(t *testing.T) {
				bubble.Test(t, func(t *testing.T) {
					t.Logf("replay with -seed %d\n%+v, %d keys\n%s", seed, c, g.keys, g)
					r := newRun(t, g, c, func(what string) { covered[what]++ })
					r.finish()
					r.compare()
				})
			})
		}
	}
	for _, what := range required {
		if to-from >= coveringSeeds && covered[what] == 0 {
			t.Errorf("no seed covers %q", what)
		}
	}
	t.Log(covered)
}

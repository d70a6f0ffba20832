//go:build integration && linux

package chaos

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/lab"
	"github.com/sluice/sluice/internal/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first round, which later ones count up from; 0 picks one")
	duration  = flag.Duration("duration", 0, "how long to go on starting rounds; 0 means two rounds")
)

// An outage may excuse exitFailure, but never exitHarm.
const (
	exitFailure = 1
	exitHarm    = 3
)

func exitCode(err error) int {
	_, badRecord := errors.AsType[*source.RecordError](err)
	if badRecord || errors.Is(err, checkpoint.ErrBehind) || errors.Is(err, checkpoint.ErrDamaged) || errors.Is(err, sink.ErrPermanent) {
		return exitHarm
	}
	return exitFailure
}

var clusters lab.Shared

func TestMain(m *testing.M) {
	encodedJob := os.Getenv(jobVariable)
	if encodedJob == "" {
		os.Setenv("JAVA_TOOL_OPTIONS", lab.QuickStart)
		os.Exit(clusters.Run(m))
	}
	if err := work(encodedJob); err != nil {
		fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(exitCode(err))
	}
}

func twoBrokers(t *testing.T) *lab.Cluster {
	cluster := clusters.Get(t, lab.Options{})
	if cluster.Broker("broker-b") == nil {
		_, err := cluster.AddBroker(t.Context(), "broker-b")
		testkit.Must(t, err)
	}
	return cluster
}

// brokerRestartEvery is a number of seeds. A restart takes longer than all other faults of its round.
const brokerRestartEvery = 3

// pickSeed prefers a seed that has every kind of fault.
func pickSeed() uint64 { return cmp.Or(*firstSeed, brokerRestartEvery*(1+rand.Uint64N(1_000_000))) }

// plan gives one of any two seeds in a row a shuffle topic. The cycles of 4, 3 and 5 seeds bring
// every shape together with a broker's restart and with each age of files.
func plan(seed uint64) (job, []fault) {
	j := job{
		Shape:     []shape{mergedViaTopic, inMemory, viaTopic, stateless}[seed%4],
		RollAfter: time.Millisecond + time.Duration(seed%5)*400*time.Millisecond,
	}
	counts := map[kind]int{killWorker: 6, freezeWorker: 7, stopWorker: 4, addWorker: 5, cutWorker: 6, restartRedis: 2}
	if seed%brokerRestartEvery == 0 {
		counts[restartBroker] = 1
	}
	return j, schedule(seed, counts)
}

func describe(injected map[kind]int) string {
	all, parts := 0, []string{}
	for _, k := range kinds {
		all, parts = all+injected[k], append(parts, fmt.Sprintf("%s %d", k, injected[k]))
	}
	return fmt.Sprintf("%d faults (%s)", all, strings.Join(parts, ", "))
}

func TestChaos(t *testing.T) {
	twoBrokers(t)
	injected, first, rounds := map[kind]int{}, pickSeed(), uint64(0)
	for began := time.Now(); !t.Failed(); {
		seed := first + rounds
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			j, faults := plan(seed)
			r := newRound(t, seed, j)
			defer func() {
				for k, n := range r.injected {
					injected[k] += n
				}
			}()
			o := r.play(seed, faults)
			for _, failure := range o.failures {
				t.Error(failure)
			}
			if o.verdict != (verdict{}) {
				t.Errorf("the output is wrong: %+v", o.verdict)
			}
			if o.early == 0 {
				t.Error("the job published nothing until the faults had ended")
			}
		})
		if !passed {
			t.Errorf("seed %d failed; try it again with: make chaos SEED=%[1]d DURATION=1s", seed)
		}
		if rounds++; *duration == 0 && rounds == 2 || *duration > 0 && time.Since(began) >= *duration {
			break
		}
	}
	t.Logf("seeds %d to %d: %s", first, first+rounds-1, describe(injected))
}

func TestChaosFindsRepeatsWithoutFencing(t *testing.T) {
	// A woken worker often trips over a file that its successor removed, and so does no harm.
	const tries = 5
	first := pickSeed()
	for seed := first; seed < first+tries; seed++ {
		var found verdict
		passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRound(t, seed, job{Shape: stateless, RollAfter: time.Millisecond, Unfenced: true})
			found = r.play(seed, schedule(seed, map[kind]int{freezeWorker: 6})).verdict
			t.Logf("found %+v", found)
		})
		// A loss proves less, since a job that merely stalls shows one too.
		if !passed || found.Copies.Repeated+found.Totals.Repeated > 0 {
			return
		}
	}
	t.Errorf("seeds %d to %d repeated nothing, although fencing was off", first, first+tries-1)
}

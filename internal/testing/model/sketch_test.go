package model

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/sketch"
	"github.com/sluice/sluice/pipelines"
)

var ranks = []float64{0, 0.5, 0.9, 1}

// Estimates may be this far off. That of a distinct count is a standard error, so it gets four times the room.
const (
	quantileError = 0.0101
	distinctError = 0.04
)

type estimates struct {
	Distinct  int64
	Quantiles []float64
}

func (p *plan) addSketch(name string) {
	p.addSketchOf(p.randomKeying(name, ""), p.timeWindows(), p.randomFault())
}

func (p *plan) addSketchOf(k *keying, windows windowing, f fault) {
	name := k.stage
	windows.fit(k)
	var out []item
	for _, w := range p.windowsOf(windows, windows.admit(k, f)) {
		count := w.result("distinct")
		count.truths, count.tolerance = []float64{float64(len(distinct(w.items)))}, distinctError
		out = append(out, count)
		sorted := slices.Sorted(slices.Values(numbers(w.items)))
		for _, rank := range ranks {
			// A rank may fall between two records.
			quantile, below := w.result(rank), int(rank*float64(len(sorted)-1))
			quantile.truths, quantile.tolerance = []float64{float64(sorted[below]), float64(sorted[min(below+1, len(sorted)-1)])}, quantileError
			out = append(out, quantile)
		}
	}
	both := operators.Several(
		operators.Into(sketch.CountDistinct(func(r record) int { return r.N }), func(e *estimates, n int64) { e.Distinct = n }),
		operators.Into(sketch.Quantiles(func(r record) int { return f.mustPass(r).N }, ranks...), func(e *estimates, q []float64) { e.Quantiles = q }))
	p.addStage(name, "sketches", out, unordered, func(w wiring) pipelines.Stream[record] {
		return operators.FlatMap(onlyFinal(operators.Aggregate(k.build(w), name, windows.product, both), name), name+".text", eachEstimate)
	}, k, windows, f).last = true
}

func eachEstimate(w operators.Windowed[int, estimates], emit func(record)) error {
	send := func(what any, estimate float64) {
		r := result(w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), what)
		r.Estimate = estimate
		emit(r)
	}
	send("distinct", float64(w.Value.Distinct))
	for i, rank := range ranks {
		send(rank, w.Value.Quantiles[i])
	}
	return nil
}

// A sketch changes its form at some thousands of values, which the random plans never reach. Windows of
// growing size cross that point.
func TestLargeSketchesAreTheSameInEveryConfiguration(t *testing.T) {
	d := newDice(0, 0)
	p := &plan{dice: d, policy: noFaults, coverage: coverage{}}
	queues := make([][]record, 3)
	for size := 4000; size <= 12_000; size += 2000 {
		for n := range size {
			q := d.IntN(len(queues))
			queues[q] = append(queues[q], record{N: d.IntN(1 << 30), At: int64(size*4 + n*1000/size)})
		}
	}
	in := p.addInput("a", queues, 0)
	p.addSketchOf(&keying{plan: p, in: in, stage: "sketch"}, onGrid(operators.Tumbling(time.Second), 1000, 1000, 0), fault{})
	p.streams[1].sunk = true
	var configs []config
	for i, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.InMemory, pipelines.InMemory, pipelines.ViaTopic} {
		configs = append(configs, config{shuffle: shuffle, seed: i, batchSize: 200 << i, interval: time.Second, checkpoints: 30, workers: 1, crashes: i % 3})
	}
	p.check(t, "-run "+t.Name(), configs)
}

package model

import (
	"slices"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func (p *plan) addRunning(name string) {
	k, a := p.randomKeying(name, "").inFixedOrder("Running"), p.randomAggregator(needs{fixedOrder: true})
	var out []item
	for _, group := range byKey(p.sift(name, a.fault, k.admit(neverLate))) {
		for n, i := range group {
			out = append(out, i.with(result(i.Key, a.model(group[:n+1]))))
		}
		p.joint = append(p.joint, group)
	}
	a.cover(p, len(out))
	p.addStage(name, "Running", out, orderedByKey, func(w wiring) pipelines.Stream[record] { return a.running(k.build(w), name) }, k, a)
}

func (p *plan) addDeduplicate(name string) {
	k, within := p.randomKeying(name, "").inFixedOrder("Deduplicate"), p.length()
	var out []item
	for _, i := range k.admit(neverLate) {
		repeats := func(passed item) bool {
			remembered := i.turn() < passed.turn()+within
			return passed.Key == i.Key && max(passed.time-i.time, i.time-passed.time) < within && remembered
		}
		if !slices.ContainsFunc(out, repeats) {
			out = append(out, i)
		}
	}
	p.addStage(name, "Deduplicate", out, orderedByKey, func(w wiring) pipelines.Stream[record] {
		return operators.Deduplicate(k.build(w), name, ms(within))
	}, k, ms(within))
}

// addBatch takes the batches apart again, since the wall clock decides where they end.
func (p *plan) addBatch(name string) {
	k, size, wait := p.randomKeying(name, ""), 1+p.IntN(8), pick(p.dice, 50*time.Millisecond, time.Second, time.Hour)
	order := min(k.in.order, orderedByKey)
	k.inTimeOrder = p.oneIn(4)
	if k.inTimeOrder {
		order = orderedByKey
	}
	p.addStage(name, "Batch", k.admit(neverLate), order, func(w wiring) pipelines.Stream[record] {
		return operators.FlatMap(operators.Batch(k.build(w), name, size, wait), name+".each", func(batch []record, emit func(record)) error {
			if len(batch) == 0 || len(batch) > size || slices.ContainsFunc(batch, func(r record) bool { return r.Key != batch[0].Key }) {
				emit(result(0, "a batch of the wrong size or of mixed keys", batch))
			}
			for _, r := range batch {
				emit(r)
			}
			return nil
		})
	}, k, size, wait).last = true
}

// addBuckets builds windows from timers. They come out the same in any order of arrival, provided that a
// timer fires after every record up to its time.
func (p *plan) addBuckets(name string) {
	k, size, f := p.randomKeying(name, ""), p.length(), p.randomFault()
	var out []item
	for _, w := range p.windowsOf(onGrid(operators.Windows{}, size, size, 0), p.sift(name, f, k.admit(item.behindItsQueue))) {
		out = append(out, w.result(sum(w.items)))
	}
	sums := operators.NewMap[int64, int]("sums")
	handler := operators.Handler[int, record, record]{
		State: []operators.State{sums},
		OnRecord: func(c *operators.Context[int, record], r record) error {
			last := c.Time().UnixMilli()
			for (last+1)%size != 0 {
				last++
			}
			total, _ := sums.Get(c, last)
			sums.Set(c, last, total+r.N)
			c.SetTimer(time.UnixMilli(last))
			return f.check(r)
		},
		OnTimer: func(c *operators.Context[int, record]) error {
			last := c.Time().UnixMilli()
			total, _ := sums.Get(c, last)
			sums.Delete(c, last)
			c.Emit(result(c.Key(), last+1-size, last+1, total))
			return nil
		},
	}
	p.addStage(name, "timers in order of arrival", out, unordered, func(w wiring) pipelines.Stream[record] {
		return operators.Process(k.build(w), name, handler)
	}, k, ms(size), f)
}

func (p *plan) addScript(name string) {
	k := p.randomKeying(name, "").inFixedOrder("Process")
	// In order of arrival, the batch size decides how many later records come before a timer.
	s := script{salt: p.IntN(1000), timers: k.inTimeOrder && !p.oneIn(4), fault: p.randomFault()}
	if p.oneIn(2) {
		s.lives = lives{pick(p.dice, 0, p.length()), p.length(), p.length()}
		p.covers("expiry", len(k.in.items))
	}
	var out []item
	for _, group := range byKey(k.admit(neverLate)) {
		out = append(out, p.runScript(name, s, group)...)
	}
	p.addStage(name, "Process", out, orderedByKey, func(w wiring) pipelines.Stream[record] {
		return operators.Process(k.build(w), name, s.handler())
	}, k, "timers", s.timers, "lives", s.lives, s.fault)
}

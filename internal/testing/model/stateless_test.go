package model

import (
	"context"
	"fmt"
	"runtime"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// rekeyed is the order that is left once records have new keys.
func (o order) rekeyed() order {
	if o == orderedByKey {
		return unordered
	}
	return o
}

func (p *plan) addMap(name string) {
	in, f, keys := p.anyStream(), p.randomFault(), pick(p.dice, 1, 2, 7)
	convert := func(r record) record { return result(hash(r)%keys, name, r) }
	var out []item
	for _, i := range p.sift(name, f, in.items) {
		out = append(out, i.with(convert(i.record)))
	}
	p.addStage(name, "Map", out, in.order.rekeyed(), func(w wiring) pipelines.Stream[record] {
		return operators.Map(w[in], name, func(r record) (record, error) { return convert(r), f.check(r) })
	}, in, "to", keys, "keys", f)
}

func (p *plan) addFilter(name string) {
	in, f := p.anyStream(), p.randomFault()
	out, _ := divide(p.sift(name, f, in.items), func(i item) bool { return i.N%3 != 0 })
	p.addStage(name, "Filter", out, in.order, func(w wiring) pipelines.Stream[record] {
		return operators.Filter(w[in], name, func(r record) (bool, error) { return r.N%3 != 0, f.check(r) })
	}, in, f)
}

func (p *plan) addFlatMap(name string) {
	in, f, keys := p.anyStream(), p.randomFault(), pick(p.dice, 1, 3, 7)
	expand := func(r record) (made []record) {
		for n := range hash(name, r) % 4 {
			made = append(made, result(hash(n, r)%keys, name, n, r))
		}
		return made
	}
	var out []item
	for _, i := range p.sift(name, f, in.items) {
		for n, r := range expand(i.record) {
			out = append(out, i.child(n, r))
		}
	}
	p.addStage(name, "FlatMap", out, in.order.rekeyed(), func(w wiring) pipelines.Stream[record] {
		return operators.FlatMap(w[in], name, func(r record, emit func(record)) error {
			for _, made := range expand(r) {
				emit(made)
			}
			return f.check(r)
		})
	}, in, "to", keys, "keys", f)
}

func (p *plan) addBranch(name string) {
	in, f := p.anyStream(), p.randomFault()
	matching, others := divide(p.sift(name, f, in.items), func(i item) bool { return i.N > 0 })
	rest := p.addStream(name+".rest", others, in.order)
	p.addStage(name, "Branch", matching, in.order, func(w wiring) (matching pipelines.Stream[record]) {
		matching, w[rest] = operators.Branch(w[in], name, func(r record) (bool, error) { return r.N > 0, f.check(r) })
		return matching
	}, in, f)
}

func (p *plan) addUnion(name string) {
	var (
		ins             []*stream
		out             []item
		stored, derived int
		arms            = map[place]*stream{}
	)
	for range pick(p.dice, 2, 2, 3) {
		in := p.anyStream()
		ins, out = append(ins, in), append(out, in.items...)
		for _, i := range in.items {
			if i.source == "" {
				derived++
				continue
			}
			if other := arms[i.place]; other != nil && other != in {
				p.covers("diamond", 1)
			}
			stored, arms[i.place] = stored+1, in
		}
	}
	p.covers("union of stored and computed records", min(stored, derived))
	p.addStage(name, "Union", out, unordered, func(w wiring) pipelines.Stream[record] {
		var others []pipelines.Stream[record]
		for _, in := range ins[1:] {
			others = append(others, w[in])
		}
		return operators.Union(name, w[ins[0]], others...)
	}, ins)
}

func (p *plan) addAsyncMap(name string) {
	in, f := p.anyStream(), p.randomFault()
	calls := operators.Calls{Concurrency: pick(p.dice, 1, 4, 32), Unordered: p.oneIn(2)}
	var out []item
	for _, i := range p.sift(name, f, in.items) {
		out = append(out, i.with(result(i.Key, name, i.record)))
	}
	kind, order := "AsyncMap", in.order
	if calls.Unordered {
		kind, order = "unordered AsyncMap", unordered
	}
	p.addStage(name, kind, out, order, func(w wiring) pipelines.Stream[record] {
		return operators.AsyncMap(w[in], name, calls, func(_ context.Context, r record) (record, error) {
			// Yielding lets calls overtake each other. A sleep could stop the bubble's clock behind a checkpoint's lock.
			for range hash(r) % 4 {
				runtime.Gosched()
			}
			return result(r.Key, name, r), f.check(r)
		})
	}, in, fmt.Sprint(calls.Concurrency, " at once"), f)
}

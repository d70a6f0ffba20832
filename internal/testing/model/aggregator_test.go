package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// An aggregator is one of the product's beside its model. Both give their result as text.
type aggregator struct {
	kinds []string
	fault fault
	model func([]item) any

	windowed func(operators.Keyed[int, record], string, operators.Windows) pipelines.Stream[record]
	running  func(operators.Keyed[int, record], string) pipelines.Stream[record]
	field    func(index int) operators.Field[record, [3]string]
}

func (a aggregator) String() string { return fmt.Sprint(a.kinds, " ", a.fault) }

func (a aggregator) cover(p *plan, results int) {
	for _, kind := range a.kinds {
		p.covers(kind, results)
	}
}

func newAggregator[R any](kind string, f fault, product operators.Aggregator[record, R], model func([]item) any) aggregator {
	return aggregator{
		kinds: []string{kind}, fault: f, model: model,
		windowed: func(in operators.Keyed[int, record], name string, windows operators.Windows) pipelines.Stream[record] {
			return finalResults(operators.Aggregate(in, name, windows, product), name)
		},
		running: func(in operators.Keyed[int, record], name string) pipelines.Stream[record] {
			return operators.Map(operators.Running(in, name, product), name+".text", func(u operators.Update[int, R]) (record, error) {
				return result(u.Key, u.Value), nil
			})
		},
		field: func(index int) operators.Field[record, [3]string] {
			return operators.Into(product, func(all *[3]string, value R) { all[index] = fmt.Sprint(value) })
		},
	}
}

func numbers(items []item) (all []int) {
	for _, i := range items {
		all = append(all, i.N)
	}
	return all
}

func sum(items []item) (total int) {
	for _, i := range items {
		total += i.N
	}
	return total
}

func histogram(items []item) map[int]int {
	counts := map[int]int{}
	for _, i := range items {
		counts[i.N%4]++
	}
	return counts
}

// histogramFold changes its totals in place, which shows any that two windows share.
func histogramFold(f fault) operators.Aggregator[record, map[int]int] {
	merge := func(total, other map[int]int) (map[int]int, error) {
		if total == nil {
			return other, nil
		}
		for bin, n := range other {
			total[bin] += n
		}
		return total, nil
	}
	return operators.Fold(func(total map[int]int, r record) (map[int]int, error) {
		if err := f.check(r); err != nil {
			return nil, err
		}
		return merge(total, map[int]int{r.N % 4: 1})
	}).WithMerge(merge)
}

func topThree(items []item) any {
	var records []record
	for _, i := range items {
		records = append(records, i.record)
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Or(cmp.Compare(b.N/5, a.N/5), contents.Compare(a, b)) })
	return records[:min(len(records), 3)]
}

// needs are what a stage asks of its aggregator, and what it can offer.
type needs struct{ merging, fixedOrder bool }

func (p *plan) randomAggregator(n needs) aggregator {
	if !p.oneIn(3) {
		return p.singleAggregator(n, p.randomFault())
	}
	// One field fails, and the others must then leave the record out too.
	var parts [3]aggregator
	faulty := p.IntN(len(parts))
	for i := range parts {
		parts[i] = p.singleAggregator(n, fault{})
		if i == faulty {
			parts[i] = p.singleAggregator(n, p.randomFault())
		}
	}
	all := newAggregator("Several", parts[faulty].fault, operators.Several(parts[0].field(0), parts[1].field(1), parts[2].field(2)),
		func(items []item) any {
			return []any{parts[0].model(items), parts[1].model(items), parts[2].model(items)}
		})
	all.kinds = slices.Concat(all.kinds, parts[0].kinds, parts[1].kinds, parts[2].kinds)
	return all
}

func (p *plan) singleAggregator(n needs, f fault) aggregator {
	number := func(r record) int { return f.mustPass(r).N }
	options := []aggregator{
		newAggregator("Count", fault{}, operators.Count[record](), func(items []item) any { return len(items) }),
		newAggregator("Sum", f, operators.Sum(number), func(items []item) any { return sum(items) }),
		newAggregator("Avg", f, operators.Avg(number), func(items []item) any { return float64(sum(items)) / float64(len(items)) }),
		newAggregator("Min", f, operators.Min(number), func(items []item) any { return slices.Min(numbers(items)) }),
		newAggregator("Max", f, operators.Max(number), func(items []item) any { return slices.Max(numbers(items)) }),
		newAggregator("First", f, operators.First(f.mustPass), func(items []item) any { return inEventOrder(items)[0].record }),
		newAggregator("Last", f, operators.Last(f.mustPass), func(items []item) any { return inEventOrder(items)[len(items)-1].record }),
		newAggregator("TopN", f, operators.TopN(3, func(r record) int { return number(r) / 5 }), topThree),
		newAggregator("CountDistinct", f, operators.CountDistinct(number), func(items []item) any { return len(distinct(items)) }),
		newAggregator("Fold with merge", f, histogramFold(f), func(items []item) any { return histogram(items) }),
	}
	if !n.merging {
		add := func(total int, r record) (int, error) { return total + r.N, f.check(r) }
		options = append(options, newAggregator("Fold", f, operators.Fold(add), func(items []item) any { return sum(items) }))
	}
	if !n.merging && n.fixedOrder {
		chain := func(total int, r record) (int, error) { return hash(total, r), f.check(r) }
		ordered := newAggregator("Fold that depends on order", f, operators.Fold(chain), func(items []item) any {
			total := 0
			for _, i := range items {
				total = hash(total, i.record)
			}
			return total
		})
		options = append(options, ordered, ordered)
	}
	return pick(p.dice, options...)
}

func distinct(items []item) []int {
	return slices.Compact(slices.Sorted(slices.Values(numbers(items))))
}

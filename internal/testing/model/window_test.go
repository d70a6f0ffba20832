package model

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// A window holds the records of one key.
type window struct {
	start, end int64
	items      []item
}

func (w window) result(value any) item {
	return computed(result(w.items[0].Key, w.start, w.end, value), w.end-1)
}

// A windowing is a kind of window beside its model.
type windowing struct {
	kinds   []string
	text    string
	product operators.Windows
	// isLate is given the earlier records of the item's key that have counted.
	isLate func(i item, earlier []item) bool
	// isPartlyLate, if set, picks out those that count in some of their windows and are late for others.
	isPartlyLate func(item) bool
	// divide is given one key's records.
	divide func([]item) []window
}

func (w windowing) String() string { return fmt.Sprint(w.kinds, " ", w.text) }

// fit puts the inputs of sessions in time order if it would depend on timing which records are late.
func (w windowing) fit(inputs ...*keying) {
	ordered := len(inputs) == 1 && inputs[0].in.order != unordered
	if slices.Contains(w.kinds, "Sessions") && !ordered && slices.ContainsFunc(inputs, (*keying).isOverdue) {
		for _, k := range inputs {
			k.inTimeOrder = true
		}
	}
}

// admit returns the items that count in some window. The fault is that of the aggregator.
func (w windowing) admit(k *keying, f fault) []item {
	earlier := map[int][]item{}
	counted := k.plan.sift(k.stage, f, k.admit(func(i item) bool {
		late := w.isLate(i, earlier[i.Key])
		if !late && !f.refuses(i.record) {
			earlier[i.Key] = append(earlier[i.Key], i)
		}
		return late
	}))
	if w.isPartlyLate != nil {
		partly, _ := divide(counted, w.isPartlyLate)
		k.reportLate(partly...)
		k.plan.covers("late for some sliding windows", len(partly))
	}
	return counted
}

func (p *plan) windowsOf(w windowing, items []item) (all []window) {
	for _, group := range byKey(items) {
		all = append(all, w.divide(group)...)
	}
	for _, kind := range w.kinds {
		p.covers(kind, len(all))
	}
	for _, one := range all {
		p.joint = append(p.joint, one.items)
	}
	return all
}

// onGrid has windows that begin at the origin plus any multiple of the slide.
func onGrid(product operators.Windows, size, slide, origin int64, kinds ...string) windowing {
	starts := func(i item) (starts []int64) {
		for start := i.time - size + 1; start <= i.time; start++ {
			if (start-origin)%slide == 0 && start+size > i.watermark {
				starts = append(starts, start)
			}
		}
		return starts
	}
	return windowing{
		kinds: kinds, text: fmt.Sprint(ms(size), " every ", ms(slide), " from ", ms(origin)), product: product,
		isLate:       func(i item, _ []item) bool { return len(starts(i)) == 0 },
		isPartlyLate: func(i item) bool { return len(starts(i)) < len(starts(computed(i.record, i.time))) },
		divide: func(items []item) (windows []window) {
			members := map[int64][]item{}
			for _, i := range items {
				for _, start := range starts(i) {
					members[start] = append(members[start], i)
				}
			}
			for _, start := range slices.Sorted(maps.Keys(members)) {
				windows = append(windows, window{start, start + size, members[start]})
			}
			return windows
		},
	}
}

func (p *plan) randomGrid(sliding bool) windowing {
	slide, origin := p.length(), int64(0)
	size, product, kinds := slide, operators.Tumbling(ms(slide)), []string{"Tumbling"}
	if sliding {
		size = slide*(1+p.Int64N(3)) + pick(p.dice, slide, 1+p.Int64N(slide))
		product, kinds = operators.Sliding(ms(size), ms(slide)), []string{"Sliding"}
		if size%slide != 0 {
			kinds = append(kinds, "uneven Sliding")
		}
	}
	if p.oneIn(3) {
		origin = pick(p.dice, p.length(), -p.length())
		product, kinds = product.Offset(ms(origin)), append(kinds, "Offset")
	}
	if p.oneIn(3) {
		east := pick(p.dice, -8*3600, 5*3600+1800, 1)
		origin -= int64(east) * 1000
		product, kinds = product.In(time.FixedZone("", east)), append(kinds, "In")
	}
	return onGrid(product, size, slide, origin, kinds...)
}

func sessions(gap int64) windowing {
	divide := func(items []item) (windows []window) {
		for _, i := range inEventOrder(items) {
			if len(windows) == 0 || i.time >= windows[len(windows)-1].end {
				windows = append(windows, window{start: i.time})
			}
			last := &windows[len(windows)-1]
			last.end, last.items = i.time+gap, append(last.items, i)
		}
		return windows
	}
	// A record is late if its queue has passed the session that it lies in. If it lies in none, it is late
	// if its queue has passed a session of its own.
	isLate := func(i item, earlier []item) bool {
		end := i.time + gap
		for _, w := range divide(earlier) {
			if w.start <= i.time && i.time < w.end {
				end = w.end
			}
		}
		return end <= i.watermark
	}
	return windowing{kinds: []string{"Sessions"}, text: fmt.Sprint("gap ", ms(gap)), product: operators.Sessions(ms(gap)), isLate: isLate, divide: divide}
}

func counted(n int) windowing {
	return windowing{
		kinds: []string{"Counted"}, text: fmt.Sprint(n), product: operators.Counted(n), isLate: func(item, []item) bool { return false },
		divide: func(items []item) (windows []window) {
			for chunk := range slices.Chunk(items, n) {
				sorted := inEventOrder(chunk)
				windows = append(windows, window{sorted[0].time, sorted[len(sorted)-1].time + 1, chunk})
			}
			return windows
		},
	}
}

func (p *plan) perhapsEarly(w windowing) windowing {
	if p.oneIn(3) {
		w.product, w.text = w.product.Early(pick(p.dice, 100*time.Millisecond, time.Second)), w.text+", early"
	}
	return w
}

// timeWindows returns any kind that goes by event time alone.
func (p *plan) timeWindows() windowing {
	return p.perhapsEarly(pick(p.dice, p.randomGrid(false), p.randomGrid(true), sessions(p.length())))
}

// earlyResults shows that Early had an effect, although its results are not compared.
var earlyResults atomic.Int64

func onlyFinal[V any](in pipelines.Stream[operators.Windowed[int, V]], name string) pipelines.Stream[operators.Windowed[int, V]] {
	return operators.Filter(in, name+".final", func(w operators.Windowed[int, V]) (bool, error) {
		if !w.Final {
			earlyResults.Add(1)
		}
		return w.Final, nil
	})
}

func finalResults[V any](in pipelines.Stream[operators.Windowed[int, V]], name string) pipelines.Stream[record] {
	return operators.Map(onlyFinal(in, name), name+".text", func(w operators.Windowed[int, V]) (record, error) {
		return result(w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), w.Value), nil
	})
}

func (p *plan) addWindows(name string) {
	var (
		k       = p.randomKeying(name, "")
		windows windowing
		n       needs
	)
	switch p.IntN(8) {
	case 0, 1:
		windows, n = p.randomGrid(false), needs{fixedOrder: k.in.order != unordered}
	case 2, 3:
		windows, n = p.randomGrid(true), needs{merging: true}
	case 4, 5:
		k.inTimeOrder, windows = p.oneIn(3), sessions(p.length())
		windows.fit(k)
		n = needs{merging: !k.inTimeOrder, fixedOrder: k.inTimeOrder}
	default:
		k.inFixedOrder("Counted")
		windows, n = counted(1+p.IntN(6)), needs{fixedOrder: true}
	}
	windows = p.perhapsEarly(windows)
	a := p.randomAggregator(n)
	var out []item
	for _, w := range p.windowsOf(windows, windows.admit(k, a.fault)) {
		out = append(out, w.result(a.model(w.items)))
	}
	a.cover(p, len(out))
	s := p.addStage(name, "Aggregate", out, unordered, func(w wiring) pipelines.Stream[record] {
		return a.windowed(k.build(w), name, windows.product)
	}, k, windows, a)
	// A counted window that the input's end closes is dated by the stage's last watermark, which depends on timing.
	s.last = windows.kinds[0] == "Counted"
}

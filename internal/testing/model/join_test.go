package model

import (
	"cmp"
	"slices"
	"testing"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

type pair = operators.Joined[record, record]

// A join is what the three kinds share.
type join struct {
	left, right *keying
	kind        operators.JoinKind
	label       string
}

func (p *plan) randomJoin(name, label string) join {
	j := join{p.randomKeying(name, ".left"), p.randomKeying(name, ".right"), operators.Inner, "inner " + label}
	if p.oneIn(2) {
		j.kind, j.label = operators.Left, "left "+label
	}
	return j
}

// pairs gives a left record's results, in the order of its matches.
func (j join) pairs(left item, matches []item) (all []pair) {
	for _, right := range matches {
		all = append(all, pair{Left: left.record, Right: right.record, Matched: true})
		j.left.plan.joint = append(j.left.plan.joint, []item{left, right})
	}
	if len(matches) == 0 && j.kind == operators.Left {
		return []pair{{Left: left.record}}
	}
	return all
}

func pairResult(joined pair) record { return result(joined.Left.Key, joined) }

func pairResults(in pipelines.Stream[pair], name string) pipelines.Stream[record] {
	return operators.Map(in, name+".text", func(joined pair) (record, error) { return pairResult(joined), nil })
}

func (p *plan) addWindowJoin(name string) {
	j, windows := p.randomJoin(name, "WindowJoin"), p.timeWindows()
	// Both sides make the windows together, since a record of either can extend a session.
	windows.fit(j.left, j.right)
	both := windows.admit(j.left, fault{})
	for _, i := range windows.admit(j.right, fault{}) {
		i.onRight = true
		both = append(both, i)
	}
	var out []item
	for _, w := range p.windowsOf(windows, both) {
		rights, lefts := divide(w.items, func(i item) bool { return i.onRight })
		for _, left := range lefts {
			for _, joined := range j.pairs(left, rights) {
				out = append(out, w.result(joined))
			}
		}
	}
	p.addStage(name, j.label, out, unordered, func(w wiring) pipelines.Stream[record] {
		return finalResults(operators.WindowJoin(j.left.build(w), j.right.build(w), name, j.kind, windows.product), name)
	}, j.left, j.right, windows)
}

func (p *plan) addIntervalJoin(name string) {
	j, from := p.randomJoin(name, "IntervalJoin"), pick(p.dice, -p.length(), 0, p.length())
	to := from + p.length() - 1
	grace := max(to, 0) - min(from, 0)
	match := func(left, r item) bool {
		return r.Key == left.Key && left.time+from <= r.time && r.time <= left.time+to
	}
	isLate := func(i item) bool { return i.time+grace < i.watermark }
	// Such a record is late only if its partner has been read by then, which depends on timing.
	mayBeLate := func(r item) bool {
		return !isLate(r) && slices.ContainsFunc(j.left.in.items, func(left item) bool { return match(left, r) && left.time+max(to, 0) < r.watermark })
	}
	if p.oneIn(5) || j.kind == operators.Left && slices.ContainsFunc(j.right.in.items, mayBeLate) {
		j.left.inTimeOrder, j.right.inTimeOrder = true, true
		p.covers("join in time order", 1)
	}
	lefts, rights := j.left.admit(isLate), j.right.admit(isLate)
	var out []item
	for _, left := range lefts {
		matches, _ := divide(rights, func(r item) bool { return match(left, r) })
		for n, joined := range j.pairs(left, matches) {
			other := left.time + to
			if joined.Matched {
				other = matches[n].time
			}
			out = append(out, computed(pairResult(joined), max(left.time, other)))
		}
	}
	s := p.addStage(name, j.label, out, unordered, func(w wiring) pipelines.Stream[record] {
		return pairResults(operators.IntervalJoin(j.left.build(w), j.right.build(w), name, j.kind, ms(from), ms(to)), name)
	}, j.left, j.right, "from", ms(from), "to", ms(to))
	// The result of an overdue record may be behind the stage's watermark, and so be late for another stage in some runs.
	s.last = slices.ContainsFunc(slices.Concat(lefts, rights), item.behindItsQueue)
}

func (p *plan) addLatestJoin(name string) {
	j := p.randomJoin(name, "LatestJoin")
	// An overdue right record counts from its watermark on, and so comes after others of its time.
	rights := inTimeOrder(j.right.admit(neverLate))
	slices.SortStableFunc(rights, func(a, b item) int { return cmp.Compare(a.time, b.time) })
	latestFor := func(left item) []item {
		known, _ := divide(rights, func(r item) bool { return r.Key == left.Key && r.turn() <= left.turn() })
		return known[max(len(known)-1, 0):]
	}
	isLate := func(left item) bool {
		return slices.ContainsFunc(latestFor(left), func(r item) bool { return r.time > left.time })
	}
	var out []item
	lefts := inTimeOrder(j.left.admit(isLate))
	// A right record is late if it is its key's newest, and a left one that it belonged with has gone.
	arrived := inTimeOrder(rights)
	for n, r := range arrived {
		before, _ := divide(arrived[:n], func(other item) bool { return other.Key == r.Key })
		isNewest := !slices.ContainsFunc(before, func(other item) bool { return other.time >= r.time })
		if isNewest && slices.ContainsFunc(lefts, func(left item) bool {
			return left.Key == r.Key && left.time >= r.time && left.turn() < r.turn()
		}) {
			j.right.reportLate(r)
			p.covers("late update", 1)
		}
	}
	for _, left := range lefts {
		for _, joined := range j.pairs(left, latestFor(left)) {
			out = append(out, left.with(pairResult(joined)))
		}
	}
	p.addStage(name, j.label, out, orderedByKey, func(w wiring) pipelines.Stream[record] {
		return pairResults(operators.LatestJoin(j.left.build(w), j.right.build(w), name, j.kind), name)
	}, j.left, j.right)
}

// Few random plans have an update that is both overdue and missed, so these are one join on inputs with no delay.
func TestLateUpdatesOfALatestJoinMatchTheModel(t *testing.T) {
	covered := 0
	for seed := range 30 {
		d := newDice(seed, 4)
		p := &plan{dice: d, policy: deadLetters, coverage: coverage{}}
		p.addInput("a", p.randomQueues("a", 0), 0)
		p.addInput("b", p.randomQueues("b", 0), 0)
		p.addLatestJoin("join")
		for _, s := range p.streams {
			s.sunk = true
		}
		p.check(t, "-run "+t.Name(), []config{randomConfig(d, pipelines.InMemory, d.IntN(3))})
		covered += p.coverage["late update"]
	}
	if covered < 2 {
		t.Errorf("%d seeds had a late update, want at least 2", covered)
	}
}

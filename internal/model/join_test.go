package model

import (
	"cmp"
	"slices"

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
	both := j.left.admit(windows.isLate)
	for _, i := range j.right.admit(windows.isLate) {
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
	lefts, rights := j.left.admit(item.behindItsQueue), j.right.admit(item.behindItsQueue)
	var out []item
	for _, left := range lefts {
		matches, _ := divide(rights, func(r item) bool { return r.Key == left.Key && left.time+from <= r.time && r.time <= left.time+to })
		for n, joined := range j.pairs(left, matches) {
			other := left.time + to
			if joined.Matched {
				other = matches[n].time
			}
			out = append(out, computed(pairResult(joined), max(left.time, other)))
		}
	}
	p.addStage(name, j.label, out, unordered, func(w wiring) pipelines.Stream[record] {
		return pairResults(operators.IntervalJoin(j.left.build(w), j.right.build(w), name, j.kind, ms(from), ms(to)), name)
	}, j.left, j.right, "from", ms(from), "to", ms(to))
}

func (p *plan) addLatestJoin(name string) {
	j := p.randomJoin(name, "LatestJoin")
	lefts, rights := inTimeOrder(j.left.admit(item.behindItsQueue)), inTimeOrder(j.right.admit(neverLate))
	// An overdue right record counts from its watermark on, and so comes after others of its time.
	countsFrom := func(r item) int64 { return max(r.time, r.watermark) }
	slices.SortStableFunc(rights, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(countsFrom(a), countsFrom(b)))
	})
	var out []item
	for _, left := range lefts {
		earlier, _ := divide(rights, func(r item) bool { return r.Key == left.Key && countsFrom(r) <= left.time })
		for _, joined := range j.pairs(left, earlier[max(len(earlier)-1, 0):]) {
			out = append(out, left.with(pairResult(joined)))
		}
	}
	p.addStage(name, j.label, out, orderedByKey, func(w wiring) pipelines.Stream[record] {
		return pairResults(operators.LatestJoin(j.left.build(w), j.right.build(w), name, j.kind), name)
	}, j.left, j.right)
}

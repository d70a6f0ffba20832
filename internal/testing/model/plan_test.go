package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/pipelines"
)

// An order is how much of a stream's sequence is the same in every run.
type order int

const (
	unordered order = iota
	orderedByKey
	whollyOrdered
)

// A stream is one stage's output, as the model expects it.
type stream struct {
	name  string
	items []item
	order order
	// last says that only a sink may read it, since the model cannot know its times or exact values.
	last       bool
	read, sunk bool
}

func (s *stream) String() string { return s.name }

// A wiring holds the streams of one worker's pipeline.
type wiring map[*stream]pipelines.Stream[record]

// A plan is a pipeline, its input and its right answer. Adding a stage runs the model of it at once.
type plan struct {
	dice
	policy policy
	// dropsLate says that late records which no stream takes are dropped. Otherwise they follow the policy.
	dropsLate bool
	inputs    []input
	streams   []*stream
	stages    []func(wiring)
	letters   []string
	// joint lists records that make one result together, so that the state of a stage must hold the first until the last comes.
	joint    [][]item
	text     strings.Builder
	coverage coverage
}

// maxItems keeps a chain of joins from taking all the time.
const maxItems = 4000

func randomPlan(d dice) *plan {
	p := &plan{dice: d, policy: pick(d, noFaults, skipping, deadLetters, deadLetters), coverage: coverage{}}
	p.dropsLate = p.policy == noFaults || d.oneIn(3)
	for _, name := range []string{"a", "b"}[:1+d.IntN(2)] {
		maxDelay := pick(d, 0, d.length(), d.length())
		p.addInput(name, p.randomQueues(name, maxDelay), pick(d, ms(maxDelay), ms(maxDelay), ms(maxDelay), ms(maxDelay), pipelines.AnyDelay))
	}
	keyed := []func(string){p.addWindows, p.addWindows, p.addWindows, p.addWindows, p.addSketch, p.addRunning, p.addDeduplicate,
		p.addScript, p.addScript, p.addBuckets, p.addBatch, p.addWindowJoin, p.addIntervalJoin, p.addLatestJoin}
	stateless := []func(string){p.addMap, p.addFilter, p.addFlatMap, p.addFlatMap, p.addBranch, p.addUnion, p.addUnion, p.addAsyncMap}
	for i := range 3 + d.IntN(8) {
		pick(d, pick(d, keyed, stateless)...)(fmt.Sprint("s", i))
		if p.size() > maxItems {
			return randomPlan(d)
		}
	}
	for _, s := range p.streams {
		s.sunk = !s.read || d.oneIn(3)
	}
	return p
}

func (p *plan) size() (n int) {
	for _, s := range p.streams {
		n += len(s.items)
	}
	return n
}

func (p *plan) addStream(name string, items []item, order order) *stream {
	s := &stream{name: name, items: items, order: order}
	p.streams = append(p.streams, s)
	return s
}

// addStage adds a stage with one output. It counts as covered only if it has results to get wrong.
func (p *plan) addStage(name, kind string, items []item, order order, build func(wiring) pipelines.Stream[record], details ...any) *stream {
	s := p.addStream(name, items, order)
	p.stages = append(p.stages, func(w wiring) { w[s] = build(w) })
	p.describe(name, append([]any{kind}, details...)...)
	p.covers(kind, len(items))
	return s
}

// anyStream favours recent and full streams, which makes pipelines deep.
func (p *plan) anyStream() *stream {
	for {
		s := p.streams[max(p.IntN(len(p.streams)), p.IntN(len(p.streams)))]
		if !s.last && (len(s.items) > 10 || p.oneIn(8)) {
			s.read = true
			return s
		}
	}
}

func (p *plan) describe(name string, details ...any) {
	fmt.Fprintln(&p.text, slices.Concat([]any{name, "="}, details)...)
}

func (p *plan) covers(what string, cases int) {
	if cases > 0 {
		p.coverage[what] = 1
	}
}

package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// On an endless topic, timing decides which records of a stalled queue are late. So this test takes the late
// records as the job reports them, checks that each had a cause, and wants the exact results of all the others.

const (
	liveQueues = 3
	liveDelay  = 2 * time.Second
	liveIdle   = 4 * time.Second
	liveSpan   = 8000 // of windows, gaps and intervals, in milliseconds
	liveFuture = 40 * time.Second
)

// An event has an id, by which results name the events that they were made from.
type event struct {
	ID, Key int
	At      int64
	Right   bool
}

// A sending is an event as it was sent: further behind than the delay in its queue, or by the clock, or ahead of the clock.
type sending struct {
	event
	overdue, stalled, future bool
}

// A liveStage is an operator beside its model. Each result is a sorted list of ids.
type liveStage struct {
	build func(left, right operators.Keyed[int, event]) pipelines.Stream[[]int]
	// joins says that the left input lacks the events of the right one.
	joins bool
	model func(events []event) [][]int
}

var ids = operators.Fold(func(all []int, e event) ([]int, error) { return append(all, e.ID), nil }).
	WithMerge(func(a, b []int) ([]int, error) { return append(a, b...), nil })

func windowStage(w windowing) liveStage {
	return liveStage{
		build: func(in, _ operators.Keyed[int, event]) pipelines.Stream[[]int] {
			return operators.Map(operators.Aggregate(in, "stage", w.product, ids), "ids", func(w operators.Windowed[int, []int]) ([]int, error) {
				return slices.Sorted(slices.Values(w.Value)), nil
			})
		},
		model: func(events []event) (results [][]int) {
			var items []item
			for _, e := range events {
				items = append(items, computed(record{Key: e.Key, N: e.ID}, e.At))
			}
			for _, group := range byKey(items) {
				for _, one := range w.divide(group) {
					results = append(results, slices.Sorted(slices.Values(numbers(one.items))))
				}
			}
			return results
		},
	}
}

func intervalStage(kind operators.JoinKind, from, to int64) liveStage {
	return liveStage{
		joins: true,
		build: func(left, right operators.Keyed[int, event]) pipelines.Stream[[]int] {
			return operators.Map(operators.IntervalJoin(left, right, "stage", kind, ms(from), ms(to)), "ids", func(j operators.Joined[event, event]) ([]int, error) {
				return []int{j.Left.ID, j.Right.ID}, nil
			})
		},
		model: func(events []event) (results [][]int) {
			rights, lefts := divide(events, func(e event) bool { return e.Right })
			for _, l := range lefts {
				matches, _ := divide(rights, func(r event) bool { return r.Key == l.Key && l.At+from <= r.At && r.At <= l.At+to })
				if len(matches) == 0 && kind == operators.Left {
					matches = []event{{}}
				}
				for _, r := range matches {
					results = append(results, []int{l.ID, r.ID})
				}
			}
			return results
		},
	}
}

// passingStage is one that must pass on every event which is not late.
func passingStage(build func(operators.Keyed[int, event]) pipelines.Stream[event]) liveStage {
	return liveStage{
		build: func(in, _ operators.Keyed[int, event]) pipelines.Stream[[]int] {
			return operators.Map(build(in), "ids", func(e event) ([]int, error) { return []int{e.ID}, nil })
		},
		model: func(events []event) (results [][]int) {
			for _, e := range events {
				results = append(results, []int{e.ID})
			}
			return results
		},
	}
}

var liveStages = map[string]liveStage{
	"tumbling":   windowStage(onGrid(operators.Tumbling(ms(liveSpan)), liveSpan, liveSpan, 0)),
	"sessions":   windowStage(sessions(liveSpan / 4)),
	"inner join": intervalStage(operators.Inner, -liveSpan/4, liveSpan),
	"left join":  intervalStage(operators.Left, -liveSpan/4, liveSpan),
	"time order": passingStage(func(in operators.Keyed[int, event]) pipelines.Stream[event] {
		return operators.Process(in.InTimeOrder(), "stage", operators.Handler[int, event, event]{
			OnRecord: func(c *operators.Context[int, event], e event) error { c.Emit(e); return nil },
		})
	}),
}

// A latePolicy is how a job accounts for its late records.
type latePolicy string

const (
	toStream  latePolicy = "a stream"
	toLetters latePolicy = "dead letters"
	dropping  latePolicy = "dropping"
)

// A liveRun is one job on an endless topic. It lives in a synctest bubble.
type liveRun struct {
	dice
	t      *testing.T
	stage  liveStage
	policy latePolicy
	config pipelines.Config

	topic *fakes.Topic[event]
	sent  []sending
	// offsets holds the id at each offset of each queue, and highest each queue's highest time that was not ahead of the clock.
	offsets [liveQueues][]int
	highest [liveQueues]int64

	results fakes.Table[[]int]
	late    fakes.Table[event]
	letters fakes.Table[pipelines.DeadLetter]
}

func (r *liveRun) start() (*pipelines.Pipeline, worker) {
	config, wire := r.config, new(fakes.Wire)
	config.Store, config.DropLateRecords = wire.Store(config.Store), r.policy == dropping
	p := pipelines.New(config)
	if r.policy == toLetters {
		pipelines.DeadLetters(p, "letters", r.letters.Via(wire))
	}
	timeOf := func(e event) (time.Time, error) { return time.UnixMilli(e.At), nil }
	all := pipelines.From(p, "in", r.topic.Via(wire), pipelines.EventTime(timeOf, liveDelay), pipelines.IdleAfter[event](liveIdle))
	keyBy := func(name string, right bool) operators.Keyed[int, event] {
		side := operators.Filter(all, name, func(e event) (bool, error) { return e.ID > 0 && (!r.stage.joins || e.Right == right), nil })
		keyed := operators.KeyBy(side, func(e event) int { return e.Key })
		if r.policy != toStream {
			return keyed
		}
		keyed, late := keyed.WithLate("late " + name)
		pipelines.To(late, "out "+name, r.late.Via(wire))
		return keyed
	}
	left := keyBy("left", false)
	right := left
	if r.stage.joins {
		right = keyBy("right", true)
	}
	pipelines.To(r.stage.build(left, right), "out", r.results.Via(wire))
	return p, worker{testkit.Start(r.t, p.Run), wire}
}

func (r *liveRun) send(queue int, e event) {
	now, delay := time.Now().UnixMilli(), liveDelay.Milliseconds()
	s := sending{event: e, overdue: e.At < r.highest[queue]-delay, stalled: e.At < now-delay, future: e.At > now+1000}
	if !s.future {
		r.highest[queue] = max(r.highest[queue], min(e.At, now))
	}
	r.topic.Append(queue, s.event)
	r.sent, r.offsets[queue] = append(r.sent, s), append(r.offsets[queue], s.ID)
}

// produce sends for a minute. Now and then a queue's producer holds its events back for long enough that the queue goes idle.
func (r *liveRun) produce(crash func()) {
	var (
		held       [liveQueues][]event
		stalledFor [liveQueues]int
	)
	const steps, step = 300, 200 * time.Millisecond
	for id := 1; id <= steps; id++ {
		queue, now := r.IntN(liveQueues), time.Now().UnixMilli()
		e := event{ID: id, Key: r.IntN(6), At: now - r.Int64N(liveDelay.Milliseconds()), Right: r.oneIn(2)}
		switch {
		case r.oneIn(30):
			e.At = now + liveFuture.Milliseconds()
		case r.oneIn(8):
			e.At = now - r.Int64N(3*liveSpan)
		case r.oneIn(40):
			stalledFor[queue] = 20 + r.IntN(100)
		}
		held[queue] = append(held[queue], e)
		for q := range held {
			stalledFor[q]--
			if stalledFor[q] > 0 && id < steps {
				continue
			}
			for _, e := range held[q] {
				r.send(q, e)
			}
			held[q] = nil
		}
		<-time.After(step)
		if r.oneIn(100) {
			crash()
		}
	}
}

// reported returns the ids of the records that the job has called late.
func (r *liveRun) reported(health pipelines.Health) (late []int) {
	switch r.policy {
	case toStream:
		for _, e := range r.late.Rows() {
			late = append(late, e.ID)
		}
	case toLetters:
		for _, letter := range r.letters.Rows() {
			var queue int
			_, err := fmt.Sscanf(letter.Queue, "queue %d", &queue)
			testkit.Must(r.t, err)
			late = append(late, r.offsets[queue][letter.Offset])
		}
	case dropping:
		// They are only counted, so they must be those that no result has.
		found := slices.Concat(r.results.Rows()...)
		for _, s := range r.sent {
			if !slices.Contains(found, s.ID) {
				late = append(late, s.ID)
			}
		}
		if int(health.Late) != len(late) {
			r.t.Errorf("%d records are in no result, and %d were counted as late", len(late), health.Late)
		}
	}
	return late
}

func (r *liveRun) check(covered coverage) {
	p, w := r.start()
	r.produce(func() {
		if r.policy != dropping { // whose count begins again with each run
			w.wire.Cut()
			w.Cancel()
			p, w = r.start()
		}
	})
	<-time.After(liveFuture + 3*ms(liveSpan))
	for q := range liveQueues {
		r.topic.Append(q, event{At: time.Now().UnixMilli()})
	}
	<-time.After(10 * time.Second)
	if w.Ended() {
		r.t.Fatalf("the job has stopped: %v", w.Wait())
	}
	late := r.reported(p.Health())
	var timely []event
	for _, s := range r.sent {
		switch times := len(late) - len(slices.DeleteFunc(slices.Clone(late), func(id int) bool { return id == s.ID })); {
		case times == 0:
			timely = append(timely, s.event)
			covered[fmt.Sprintf("overdue %t, stalled %t, future %t, counted", s.overdue, s.stalled, s.future)]++
		case times > 1 || !s.stalled:
			r.t.Errorf("%+v was reported late %d times", s, times)
		default:
			covered[fmt.Sprintf("overdue %t, late", s.overdue)]++
		}
	}
	got, want := slices.SortedFunc(slices.Values(r.results.Rows()), slices.Compare), slices.SortedFunc(slices.Values(r.stage.model(timely)), slices.Compare)
	if !slices.EqualFunc(got, want, slices.Equal) {
		r.t.Errorf("with the late records %v, got\n%v, want\n%v", late, got, want)
	}
}

func TestEveryRecordOfALiveTopicIsAccountedFor(t *testing.T) {
	names, covered := slices.Sorted(maps.Keys(liveStages)), coverage{}
	from, to := 0, max(*seeds/3, 3*len(names))
	if *onlySeed >= 0 {
		from, to = *onlySeed, *onlySeed+1
	}
	for seed := from; seed < to; seed++ {
		name, policy := names[seed%len(names)], []latePolicy{toStream, toLetters, dropping}[seed%3]
		if policy == dropping && liveStages[name].joins { // where a record may rightly be in no result
			policy = toLetters
		}
		shuffle := cmp.Or(map[int]pipelines.Shuffle{1: pipelines.ViaTopic}[seed%4], pipelines.InMemory)
		t.Run(fmt.Sprintf("seed %d: %s, %s, shuffle %s", seed, name, policy, shuffle), func(t *testing.T) {
			bubble.Test(t, func(t *testing.T) {
				config := pipelines.Config{Name: "live", Store: memory.New(), Lease: time.Second, Shuffle: shuffle, Logger: new(testkit.Log).Logger()}
				r := &liveRun{dice: newDice(seed, 3), t: t, stage: liveStages[name], policy: policy, config: config, topic: fakes.NewTopic[event](liveQueues)}
				r.check(covered)
			})
		})
	}
	for _, what := range []string{
		"overdue true, late", "overdue false, late", "overdue true, stalled true, future false, counted",
		"overdue false, stalled true, future false, counted", "overdue false, stalled false, future true, counted",
	} {
		if *onlySeed < 0 && covered[what] == 0 {
			t.Errorf("no record was %q; there were %v", what, covered)
		}
	}
}

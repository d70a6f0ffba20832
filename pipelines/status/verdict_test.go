package status_test

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/observe"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// A scene is something that someone on call may come upon.
type scene struct {
	// play returns the worker at that moment.
	play    func(*rig) *worker
	tone    observe.Tone
	verdict string
	// page has a pattern for the text of each of some elements.
	page map[string]string
}

// dated reads each number as seconds from the start, and cannot read one that is negative.
func (r *rig) dated(stages func(pipelines.Stream[int])) *worker {
	began, p := time.Now(), pipelines.New(r.config)
	stages(pipelines.From(p, "in", r.topic.Via(nil), pipelines.EventTime(func(n int) (time.Time, error) {
		if n < 0 {
			return time.Time{}, fmt.Errorf("%d is no time", n)
		}
		return began.Add(time.Duration(n) * time.Second), nil
	}, 0)))
	return startWatched(r.t, p)
}

func perMinute(in pipelines.Stream[int]) pipelines.Stream[int] {
	counts := operators.Aggregate(operators.KeyBy(in, func(n int) int { return n % 100 }), "minutes", operators.Tumbling(time.Minute), operators.Count[int]())
	return operators.Map(counts, "minutes (counts)", func(w operators.Windowed[int, int64]) (int, error) { return int(w.Value), nil })
}

func (r *rig) counting(in pipelines.Stream[int]) { r.copying(perMinute(in)) }

var scenes = map[string]scene{
	"only unreadable messages": {func(r *rig) *worker {
		r.config.SkipBadRecords = true
		w := r.dated(r.copying)
		r.topic.Append(0, numbers(-50, 0)...)
		elapse(time.Minute)
		return w
	}, observe.Bad, `^Messages arrive, and 100% are being discarded. 50 of the last 50 records were bad.$`, map[string]string{"#errors": `bad records at in\s+50\s.*queue 0, offset 49: -1 is no time`}},

	"only late messages": {func(r *rig) *worker {
		r.config.DropLateRecords, r.topic = true, fakes.NewTopic[int](1)
		w := r.dated(r.counting)
		elapse(10 * time.Minute)
		r.topic.Append(0, 590)
		elapse(time.Minute)
		r.topic.Append(0, numbers(0, 20)...)
		elapse(2 * time.Second)
		return w
	}, observe.Bad, `100% are being discarded. 20 of the last 20 records were late`, nil},

	"late records and bad ones of two causes": {func(r *rig) *worker {
		r.config.DropLateRecords, r.config.SkipBadRecords, r.topic = true, true, fakes.NewTopic[int](1)
		w := r.dated(func(in pipelines.Stream[int]) {
			r.counting(operators.Map(in, "check", func(n int) (int, error) {
				if n%100 == 7 {
					return 0, fmt.Errorf("order %d has no price", n)
				} else if n == 550 {
					return 0, errors.New("the shop is closed")
				}
				return n, nil
			}))
		})
		elapse(10 * time.Minute)
		r.topic.Append(0, append(numbers(400, 600), 1, 2, 3)...)
		elapse(2 * time.Second)
		return w
	}, observe.Warning, `^2% of the messages are being discarded. 6 of the last 203 records were bad or late`, map[string]string{
		"#errors":       `at check\s+2\s.*queue 0, offset 107: order 507 has no price`,
		"#errors tbody": `at check\s+1\s.*queue 0, offset 150: the shop is closed`,
		"#mishaps":      `late records at minutes\s+3\s.*queue 0, offset 202: .*too late.*max_delay`,
	}},

	"event time ahead of the clock": {func(r *rig) *worker {
		w := r.dated(r.counting)
		r.topic.Append(0, 8*3600)
		elapse(3 * time.Second)
		return w
	}, observe.Warning, `^Event time is 8 h ahead of the clock`, map[string]string{`[data-stage="minutes"]`: "event time 8 h ahead"}},

	"an open window on a quiet topic": {func(r *rig) *worker {
		w := r.start(r.counting)
		r.topic.Append(0, 1)
		r.topic.Append(1, 1)
		elapse(20 * time.Second)
		return w
	}, observe.Good, `^Keeping up. No messages are arriving. The next window of “minutes” closes in 4[0-2] s.$`, map[string]string{`[data-stage="minutes"]`: `next window closes in 4\d`}},

	"one lagging queue of 64": {func(r *rig) *worker {
		r.topic = fakes.NewTopic[int](64)
		r.topic.Pace = func(queue int) time.Duration { return map[int]time.Duration{50: time.Hour}[queue] }
		w := r.start(r.copying)
		r.topic.Append(50, numbers(0, 1234)...)
		elapse(20 * time.Second)
		return w
	}, observe.Warning, `1,234 messages and 20 s of lag`, map[string]string{"#queues tbody tr": `^in\s+50\s.*1,234`}},

	"a job that has stopped on a bad record": {func(r *rig) *worker {
		w := r.dated(r.copying)
		r.topic.Append(1, -1)
		elapse(5 * time.Second)
		return w
	}, observe.Bad, `^The job has failed`, map[string]string{"#troubles": "queue 1, offset 0: -1 is no time"}},

	"a join of 128 queues": {func(r *rig) *worker {
		r.topic = fakes.NewTopic[int](64)
		p, same := pipelines.New(r.config), func(n int) int { return n }
		payments := fakes.NewTopic[int](64)
		payments.Name = "payments"
		pairs := operators.IntervalJoin(
			operators.KeyBy(evens(pipelines.From(p, "orders", r.topic.Via(nil))), same), operators.KeyBy(pipelines.From(p, "payments", payments.Via(nil)), same),
			"paid orders", operators.Left, 0, time.Minute)
		r.counting(operators.Map(pairs, "amounts", func(pair operators.Joined[int, int]) (int, error) { return pair.Left, nil }))
		w := startWatched(r.t, p)
		r.flow()
		elapse(20 * time.Second)
		return w
	}, observe.Good, `^Keeping up.$`, nil},

	"workers whose steps differ": {func(r *rig) *worker {
		w := r.start(r.copying)
		r.start(func(in pipelines.Stream[int]) { r.copying(evens(in)) })
		elapse(5 * time.Second)
		return w
	}, observe.Good, "^Keeping up", map[string]string{"#versions": "The workers run different steps"}},
}

func TestVerdicts(t *testing.T) {
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				if got := scene.play(r).status().Verdict; got.Tone != scene.tone || !regexp.MustCompile(scene.verdict).MatchString(got.String()) {
					t.Errorf("got %s: %v", got.Tone, got)
				}
			})
		})
	}
}

package operators_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
)

type (
	call    = operators.Context[string, string]
	handler = operators.Handler[string, event, string]
)

func startProcess(t *testing.T, config pipelines.Config, inTimeOrder bool, h handler) *rig[string] {
	return start(t, config, func(in events) pipelines.Stream[string] {
		byKey := operators.KeyBy(in, keyOf)
		if inTimeOrder {
			byKey = byKey.InTimeOrder()
		}
		return operators.Process(byKey, "process", h)
	})
}

func say(what string) func(*call) error {
	return func(c *call) error {
		c.Emit(fmt.Sprint(what, " ", c.Key(), " ", c.Time().UnixMilli()))
		return nil
	}
}

// timing sets a timer N milliseconds after each record.
var timing = handler{OnTimer: say("timer"), OnRecord: func(c *call, e event) error {
	c.SetTimer(c.Time().Add(time.Duration(e.N) * time.Millisecond))
	return say("record")(c)
}}

func TestInTimeOrderPutsRecordsAndTimersInLine(t *testing.T) {
	r := startProcess(t, pipelines.Config{}, true, timing)
	r.Push(0, event{"a", 30, 100}, event{"a", 10, 10})
	r.restart()
	r.Push(1, event{"a", 20, 5})
	r.want()
	r.reach(30)
	r.want("record a 10", "record a 20", "timer a 20", "timer a 25", "record a 30")
	r.restart()
	r.reach(130)
	r.want("timer a 130")
	if r.HasState("process") {
		t.Error("state is left")
	}
}

func TestARecordIsLateForTimersOnceItsQueueHasPassedIt(t *testing.T) {
	r := startProcess(t, dropping, false, timing)
	r.Push(0, event{"a", 2000, 0}, event{"a", 999, 0}, event{"a", 1000, -500})
	r.End()
	r.want("record a 2000", "record a 1000", "timer a 1000", "timer a 2000")
	if r.Late() != 1 {
		t.Errorf("got %d late records, want 1", r.Late())
	}
}

func TestNoRecordIsLateForExpiringState(t *testing.T) {
	rule, recent := operators.NewValue[int]("rule"), operators.NewList[int]("recent").Expiring(2*time.Second)
	r := startProcess(t, pipelines.Config{}, false, handler{State: []operators.State{rule, recent}, OnRecord: func(c *call, e event) error {
		recent.Append(c, e.N)
		if e.N < 0 {
			rule.Set(c, e.N)
		}
		n, _ := rule.Get(c)
		c.Emit(fmt.Sprint(n, slices.Collect(recent.All(c))))
		return nil
	}})
	r.Push(0, event{"a", 7000, 1}, event{"a", 10_000, 2}, event{"a", 4000, -1}) // the last counts from the watermark, 9000
	r.restart()
	r.Push(0, event{"a", 10_999, 3}, event{"a", 11_000, 4})
	r.want("0 [1]", "0 [2]", "-1 [2 -1]", "-1 [2 -1 3]", "-1 [2 3 4]")
}

func TestNoRecordIsLateForDeduplicate(t *testing.T) {
	r := start(t, pipelines.Config{}, func(in events) events { return operators.Deduplicate(operators.KeyBy(in, keyOf), "seen", time.Minute) })
	r.Push(0, event{"a", 3_600_000, 1}, event{"b", 0, 2}, event{"b", 0, 3}, event{"b", 60_000, 4}, event{"a", 3_550_000, 5})
	r.want("{a 3600000 1}", "{b 0 2}", "{b 60000 4}")
}

func TestAWallClockTimerSurvivesACrash(t *testing.T) {
	again := func(c *call) error {
		c.SetClockTimer(c.Now().Add(time.Minute))
		return say("set")(c)
	}
	r := startProcess(t, pipelines.Config{}, false, handler{OnClock: again, OnRecord: func(c *call, _ event) error { return again(c) }})
	r.Push(0, event{"a", 5, 0})
	r.restart()
	r.AdvanceClock(59 * time.Second)
	r.want("set a 5")
	r.reach(99)
	r.AdvanceClock(time.Second)
	r.want("set a 100")
	r.End()
	r.want("set a 100")
}

func TestTimersThatNeverStopAreAnErrorAtTheEnd(t *testing.T) {
	again := func(c *call) error {
		c.SetTimer(c.Time())
		return nil
	}
	r := startProcess(t, pipelines.Config{}, false, handler{OnTimer: again, OnRecord: func(c *call, _ event) error { return again(c) }})
	r.Push(0, event{"a", 0, 0})
	r.End()
	testkit.WantError(t, r.Err(), "the timers of key a keep setting new ones")
}

var (
	last    = operators.NewValue[int]("last").Expiring(time.Second)
	history = operators.NewList[int]("history").Expiring(time.Second)
	counts  = operators.NewMap[int, int]("counts").Expiring(time.Second)
)

func contents(s operators.Scope) string {
	value, _ := last.Get(s)
	return fmt.Sprint(value, slices.Collect(history.All(s)), maps.Collect(counts.All(s)), history.Len(s), counts.Len(s))
}

// remembering emits the state as each record finds it, and fails at the very end for a negative one.
var remembering = handler{State: []operators.State{last, history, counts}, OnTimer: say("timer"), OnRecord: func(c *call, e event) error {
	c.Emit(contents(c))
	n, _ := counts.Get(c, e.N)
	last.Set(c, e.N)
	history.Append(c, e.N)
	counts.Set(c, e.N, n+1)
	if e.N < 0 {
		history.Clear(c)
		counts.Clear(c)
		c.SetTimer(c.Time())
		panic("negative")
	}
	return nil
}}

func TestStateExpiresByTheTimeOfEachRecord(t *testing.T) {
	r := startProcess(t, pipelines.Config{}, false, remembering)
	r.Push(0, event{"a", 0, 1}, event{"a", 999, 2})
	r.restart()
	r.Push(0, event{"a", 1000, 2}, event{"a", 2000, 3})
	r.want("0 [] map[] 0 0", "1 [1] map[1:1] 1 1", "2 [2] map[2:1] 1 1", "0 [] map[] 0 0")
	r.reach(2500)
	if got := contents(pipelinetest.State(r.Kit, "process", "a")); got != "3 [3] map[3:1] 1 1" || !r.HasState("process") {
		t.Errorf("got the state %s", got)
	}
	r.reach(3300)
	if r.HasState("process") {
		t.Error("expired state is still held")
	}
}

func TestAFailedCallLeavesNoTrace(t *testing.T) {
	for _, inTimeOrder := range []bool{false, true} {
		r := startProcess(t, pipelines.Config{SkipBadRecords: true, Retries: 1}, inTimeOrder, remembering)
		r.Push(0, event{"a", 0, 1}, event{"a", 1, -1}, event{"b", 1, -1})
		r.restart()
		r.Push(0, event{"a", 2, 2})
		r.End()
		r.want("0 [] map[] 0 0", "1 [1] map[1:1] 1 1")
	}
}

func TestAMisusedHandlerStopsTheJobUnderEveryPolicy(t *testing.T) {
	for want, misused := range map[string]handler{
		`the state "last" is not declared`: {OnRecord: remembering.OnRecord},
		"needs a handler with OnTimer": {OnRecord: func(c *operators.Context[string, string], _ event) error {
			c.SetTimer(c.Time())
			return nil
		}},
		"needs a handler with OnClock": {OnRecord: func(c *operators.Context[string, string], _ event) error {
			c.SetClockTimer(c.Now())
			return nil
		}},
	} {
		for _, skip := range []bool{false, true} {
			for _, inTimeOrder := range []bool{false, true} {
				r := startProcess(t, pipelines.Config{SkipBadRecords: skip}, inTimeOrder, misused)
				r.Push(0, event{"a", 0, 1})
				if inTimeOrder {
					r.End()
				}
				testkit.WantError(t, r.Err(), want)
			}
		}
	}
}

func TestDeduplicateLooksBothWays(t *testing.T) {
	r := startKeyed(t, func(in keyed) events { return operators.Deduplicate(in, "once", time.Second) })
	r.Push(0, event{"a", 5000, 1}, event{"a", 5999, 2})
	r.restart()
	r.Push(1, event{"a", 4001, 3}, event{"a", 4000, 4}, event{"b", 5000, 5}, event{"a", 6000, 6})
	r.want("{a 5000 1}", "{a 4000 4}", "{b 5000 5}", "{a 6000 6}")
}

func TestABatchLeavesWhenFullOrOverdue(t *testing.T) {
	r := startKeyed(t, func(in keyed) pipelines.Stream[[]event] { return operators.Batch(in, "batch", 2, time.Minute) })
	r.Push(0, event{"a", 0, 1})
	r.AdvanceClock(30 * time.Second)
	r.Push(0, event{"a", 0, 2}, event{"a", 0, 3})
	r.restart()
	r.AdvanceClock(59 * time.Second)
	r.want("[{a 0 1} {a 0 2}]")
	r.AdvanceClock(time.Second)
	r.want("[{a 0 3}]")
	r.Push(0, event{"a", 0, 4})
	r.End()
	r.want("[{a 0 4}]")
}

package operators_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

type pairs = pipelines.Stream[operators.Joined[event, event]]

// startJoin takes the records with a positive N as the left side, and shows the Ns of each pair.
func startJoin(t *testing.T, join func(left, right keyed) pairs) *rig[string] {
	return start(t, pipelines.Config{}, func(in events) pipelines.Stream[string] {
		lefts, rights := operators.Branch(in, "side", func(e event) (bool, error) { return e.N > 0, nil })
		right, late := operators.KeyBy(rights, keyOf).WithLate("late")
		return operators.Union("all",
			operators.Map(late, "show late", func(e event) (string, error) { return fmt.Sprint("late ", e.N), nil }),
			operators.Map(join(operators.KeyBy(lefts, keyOf), right), "show", func(j operators.Joined[event, event]) (string, error) {
				return fmt.Sprint(j.Left.N, j.Right.N, j.Matched), nil
			}))
	})
}

func TestIntervalJoin(t *testing.T) {
	r := startJoin(t, func(left, right keyed) pairs {
		return operators.IntervalJoin(left, right, "join", operators.Left, -time.Second, 2*time.Second)
	})
	r.Push(0, event{"a", 999, -1}, event{"a", 1000, -2}, event{"a", 2000, 1}, event{"b", 2000, 2})
	r.restart()
	r.Push(1, event{"a", 4000, -3}, event{"b", 4001, -4})
	r.reach(3999)
	r.want("1 -2 true", "1 -3 true")
	r.reach(4000)
	r.want("2 0 false")
	r.Push(1, event{"b", 3000, -5}) // whose partner has left without it
	r.want("late -5")
	r.reach(9000)
	if r.HasState("join") {
		t.Error("state is left")
	}
}

func TestAnIntervalJoinTakesRecordsWhileTheirIntervalIsOpen(t *testing.T) {
	for _, kind := range []operators.JoinKind{operators.Inner, operators.Left} {
		r := startJoin(t, func(left, right keyed) pairs {
			return operators.IntervalJoin(left, right, "join", kind, 0, time.Minute)
		})
		r.Push(0, event{"a", 0, 1}, event{"b", 1000, -2})
		r.reach(59_999)
		r.restart()
		r.Push(1, event{"a", 1000, -1}, event{"b", 0, 2})
		r.reach(200_000)
		r.Push(1, event{"c", 100_000, -3})
		r.want("1 -1 true", "2 -2 true", "late -3")
		r.Push(1, event{"c", 100_000, 3}) // the left side has no stream of late records
		testkit.WantError(t, r.Err(), `stage "join"`, "too late")
	}
}

func TestAJoinCanBeInTimeOrder(t *testing.T) {
	r := startJoin(t, func(left, right keyed) pairs {
		return operators.IntervalJoin(left.InTimeOrder(), right, "join", operators.Inner, 0, time.Second)
	})
	r.Push(0, event{"a", 0, 1}, event{"a", 30, -3}, event{"a", 10, -1})
	r.want()
	r.reach(30)
	r.want("1 -1 true", "1 -3 true")
}

func TestLatestJoinGoesByEventTime(t *testing.T) {
	r := startJoin(t, func(left, right keyed) pairs { return operators.LatestJoin(left, right, "join", operators.Left) })
	r.Push(0, event{"a", 9, 1}, event{"a", 10, 2}, event{"a", 30, 3})
	r.restart()
	r.Push(1, event{"a", 20, -2}, event{"a", 10, -1}, event{"a", 31, -3})
	r.reach(40)
	r.want("1 0 false", "2 -1 true", "3 -2 true")
	r.Push(1, event{"a", 35, -4}, event{"a", 33, -5}) // both behind the watermark
	r.restart()
	r.Push(0, event{"a", 41, 4})
	r.reach(41)
	r.want("4 -4 true")
	r.Push(0, event{"a", 36, 5}) // behind the watermark, but not behind its key's latest
	r.reach(42)
	r.want("5 -4 true")
	r.restart()
	r.Push(1, event{"a", 35, -4}, event{"a", 41, -6}) // a repeat, and one that the fourth should have had
	r.Push(0, event{"a", 43, 6})
	r.reach(43)
	r.want("late -6", "6 -6 true")
	r.Push(0, event{"a", 34, 7})
	r.reach(44)
	testkit.WantError(t, r.Err(), "too late")
}

func TestWindowJoin(t *testing.T) {
	for kind, alone := range map[operators.JoinKind][]string{operators.Inner: nil, operators.Left: {"2 0 false"}} {
		r := startJoin(t, func(left, right keyed) pairs {
			type result = operators.Windowed[string, operators.Joined[event, event]]
			return operators.Map(operators.WindowJoin(left, right, "join", kind, operators.Tumbling(time.Second)), "values",
				func(w result) (operators.Joined[event, event], error) { return w.Value, nil })
		})
		r.Push(0, event{"a", 0, 1}, event{"a", 999, -1}, event{"a", 1000, 2})
		r.restart()
		r.Push(1, event{"a", 5, -2}, event{"b", 1000, -3})
		r.End()
		r.want(append([]string{"1 -1 true", "1 -2 true"}, alone...)...)
	}
}

package tables_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/pipelines/pipelinetest"
	"github.com/sluice/sluice/sink"
)

func TestTotalsFollowUpdatesAndDeletes(t *testing.T) {
	r := newRig(t, pipelines.Config{})
	out := start(r, tables.Aggregate(r.orders, "revenue", province, operators.Sum(cents)))
	r.topic.Push(0, order{ID: 1, Rev: 1, Province: "a", Cents: 5}, order{ID: 2, Rev: 1, Province: "a", Cents: 7})
	want(t, out.Rows(), map[string]int64{"a": 12})
	r.Checkpoint()
	r.topic.Push(1, order{ID: 1, Rev: 3, Province: "b", Cents: 9}, order{ID: 2, Rev: 3, Gone: true})
	r.Crash()
	r.topic.Push(0, order{ID: 1, Rev: 2, Province: "c", Cents: 100}, order{ID: 2, Rev: 2, Province: "a", Cents: 100})
	want(t, out.Rows(), map[string]int64{"b": 9})
	r.topic.Push(0, order{ID: 1, Rev: 4, Gone: true})
	if r.HasState("revenue") {
		t.Error("an empty group has left state behind")
	}
}

func TestAFloatThatIsTakenBackLeavesNoTrace(t *testing.T) {
	r := newRig(t, pipelines.Config{})
	out := start(r, tables.Aggregate(r.orders, "weights", province, operators.Sum(func(o order) float64 { return o.Weight })))
	r.topic.Push(0, order{ID: 1, Weight: 1e300}, order{ID: 2, Weight: 0.1}, order{ID: 3, Weight: -5e-324})
	r.Checkpoint()
	r.Crash()
	r.topic.Push(0, order{ID: 1, Gone: true})
	want(t, out.Rows(), map[string]float64{"": 0.1})
	r.topic.Push(0, order{ID: 2, Gone: true})
	want(t, out.Rows(), map[string]float64{"": -5e-324})
	r.topic.Push(0, order{ID: 4, Weight: math.NaN()})
	testkit.WantError(t, r.Err(), "offset 5", "NaN cannot be part of a table's sum")
}

func TestASumThatDoesNotFitIsLeftOutUntilItDoes(t *testing.T) {
	for _, skips := range []bool{false, true} {
		r := newRig(t, pipelines.Config{SkipBadRecords: skips})
		out := start(r, tables.Aggregate(r.orders, "revenue", province, operators.Sum(cents)))
		r.topic.Push(0, order{ID: 1, Province: "a", Cents: math.MaxInt64}, order{ID: 2, Province: "a", Cents: 1})
		if !skips {
			testkit.WantError(t, r.Err(), `stage "revenue"`, "the group a: the sum 9223372036854775808 does not fit in int64")
			continue
		}
		want(t, out.Rows(), map[string]int64{})
		r.topic.Push(0, order{ID: 1, Gone: true})
		want(t, out.Rows(), map[string]int64{"a": 1})
	}
}

func TestAFunctionThatChangesItsAnswerCannotSkewATotal(t *testing.T) {
	r, rate := newRig(t, pipelines.Config{}), int64(1)
	converted := tables.Map(r.orders, "convert", func(_ int64, o order) (order, error) {
		o.Cents *= rate
		return o, nil
	})
	out := start(r, tables.Aggregate(converted, "revenue", province, operators.Sum(cents)))
	r.topic.Push(0, order{ID: 1, Cents: 5}, order{ID: 2, Cents: 7})
	rate = 100
	r.topic.Push(0, order{ID: 1, Gone: true})
	want(t, out.Rows(), map[string]int64{"": 7})
}

func TestAFoldThatFailsStopsTheJobWhateverThePolicy(t *testing.T) {
	r := newRig(t, pipelines.Config{SkipBadRecords: true})
	add := operators.Fold(func(n int, _ order) (int, error) { return n + 1, nil }).WithRemove(func(int, order) (int, error) { return 0, errors.New("no way back") })
	start(r, tables.Aggregate(r.orders, "count", province, add))
	r.topic.Push(0, order{ID: 1, Province: "a"}, order{ID: 1, Gone: true})
	testkit.WantError(t, r.Err(), `stage "count"`, "the group a: no way back")
}

func TestARowExpiresWithAllThatIsKeptForIt(t *testing.T) {
	r := newRig(t, pipelines.Config{})
	out := start(r, tables.Aggregate(tables.Expire(r.orders, "recent", time.Minute), "revenue", province, operators.Sum(cents)))
	r.topic.Push(0, order{ID: 1, Cents: 5}, order{ID: 2, Cents: 7}, order{ID: 3, Gone: true})
	r.AdvanceClock(40 * time.Second)
	r.topic.Push(0, order{ID: 2, Rev: 1, Cents: 8})
	r.Checkpoint()
	r.Crash()
	want(t, out.Rows(), map[string]int64{"": 13})
	r.AdvanceClock(40 * time.Second)
	want(t, out.Rows(), map[string]int64{"": 8})
	r.AdvanceClock(40 * time.Second)
	want(t, out.Rows(), map[string]int64{})
	if r.HasState("recent") || r.HasState("revenue (rows)") {
		t.Error("expired rows have left state behind")
	}
	r.topic.Push(0, order{ID: 4, Cents: 1})
	r.End()
	want(t, out.Rows(), map[string]int64{"": 1})
}

func TestAMirrorOfRowsInOrderHoldsNoState(t *testing.T) {
	kit, p := pipelinetest.New(t), pipelines.New(pipelines.Config{Name: "mirror"})
	topic, out, rows := pipelinetest.NewTopic[user](kit, 1), pipelinetest.NewTable[int64, user](kit), userRows
	rows.InOrder = true
	tables.To(tables.From(pipelines.From(p, "people", topic), "users", rows), "out", out)
	kit.Start(p)
	topic.Push(0, user{1, "Ann", false}, user{ID: 2, Gone: true})
	if records := out.Records(); len(records) != 2 || !records[1].Deletes || kit.HasState("out (rows)") {
		t.Errorf("got %+v, want a row and the deletion of one that only the target may have, and no state", records)
	}
}

func TestAStreamGetsTheCurrentRowAndItsWindowsDoNotWaitForTheTable(t *testing.T) {
	kit, p := pipelinetest.New(t), pipelines.New(pipelines.Config{Name: "enrich"})
	orders, people := pipelinetest.NewTopic[order](kit, 1), pipelinetest.NewTopic[user](kit, 1)
	byTime := pipelines.EventTime(func(o order) (time.Time, error) { return time.Unix(o.Rev, 0), nil }, 0)
	users := tables.From(pipelines.From(p, "people", people, pipelines.EventTime(func(user) (time.Time, error) { return time.Unix(1, 0), nil }, 0)), "users", userRows)
	type joined = operators.Joined[order, user]
	named := tables.JoinStream(pipelines.From(p, "orders", orders, byTime), users, "buyer", operators.Left, func(o order) int64 { return o.User })
	out := pipelinetest.NewSink[operators.Windowed[string, int64]](kit)
	pipelines.To(operators.Aggregate(operators.KeyBy(named, func(j joined) string { return j.Right.Name }), "count", operators.Tumbling(time.Minute), operators.Count[joined]()), "out", out)
	kit.Start(p)
	people.Push(0, user{ID: 7, Name: "Ann"})
	orders.Push(0, order{User: 7, Rev: 10}, order{User: 8, Rev: 11})
	people.Push(0, user{ID: 7, Name: "Bo"})
	kit.Checkpoint()
	kit.Crash()
	orders.Push(0, order{User: 7, Rev: 12}, order{User: 7, Rev: 13}, order{User: 7, Rev: 70})
	got := map[string]int64{}
	for _, w := range out.Records() {
		got[w.Key] = w.Value
	}
	want(t, got, map[string]int64{"Ann": 1, "": 1, "Bo": 2})
}

func TestAWindowOverChangesFindsNoneLate(t *testing.T) {
	kit, p := pipelinetest.New(t), pipelines.New(pipelines.Config{Name: "changes"})
	topic, out := pipelinetest.NewTopic[order](kit, 1), pipelinetest.NewSink[operators.Windowed[bool, int64]](kit)
	orders := tables.From(pipelines.From(p, "messages", topic, pipelines.EventTime(func(o order) (time.Time, error) { return time.Unix(o.Cents, 0), nil }, 0)), "orders", orderRows)
	all := operators.Map(tables.Changes(orders, "changes"), "any", func(codec.Change[int64, order]) (bool, error) { return true, nil })
	pipelines.To(operators.Aggregate(operators.KeyBy(all, func(b bool) bool { return b }), "count", operators.Tumbling(time.Minute), operators.Count[bool]()), "out", out)
	kit.Start(p)
	topic.Push(0, order{ID: 1, Cents: 10}, order{ID: 2, Cents: 70}, order{ID: 3, Cents: 20})
	kit.End()
	if got := out.Records(); len(got) != 2 || got[0].Value != 1 || got[1].Value != 2 {
		t.Errorf("got %+v, want the old change in the window that was open", got)
	}
}

func TestViewsAndBroadcastsShowTheRowsAfterACrash(t *testing.T) {
	r := newRig(t, pipelines.Config{})
	people, users := r.users()
	shared, revenue := tables.Broadcast(users, "everyone"), tables.Aggregate(r.orders, "revenue", province, operators.Sum(cents))
	totals, orders := tables.Serve(revenue, "revenue"), tables.Serve(r.orders, "served")
	r.Start(r.p)
	people.Push(0, user{ID: 7, Name: "Ann"}, user{ID: 8, Name: "Bo"}, user{ID: 8, Gone: true})
	r.topic.Push(0, order{ID: 1, Province: "a", Cents: 5})
	r.Checkpoint()
	r.Crash()
	total, found, err := totals.Get(t.Context(), "a")
	row, _, _ := orders.Get(t.Context(), 1)
	_, stranger, _ := orders.Get(t.Context(), 2)
	ann, _ := shared.Get(7)
	_, hasBo := shared.Get(8)
	want(t, []any{total, found, err, row.Cents, stranger, ann.Name, hasBo}, []any{int64(5), true, nil, int64(5), false, "Ann", false})
}

func TestFaultsInTheWiringNameTheWayOut(t *testing.T) {
	type unsavable struct{ Done chan bool }
	for wanted, build := range map[string]func(*rig){
		"Fold with WithRemove": func(r *rig) { tables.Aggregate(r.orders, "a", province, operators.Last(cents)) },
		"use JoinBy": func(r *rig) {
			tables.JoinOn(r.orders, r.orders, "a", operators.Full, func(o order) (int64, bool) { return o.User, true })
		},
		"unsavable.Done cannot be saved": func(r *rig) {
			tables.Serve(tables.Map(r.orders, "m", func(int64, order) (unsavable, error) { return unsavable{}, nil }), "a")
		},
		"or set InOrder": func(r *rig) {
			tables.From(operators.Map(tables.Changes(r.orders, "c"), "m", func(codec.Change[int64, order]) (user, error) { return user{}, nil }), "a", userRows)
		},
		"give it a source of its own": func(r *rig) {
			tables.Broadcast(r.orders, "a")
			tables.To(r.orders, "out", sink.Discard[codec.Upsert[int64, order]]())
		},
		"its output goes nowhere": func(r *rig) { tables.Distinct(r.orders, "a", province) },
		"at least a millisecond":  func(r *rig) { tables.Expire(r.orders, "a", 0) },
	} {
		r := newRig(t, pipelines.Config{})
		build(r)
		testkit.WantError(t, r.p.Validate(), wanted)
	}
}

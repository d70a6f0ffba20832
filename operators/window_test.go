package operators_test

import (
	"fmt"
	"maps"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

func TestASlidingWindowTakesOnlyTheRecordsThatWereInTimeForIt(t *testing.T) {
	r := startSums(t, operators.Sliding(3*time.Second, time.Second))
	r.Push(0, event{"a", 500, 1}, event{"z", 3000, 0}, event{"a", 500, 10}) // its queue is then at 2000
	r.reach(999)
	r.want("a -2000-1000 1")
	r.restart()
	r.reach(2999)
	r.want("a -1000-2000 1", "a 0-3000 11")
	r.End()
	if r.HasState("sum") || r.Late() != 1 {
		t.Errorf("state is left, or %d records were late", r.Late())
	}
}

func TestASlidingWindowCostsOneUpdateForEachRecord(t *testing.T) {
	adds := 0
	count := operators.Fold(func(n int, _ event) (int, error) { adds++; return n + 1, nil }).WithMerge(func(a, b int) (int, error) { return a + b, nil })
	r := startKeyed(t, func(in keyed) windows {
		return operators.Aggregate(in, "n", operators.Sliding(time.Hour, time.Minute), count)
	})
	r.Push(0, event{"a", 1, 0}, event{"a", 2, 0})
	r.End()
	if adds != 2 || len(r.out.Records()) != 60 {
		t.Errorf("got %d updates and %d results, want 2 and 60", adds, len(r.out.Records()))
	}
}

func TestWindowsFollowTheWallClockOfAZone(t *testing.T) {
	day := operators.Tumbling(24 * time.Hour)
	for _, c := range []struct {
		zone           string
		windows        operators.Windows
		at, start, end string
	}{
		{"Asia/Shanghai", day, "2026-03-01T16:00:00Z", "2026-03-02T00:00:00+08:00", "2026-03-03T00:00:00+08:00"},
		{"Asia/Shanghai", day, "2026-03-01T15:59:59Z", "2026-03-01T00:00:00+08:00", "2026-03-02T00:00:00+08:00"},
		{"Asia/Shanghai", day.Offset(4 * time.Hour), "2026-03-01T19:00:00Z", "2026-03-01T04:00:00+08:00", "2026-03-02T04:00:00+08:00"},
		{"Asia/Shanghai", operators.Tumbling(7 * 24 * time.Hour).Offset(4 * 24 * time.Hour), "2026-03-05T00:00:00Z", "2026-03-02T00:00:00+08:00", "2026-03-09T00:00:00+08:00"},
		{"Asia/Kolkata", operators.Tumbling(time.Hour), "2026-03-01T00:00:00Z", "2026-03-01T05:00:00+05:30", "2026-03-01T06:00:00+05:30"},
		{"America/New_York", day, "2026-03-08T12:00:00Z", "2026-03-08T00:00:00-05:00", "2026-03-09T00:00:00-04:00"},
		{"America/New_York", day, "2026-11-02T04:30:00Z", "2026-11-01T00:00:00-04:00", "2026-11-02T00:00:00-05:00"},
		{"America/New_York", day, "2040-12-31T12:00:00Z", "2040-12-31T00:00:00-05:00", "2041-01-01T00:00:00-05:00"},
		{"America/New_York", operators.Tumbling(30 * time.Minute), "2026-11-01T06:10:00Z", "2026-11-01T01:00:00-05:00", "2026-11-01T01:30:00-05:00"},
		{"America/New_York", operators.Tumbling(2 * time.Hour), "2026-11-01T06:10:00Z", "2026-11-01T00:00:00-04:00", "2026-11-01T02:00:00-05:00"},
		{"Australia/Lord_Howe", operators.Tumbling(time.Hour), "2026-04-04T15:10:00Z", "2026-04-05T01:00:00+11:00", "2026-04-05T02:00:00+10:30"},
		{"America/Santiago", day, "2026-09-06T12:00:00Z", "2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}, // it has no midnight
	} {
		zone, err := time.LoadLocation(c.zone)
		testkit.Must(t, err)
		at, err := time.Parse(time.RFC3339, c.at)
		testkit.Must(t, err)
		r := startKeyed(t, func(in keyed) windows { return operators.Aggregate(in, "sum", c.windows.In(zone), sum) })
		r.Push(0, event{"a", at.UnixMilli(), 1})
		r.End()
		if got := r.out.Records(); len(got) != 1 || got[0].Start.Format(time.RFC3339) != c.start || got[0].End.Format(time.RFC3339) != c.end {
			t.Errorf("%s in %s: got %v, want from %s to %s", c.at, c.zone, got, c.start, c.end)
		}
	}
}

// Each zone changes its clocks within a day of the time, by so much.
var clockChanges = []struct {
	zone, near string
	by         time.Duration
}{
	{"America/New_York", "2026-03-08", time.Hour}, {"America/New_York", "2026-11-01", time.Hour},
	{"Europe/Dublin", "2026-03-29", time.Hour}, {"Europe/Dublin", "2026-10-25", time.Hour},
	{"America/Havana", "2026-03-08", time.Hour}, {"America/Havana", "2026-11-01", time.Hour}, // at midnight
	{"America/Santiago", "2026-04-05", time.Hour}, {"Pacific/Chatham", "2026-04-05", time.Hour},
	{"Australia/Lord_Howe", "2026-04-05", 30 * time.Minute}, {"Australia/Lord_Howe", "2026-10-04", 30 * time.Minute},
	{"Antarctica/Troll", "2026-03-29", 2 * time.Hour}, {"Antarctica/Troll", "2026-10-25", 2 * time.Hour},
	{"Asia/Shanghai", "1991-09-15", time.Hour},
}

func TestWindowsAreRightAcrossClockChanges(t *testing.T) {
	const step, minute, hour, day = 5 * time.Minute, time.Minute, time.Hour, 24 * time.Hour
	for _, change := range clockChanges {
		zone, err := time.LoadLocation(change.zone)
		testkit.Must(t, err)
		near, err := time.Parse(time.DateOnly, change.near)
		testkit.Must(t, err)
		from, to := near.Add(-36*hour), near.Add(36*hour)
		for _, w := range [][2]time.Duration{
			{10 * minute, 10 * minute}, {30 * minute, 30 * minute}, {45 * minute, 45 * minute}, {hour, hour}, {2 * hour, 2 * hour}, {6 * hour, 6 * hour}, {day, day},
			{hour, 10 * minute}, {25 * minute, 10 * minute}, {day, hour}, {6 * hour, 3 * hour}, {2 * day, day},
		} {
			size, slide := w[0], w[1]
			r := startKeyed(t, func(in keyed) windows {
				return operators.Aggregate(in, "sum", operators.Sliding(size, slide).In(zone), sum)
			})
			for at := from; at.Before(to); at = at.Add(step) {
				r.Push(0, event{"a", at.UnixMilli(), 1})
			}
			r.End()
			results, odd := r.out.Records(), change.by%slide
			for i, got := range results {
				length, covered := got.End.Sub(got.Start), min(got.End.Sub(from), to.Sub(from))-max(got.Start.Sub(from), 0)
				h, m, _ := got.Start.Clock()
				began, _ := got.Start.ZoneBounds()
				onTheClock := (time.Duration(h)*hour+time.Duration(m)*minute)%slide == 0 || got.Start.Equal(began)
				follows := i == 0 || (got.Start.Sub(results[i-1].Start)-slide).Abs() <= odd && (size > slide || got.Start.Equal(results[i-1].End))
				if (length-size).Abs() > odd || got.Value != int(covered/step) || !onTheClock || !follows {
					t.Fatalf("%v every %v in %s: got %d records from %v to %v", size, slide, change.zone, got.Value, got.Start, got.End)
				}
			}
			if len(results) < int(to.Sub(from)/slide) {
				t.Fatalf("%v every %v in %s: got only %d windows", size, slide, change.zone, len(results))
			}
		}
	}
}

func TestARecordIsLateForASessionOnlyIfItsQueueHasPassedThat(t *testing.T) {
	r := startSums(t, operators.Sessions(10*time.Second))
	r.Push(0, event{"a", 0, 1}, event{"z", 16_000, 0}, event{"b", 6000, 2}) // the watermark is 15,000
	r.reach(14_999)
	r.want("a 0-10000 1")
	r.restart()
	r.Push(0, event{"a", 9999, 4}, event{"c", 5000, 8}, event{"a", 10_000, 16})
	r.reach(19_999)
	r.want("b 6000-16000 2", "a 10000-20000 16")
	r.reach(36_000)
	if r.HasState("sum") || r.Late() != 2 {
		t.Errorf("state is left, or %d records were late and not 2", r.Late())
	}
}

func TestEarlyResultsShowWhatHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		windows              operators.Windows
		first, second, final []string
	}{
		"tumbling": {operators.Tumbling(time.Minute), []string{"a 0-60000 1?"}, []string{"a 0-60000 3?"}, []string{"a 0-60000 3"}},
		"sliding": {operators.Sliding(time.Minute, 30*time.Second), []string{"a -30000-30000 1?", "a 0-60000 1?"},
			[]string{"a -30000-30000 3?", "a 0-60000 3?"}, []string{"a -30000-30000 3", "a 0-60000 3"}},
		"sessions": {operators.Sessions(time.Minute), []string{"a 1-60001 1?"}, []string{"a 1-60002 3?"}, []string{"a 1-60002 3"}},
		"counted":  {operators.Counted(3), []string{"a 1-2 1?"}, []string{"a 1-3 3?"}, []string{"a 1-3 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := startSums(t, c.windows.Early(5*time.Second))
			r.Push(0, event{"a", 1, 1})
			r.restart()
			r.AdvanceClock(4 * time.Second)
			r.want()
			r.AdvanceClock(time.Minute)
			r.want(c.first...)
			r.Push(1, event{"a", 2, 2})
			r.AdvanceClock(5 * time.Second)
			r.want(c.second...)
			r.End()
			r.want(c.final...)
		})
	}
}

func TestAResultSharesNothingWithAnOpenWindow(t *testing.T) {
	type seen = map[int]bool
	collect := operators.Fold(func(s seen, e event) (seen, error) {
		if s == nil {
			s = seen{}
		}
		s[e.N] = true
		return s, nil
	}).WithMerge(func(a, b seen) (seen, error) {
		maps.Copy(b, a)
		return b, nil
	})
	r := startKeyed(t, func(in keyed) pipelines.Stream[seen] {
		results := operators.Aggregate(in, "seen", operators.Sliding(2*time.Second, time.Second), collect)
		return operators.Map(results, "values", func(w operators.Windowed[string, seen]) (seen, error) { return w.Value, nil })
	})
	r.Push(0, event{"a", 0, 1}, event{"a", 1000, 2})
	r.End()
	r.want("map[1:true]", "map[1:true 2:true]", "map[2:true]")
}

func TestARecordBridgesTwoSessions(t *testing.T) {
	r := startSums(t, operators.Sessions(time.Second))
	r.Push(0, event{"a", 0, 1}, event{"a", 1500, 2}, event{"a", 2500, 8})
	r.restart()
	r.Push(1, event{"a", 900, 4})
	r.reach(2498)
	r.want()
	r.reach(2499)
	r.want("a 0-2500 7")
}

func TestLateRecordsAreAStream(t *testing.T) {
	r := startKeyed(t, func(in keyed) pipelines.Stream[string] {
		in, late := in.WithLate("late")
		return operators.Union("all", show(operators.Aggregate(in, "sum", operators.Tumbling(time.Second), sum)),
			operators.Map(late, "show late", func(e event) (string, error) { return fmt.Sprint("late ", e.N), nil }))
	})
	r.Push(0, event{"a", 2000, 1}, event{"a", 999, 2}, event{"a", 1000, 4})
	r.End()
	r.want("late 2", "a 1000-2000 4", "a 2000-3000 1")
	if r.Late() != 1 {
		t.Errorf("got %d late records, want 1", r.Late())
	}
}

func TestWhatEndsWithAStragglerIsNotLateForTheNextStage(t *testing.T) {
	for _, gather := range []func(keyed) events{
		func(in keyed) events {
			return operators.Map(operators.Aggregate(in, "three", operators.Counted(3), sum), "back",
				func(w operators.Windowed[string, int]) (event, error) { return event{N: w.Value}, nil })
		},
		func(in keyed) events {
			return operators.Map(operators.Batch(in, "three", 3, time.Hour), "back", func(b []event) (event, error) { return event{N: len(b)}, nil })
		},
	} {
		r := startKeyed(t, func(in keyed) pipelines.Stream[string] {
			return show(operators.Aggregate(operators.KeyBy(gather(in), keyOf), "sum", operators.Tumbling(time.Minute), sum))
		})
		r.Push(0, event{"a", 70_000, 1}, event{"a", 70_001, 1}, event{"a", 5000, 1})
		r.End()
		r.want(" 60000-120000 3")
	}
}

//go:build integration && linux

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/cli/orders"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq"
)

type cell struct {
	Key   int
	Start int64
}

// An answer is the output of a job, in no order. A right one has one total for each cell.
type answer struct {
	copies map[message]int64
	totals map[cell][]total
}

// expected works out the answer with a plain loop, and counts the late messages.
func expected(stored map[rocketmq.Queue][]message, s shape) (want answer, late int) {
	want = answer{map[message]int64{}, map[cell][]total{}}
	for _, queue := range stored {
		var highest int64
		for _, m := range queue {
			want.copies[m]++
			at := cell{m.Key, m.Millis - m.Millis%window.Milliseconds()}
			switch {
			case s == stateless, m.Millis == lastMillis:
			case at.Start+window.Milliseconds() <= highest-maxDelay.Milliseconds():
				late++
			default:
				want.totals[at] = []total{sum(append(want.totals[at], total{1, m.Number}))}
			}
			highest = max(highest, m.Millis)
		}
	}
	return want, late
}

func sum(totals []total) (all total) {
	for _, t := range totals {
		all = total{all.Count + t.Count, all.Sum + t.Sum}
	}
	return all
}

// published reads the job's finished files.
func published(t *testing.T, j job) answer {
	got := answer{map[message]int64{}, map[cell][]total{}}
	for _, m := range decodeLines[message](t, j.copies()) {
		got.copies[m]++
	}
	if j.Shape == stateless {
		return got
	}
	type row struct {
		Key   int       `json:"key"`
		Start time.Time `json:"window_start"`
		Value total     `json:"value"`
	}
	for _, r := range decodeLines[row](t, j.totals()) {
		at := cell{r.Key, r.Start.UnixMilli()}
		got.totals[at] = append(got.totals[at], r.Value)
	}
	return got
}

func decodeLines[T any](t *testing.T, folder string) []T {
	lines, err := orders.Published(folder)
	testkit.Must(t, err)
	values := make([]T, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal(line, &values[i]); err != nil {
			t.Fatalf("%s holds the line %q: %v", folder, line, err)
		}
	}
	return values
}

// A tally counts messages.
type tally struct{ Lost, Repeated int64 }

func (t *tally) add(got, want int64) {
	t.Lost, t.Repeated = t.Lost+max(want-got, 0), t.Repeated+max(got-want, 0)
}

// A verdict is how one answer differs from another. It is zero if they are equal.
type verdict struct {
	Copies, Totals tally
	// WrongCells also counts those with the right count, but another sum or several rows.
	WrongCells int
	Example    string
}

func compare(got, want answer) (v verdict) {
	for m := range union(got.copies, want.copies) {
		if got.copies[m] != want.copies[m] {
			v.Copies.add(got.copies[m], want.copies[m])
			v.Example = fmt.Sprintf("%d copies of %+v, want %d", got.copies[m], m, want.copies[m])
		}
	}
	for at := range union(got.totals, want.totals) {
		if !slices.Equal(got.totals[at], want.totals[at]) {
			v.Totals.add(sum(got.totals[at]).Count, sum(want.totals[at]).Count)
			v.WrongCells++
			v.Example = fmt.Sprintf("%+v has %+v, want %+v", at, got.totals[at], want.totals[at])
		}
	}
	return v
}

func union[K comparable, V any](a, b map[K]V) map[K]bool {
	all := make(map[K]bool, len(a))
	for _, m := range []map[K]V{a, b} {
		for key := range m {
			all[key] = true
		}
	}
	return all
}

func TestTheComparisonCountsLossesAndRepeats(t *testing.T) {
	const at = firstMillis
	first, second, late, twice := message{1, 7, at}, message{2, 7, at + 1300}, message{3, 7, at + 999}, message{4, 7, at + 5}
	want, lateCount := expected(map[rocketmq.Queue][]message{{ID: 0}: {first, second, late}, {ID: 1}: {twice, twice}}, viaTopic)
	got := answer{
		map[message]int64{first: 1, second: 1, late: 1, twice: 2},
		map[cell][]total{{7, at}: {{3, 9}}, {7, at + 1000}: {{1, 2}}},
	}
	if v := compare(got, want); v != (verdict{}) || lateCount != 1 {
		t.Fatalf("got %+v and %d late for the right answer", v, lateCount)
	}
	got.copies[first], got.copies[twice] = 3, 1
	got.totals = map[cell][]total{{7, at}: {{3, 9}, {3, 9}}}
	if v := compare(got, want); v.Copies != (tally{1, 2}) || v.Totals != (tally{1, 3}) || v.WrongCells != 2 {
		t.Errorf("got %+v", v)
	}
}

package model

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/bubble"
)

// check runs a plan in each configuration, and stops at the first that differs from the model.
func (p *plan) check(t *testing.T, replay string, configs []config) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	estimated := map[string]float64{}
	for _, c := range configs {
		bubble.Test(t, func(t *testing.T) {
			r := newRun(t, p, c)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("replay with %s\n%v, %s\n%s", replay, c, p.policy, &p.text)
				}
			})
			r.finish()
			r.compare(estimated)
		})
	}
}

// compare reports only the earliest stream that is wrong, since those behind it follow from that.
func (r *run) compare(estimated map[string]float64) {
	for _, s := range r.streams {
		if !s.sunk {
			continue
		}
		var want []record
		for _, i := range s.items {
			want = append(want, i.record)
		}
		rows := r.tables[s].Rows()
		r.wantSame(s.name, lines(rows, s.order), lines(want, s.order))
		r.compareEstimates(s, rows, estimated)
	}
	if r.policy == deadLetters {
		var got []string
		for _, letter := range r.dead.Rows() {
			got = append(got, letterText(letter))
		}
		r.wantSame("the dead letters", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(r.letters)))
	}
}

// lines keeps as much of the records' order as is promised.
func lines(records []record, o order) (all []string) {
	if o == orderedByKey {
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.Key, b.Key) })
	}
	for _, r := range records {
		all = append(all, fmt.Sprintf("key %d, N %d, at %d: %s", r.Key, r.N, r.At, r.Note))
	}
	if o == unordered {
		slices.Sort(all)
	}
	return all
}

func (r *run) wantSame(what string, got, want []string) {
	if slices.Equal(got, want) {
		return
	}
	diff := surplus("missing", want, got) + surplus("unexpected", got, want)
	for i := 0; diff == ""; i++ {
		if got[i] != want[i] {
			diff = fmt.Sprintf("\nout of order: row %d is %s, want %s", i, got[i], want[i])
		}
	}
	r.t.Fatalf("%s: got %d rows, want %d%s", what, len(got), len(want), diff)
}

// surplus lists the first few lines that the others lack.
func surplus(label string, lines, others []string) string {
	counts := map[string]int{}
	for _, line := range others {
		counts[line]++
	}
	var found []string
	for _, line := range lines {
		counts[line]--
		if counts[line] < 0 {
			found = append(found, fmt.Sprintf("\n%s: %.200s", label, line))
		}
	}
	return strings.Join(found[:min(len(found), 4)], "")
}

// compareEstimates wants each to be near the truth, and exactly what earlier configurations gave.
func (r *run) compareEstimates(s *stream, rows []record, estimated map[string]float64) {
	for _, i := range s.items {
		if i.truths == nil {
			continue
		}
		got := rows[slices.IndexFunc(rows, func(row record) bool { return row.Key == i.Key && row.Note == i.Note })].Estimate
		what := fmt.Sprintf("%s: key %d: %s", s.name, i.Key, i.Note)
		if !slices.ContainsFunc(i.truths, func(truth float64) bool { return math.Abs(got-truth) <= i.tolerance*math.Abs(truth) }) {
			r.t.Fatalf("%s is %v, want it near one of %v", what, got, i.truths)
		}
		if earlier, found := estimated[what]; found && got != earlier {
			r.t.Fatalf("%s is %v, but was %v in an earlier configuration", what, got, earlier)
		}
		estimated[what] = got
	}
}

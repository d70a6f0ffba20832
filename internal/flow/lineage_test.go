package flow

import (
	"cmp"
	"slices"
	"testing"
)

func TestLineagesSortAsTheirNumbersDo(t *testing.T) {
	paths := [][]int{nil}
	for i := 0; len(paths[i]) < 3; i++ {
		for _, n := range []int{0, 1, 2, 3, 6, 7, 500} {
			paths = append(paths, append(slices.Clone(paths[i]), n))
		}
	}
	lineage := func(path []int) (l Lineage) {
		for _, n := range path {
			l = l.child(n)
		}
		return l
	}
	for _, a := range paths {
		for _, b := range paths {
			if got, want := cmp.Compare(lineage(a), lineage(b)), slices.Compare(a, b); got != want {
				t.Fatalf("%v and %v compare as %d, want %d", a, b, got, want)
			}
		}
	}
	const big = 1 << 20
	if fits, over, next := lineage([]int{big, 3}), lineage([]int{big, big}), lineage([]int{big + 1}); fits >= over || over >= next {
		t.Errorf("a lineage that does not fit is %x, want it between %x and %x", over, fits, next)
	}
}

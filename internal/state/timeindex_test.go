package state

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestASearchOfALongListLooksOnlyAtWhatItFinds(t *testing.T) {
	r, random := newSlotRig(t, 0, time.Hour), rand.New(rand.NewPCG(1, 0))
	var kept []int
	looks, found := 0, 0
	const searches = 3000
	for i := range searches {
		r.with(0, func(s *Scope) {
			// Most ranges lie just beyond the list's times, as those of a busy key with no match do.
			from := i + 500 - random.IntN(2)*random.IntN(2000)
			to := from + []int{5, 5000}[i%50/49]
			var got []int
			EachBetween(s, "list", func(at *int) int64 { looks++; return int64(*at) }, int64(from), int64(to), func(at int) bool {
				got = append(got, at)
				return true
			})
			if want := slices.DeleteFunc(slices.Clone(kept), func(at int) bool { return at < from || at > to }); !slices.Equal(got, want) {
				t.Fatalf("from %d to %d: got %v, want %v", from, to, got, want)
			}
			found += len(got)
			kept = append(kept, i-random.IntN(300))
			Append(s, "list", kept[len(kept)-1])
			if len(kept) > 1000 {
				toRead[listCell[int]](s, "list").dropFront(1)
				kept = kept[1:]
			}
		})
	}
	if found == 0 || looks > found+5*searches {
		t.Errorf("%d searches looked at %d elements, and found %d", searches, looks, found)
	}
}

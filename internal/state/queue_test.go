package state

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type waiting struct {
	At   int64
	Text string
	Key  int
}

func TestAQueueGivesEachRecordOnceAndInOrderThroughRestores(t *testing.T) {
	records, _ := NewCodec[waiting]()
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, someMemory(random), func(b *Backend) *Queue[waiting] {
			return NewQueue(b, records, func(w *waiting) Order { return Order{w.At} })
		})
		var model []waiting
		for now := int64(-100); now < 300; now += 10 {
			for range random.IntN(1 << random.IntN(10)) {
				w := waiting{now - 20 + random.Int64N(1<<random.IntN(9)), strings.Repeat("x", random.IntN(3)<<(seed%11)), random.IntN(4)}
				r.partOf(w.Key).Push(groupOfKey(w.Key), w)
				model = append(model, w)
				r.trim()
			}
			slices.SortFunc(model, func(a, b waiting) int { return cmp.Or(cmp.Compare(a.At, b.At), records.Compare(a, b)) })
			for _, q := range r.parts {
				for left := random.IntN(400); left > 0 && q.First() < now; left-- {
					var got waiting
					group, err := q.Pop(&got)
					testkit.Must(t, err)
					i := slices.IndexFunc(model, func(w waiting) bool { return r.partOf(w.Key) == q })
					if got != model[i] || group != groupOfKey(got.Key) {
						t.Fatalf("seed %d: got %.20v, want %.20v", seed, got, model[i])
					}
					model = slices.Delete(model, i, i+1)
				}
			}
			r.save()
			if random.IntN(3) == 0 {
				r.restart(1 + random.IntN(3))
				r.save()
			}
			if r.size().Keys != len(model) {
				t.Fatalf("seed %d: %d records wait, want %d", seed, r.size().Keys, len(model))
			}
		}
	}
}

func TestOrderedNumbersSortAsTheyShould(t *testing.T) {
	var last string
	for _, n := range []int64{math.MinInt64, -65537, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 40, math.MaxInt64} {
		r := Reader{Data: AppendOrdered(nil, n)}
		form := string(r.Data)
		if got := r.Ordered(); got != n || r.More() || form <= last || form >= string(afterAll) {
			t.Errorf("%d is %x, after %x, and comes back as %d", n, form, last, got)
		}
		last = form
	}
}

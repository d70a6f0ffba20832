package state

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// newDueRig has maps whose values are their own due times.
func newDueRig(t *testing.T, memory int64) *rig[*DueMap[int, int]] {
	return newRig(t, memory, func(b *Backend) *DueMap[int, int] {
		return NewDueMap(b, ints, Form[int]{Write: ints.Write, Read: ints.Read}, func(at *int) Times { return Times{int64(*at), Never} })
	})
}

func TestADueMapGivesItsKeysInTurnThroughRestores(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, model, keys := newDueRig(t, someMemory(random)), map[int]int{}, 1<<random.IntN(12)
		for now := 0; now < 300; now += 10 {
			for range random.IntN(1 << random.IntN(11)) {
				key, m := random.IntN(keys), r.parts[0]
				i, err := m.Find(key, groupOfKey(key))
				if want, known := model[key]; err != nil || known != (i != None) || known && m.At(i).Value != want {
					t.Fatalf("seed %d: key %d is not as it was left: %v", seed, key, err)
				}
				if i == None {
					i = m.Add(key, groupOfKey(key))
				}
				model[key] = now + random.IntN(60)
				m.At(i).Value = model[key]
				m.Changed(i, Times{int64(model[key]), Never})
				if random.IntN(8) == 0 {
					m.Remove(i)
					delete(model, key)
				}
				r.trim()
			}
			for m, last := r.parts[0], now; ; r.trim() {
				i, err := m.NextDue(EventTime, int64(now+10))
				testkit.Must(t, err)
				if i == None {
					break
				}
				e := m.At(i)
				if last > e.Value || e.Value >= now+10 || model[e.Key] != e.Value {
					t.Fatalf("seed %d: key %d came at %d, after %d, and is due at %d", seed, e.Key, e.Value, last, model[e.Key])
				}
				last = e.Value
				delete(model, e.Key)
				m.Remove(i)
			}
			r.save()
			if random.IntN(3) == 0 {
				r.restart(1)
			}
			for key, at := range model {
				if at < now+10 || r.parts[0].Len() != len(model) {
					t.Fatalf("seed %d: key %d missed its turn at %d, or there are %d keys for %d", seed, key, at, r.parts[0].Len(), len(model))
				}
			}
		}
	}
}

func TestADueMapThatHasEmptiedGivesItsBuffersBack(t *testing.T) {
	before, r := heapInUse(), newDueRig(t, 4<<20)
	m := r.parts[0]
	for key := range 200_000 {
		i := m.Add(key, groupOfKey(key))
		m.At(i).Value = key
		m.Changed(i, Times{int64(key), Never})
		r.trim()
	}
	r.save()
	m.Clear()
	r.save()
	r.blobs, r.saved = nil, nil
	if kept := heapInUse() - before; kept > 200<<10 {
		t.Errorf("%d bytes stay", kept)
	}
	runtime.KeepAlive(r)
}

func TestKeysThatComeAndGoBetweenSavesAreLetGo(t *testing.T) {
	m := newDueRig(t, 0).parts[0]
	for key := range 10_000 {
		i := m.Add(key, 0)
		m.Changed(i, Times{int64(key), Never})
		m.Remove(i)
	}
	if held := len(m.pane.Entries) + len(m.pane.changed) + len(m.table.schedule.clocks[EventTime].heap.items); held > 2*minShrink {
		t.Errorf("it holds on to %d things", held)
	}
}

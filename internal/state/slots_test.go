package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type slotRig struct{ *rig[*Slots[int]] }

func newSlotRig(t *testing.T, memory int64, ttl time.Duration) slotRig {
	variables := []Variable{NewValue("value", ints, nil), NewList("list", ints, nil), NewMap("map", ints, ints, nil), NewList("queue", ints, nil), NewValue("ballast", texts, nil)}
	variables[0].TTL, variables[1].TTL, variables[2].TTL = ttl, ttl, ttl
	return slotRig{newRig(t, memory, func(b *Backend) *Slots[int] {
		slots := NewSlots(b, ints, variables)
		slots.Undoable = true
		return slots
	})}
}

func (r slotRig) with(key int, do func(*Scope)) {
	slots := r.parts[0]
	testkit.Must(r.t, slots.Enter(key, groupOfKey(key)))
	do(&slots.Scope)
	testkit.Must(r.t, slots.Leave())
}

// earliest returns when the first key is due.
func (r slotRig) earliest() int64 {
	found, err := r.parts[0].EnterDue(EventTime, Never)
	testkit.Must(r.t, err)
	if !found {
		return Never
	}
	defer func() { testkit.Must(r.t, r.parts[0].Leave()) }()
	return min(r.parts[0].timers().timer(), r.parts[0].timers().expiry)
}

type keyModel struct {
	value       []int
	list, queue []int
	entries     map[int]int
	timers      map[int64]bool
}

func (m keyModel) change(s *Scope, random *rand.Rand) keyModel {
	m = keyModel{m.value, slices.Clone(m.list), slices.Clone(m.queue), maps.Clone(m.entries), maps.Clone(m.timers)}
	if m.entries == nil {
		m.entries, m.timers = map[int]int{}, map[int64]bool{}
	}
	switch n := random.IntN(8); random.IntN(14) {
	case 0:
		SetValue(s, "value", n)
		m.value = []int{n}
	case 1:
		ClearValue[int](s, "value")
		m.value = nil
	case 2, 3, 4:
		Append(s, "list", n)
		m.list = append(m.list, n)
	case 5:
		low := func(v int) bool { return v <= n }
		DeleteFromList(s, "list", low)
		m.list = slices.DeleteFunc(m.list, low)
	case 6, 7:
		m.entries[n] = random.Int()
		SetInMap(s, "map", n, m.entries[n])
	case 8:
		DeleteFromMap[int, int](s, "map", n)
		delete(m.entries, n)
	case 9:
		ClearMap[int, int](s, "map")
		clear(m.entries)
	case 10:
		s.SetTimer(int64(n / 2))
		m.timers[int64(n/2)] = true
	case 11, 12:
		s.DeleteTimer(int64(n / 2))
		delete(m.timers, int64(n/2))
	default:
		Append(s, "queue", n)
		m.queue = append(m.queue, n)
	}
	return m
}

func (m keyModel) String() string {
	return fmt.Sprint(m.value, m.list, m.queue, m.entries, slices.Sorted(maps.Keys(m.timers)))
}

func modelOf(s *Scope) keyModel {
	m := keyModel{entries: map[int]int{}, timers: map[int64]bool{}}
	if v, ok := GetValue[int](s, "value"); ok {
		m.value = []int{v}
	}
	EachInList(s, "list", func(v int) bool { m.list = append(m.list, v); return true })
	EachInList(s, "queue", func(v int) bool { m.queue = append(m.queue, v); return true })
	EachInMap(s, "map", func(k, v int) bool { m.entries[k] = v; return true })
	if s.Timers() > 0 {
		for _, at := range s.timers().lists.event {
			m.timers[at] = true
		}
	}
	return m
}

func TestSlotsKeepWhatIsNotUndoneThroughRestores(t *testing.T) {
	for seed := range uint64(30) {
		random, model := rand.New(rand.NewPCG(seed, 0)), map[int]keyModel{}
		r := newSlotRig(t, someMemory(random), 0)
		keys := 1 << random.IntN(10)
		for round := range 40 {
			for range random.IntN(1 << random.IntN(9)) {
				key := random.IntN(keys)
				r.with(key, func(s *Scope) {
					// A large key is logged as its changes.
					if ballast, _ := GetValue[string](s, "ballast"); random.IntN(8) == 0 {
						SetValue(s, "ballast", strings.Repeat("x", largeEntry-len(ballast)))
						s.Commit()
					}
					m := model[key]
					for range 1 + random.IntN(3) {
						m = m.change(s, random)
					}
					if random.IntN(4) == 0 {
						s.Undo()
						m = model[key]
					} else if limit := random.IntN(30); limit < 8 {
						taken, _ := TakeLowest(s, "queue", func(a, b *int) int { return *a - *b }, func(v *int) bool { return *v < limit })
						slices.Sort(m.queue)
						if n := sort.SearchInts(m.queue, limit); !slices.EqualFunc(taken, m.queue[:n], func(item Item[int], v int) bool { return item.Value == v }) {
							t.Fatalf("seed %d: took %v below %d of %v", seed, taken, limit, m.queue)
						}
						m.queue = m.queue[len(taken):]
					}
					model[key] = m
				})
			}
			r.save()
			if random.IntN(3) == 0 {
				r.restart(1)
			}
			earliest := Never
			for key, want := range model {
				r.with(key, func(s *Scope) {
					if got := modelOf(s); got.String() != want.String() {
						t.Fatalf("seed %d, round %d, key %d: got %v, want %v", seed, round, key, got, want)
					}
				})
				for at := range want.timers {
					earliest = min(earliest, at)
				}
			}
			if got := r.earliest(); got != earliest || r.parts[0].HasPending() != (earliest != Never) {
				t.Fatalf("seed %d, round %d: the first timer is at %d, want %d", seed, round, got, earliest)
			}
		}
	}
}

func TestALargeListOrMapSavesOnlyItsChanges(t *testing.T) {
	r := newSlotRig(t, 0, 0)
	grow := func(from, to int) {
		r.with(0, func(s *Scope) {
			for n := from; n < to; n++ {
				Append(s, "list", n)
				SetInMap(s, "map", n, n)
			}
			DeleteFromList(s, "list", func(n int) bool { return n < 10 && from > 0 })
		})
	}
	grow(0, 10_000)
	full := r.save()
	grow(10_000, 10_100)
	if added := r.save() - full; added <= 0 || added > full/50 {
		t.Errorf("1%% more added %d bytes to %d", added, full)
	}
}

func TestExpiredStateLeavesTheLog(t *testing.T) {
	r := newSlotRig(t, 20<<10, time.Second)
	for key := range 1000 {
		r.with(key, func(s *Scope) {
			s.Time = int64(key)
			SetValue(s, "value", key)
			Append(s, "list", key)
			SetInMap(s, "map", key, key)
		})
	}
	r.save()
	r.restart(1)
	for slots := r.parts[0]; r.earliest() < 2000; testkit.Must(t, slots.Leave()) {
		_, err := slots.EnterDue(EventTime, 2000)
		testkit.Must(t, err)
		slots.Expire()
	}
	if stored := r.save(); stored != 0 || r.size() != (Size{}) {
		t.Errorf("%d bytes are stored, and the state is %+v", stored, r.size())
	}
}

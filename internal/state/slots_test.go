package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type slotRig struct {
	t       *testing.T
	slots   *Slots[int]
	groupOf func(*int) Group
	log     Log
	blobs   [][]byte
}

func (r *slotRig) restart(ttl time.Duration) {
	ints, _ := NewKeyCodec[int]()
	variables := []Variable{NewValue("value", ints, nil), NewList("list", ints, nil), NewMap("map", ints, ints, nil), NewList("queue", ints, nil)}
	variables[0].TTL, variables[1].TTL, variables[2].TTL = ttl, ttl, ttl
	r.slots, r.groupOf = NewSlots(ints, variables), NewGrouper(ints)
	r.slots.Undoable = true
	stage := &Stage{Name: "stage"}
	for group := range stage.Savers {
		stage.Savers[group] = r.slots
	}
	r.log = Log{Stages: []*Stage{stage}, Segments: slices.Clone(r.log.Segments)}
	var contents [][]byte
	for _, segment := range r.log.Segments {
		if i, err := strconv.Atoi(segment.Blob); err == nil {
			segment.Data = r.blobs[i]
		}
		contents = append(contents, segment.Data)
	}
	testkit.Must(r.t, r.log.Restore(contents, nil))
}

func (r *slotRig) save() (stored int) {
	cutAndCompact(r.t, &r.log, func(data []byte) string {
		r.blobs = append(r.blobs, data)
		return strconv.Itoa(len(r.blobs) - 1)
	})
	for _, segment := range r.log.Segments {
		stored += segment.Size
	}
	return stored
}

func (r *slotRig) with(key int, do func(*Scope)) {
	r.slots.Enter(key, r.groupOf(&key))
	do(&r.slots.Scope)
	r.slots.Leave()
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
	for seed := range uint64(60) {
		random, r, model := rand.New(rand.NewPCG(seed, 0)), &slotRig{t: t}, map[int]keyModel{}
		r.restart(0)
		keys := 1 << random.IntN(10)
		for round := range 40 {
			for range random.IntN(1 << random.IntN(9)) {
				key := random.IntN(keys)
				r.with(key, func(s *Scope) {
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
				r.restart(0)
			}
			earliest := Never
			for key, want := range model {
				if got := modelOf(r.slots.Peek(key, r.groupOf(&key), 0)); got.String() != want.String() {
					t.Fatalf("seed %d, round %d, key %d: got %v, want %v", seed, round, key, got, want)
				}
				for at := range want.timers {
					earliest = min(earliest, at)
				}
			}
			if got := r.slots.Earliest(EventTime); got != earliest || r.slots.HasPending() != (earliest != Never) {
				t.Fatalf("seed %d, round %d: the first timer is at %d, want %d", seed, round, got, earliest)
			}
		}
	}
}

func TestALargeListOrMapSavesOnlyItsChanges(t *testing.T) {
	r := &slotRig{t: t}
	r.restart(0)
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
	r := &slotRig{t: t}
	r.restart(time.Second)
	for key := range 1000 {
		r.with(key, func(s *Scope) {
			s.Time = int64(key)
			SetValue(s, "value", key)
			Append(s, "list", key)
			SetInMap(s, "map", key, key)
		})
	}
	r.save()
	r.restart(time.Second)
	for r.slots.Earliest(EventTime) < 2000 {
		r.slots.EnterEarliest(EventTime)
		r.slots.Expire()
		r.slots.Leave()
	}
	if stored := r.save(); stored != 0 || slices.ContainsFunc(r.slots.groups[:], func(g slotGroup[int]) bool { return len(g.slots) > 0 }) {
		t.Errorf("%d bytes are stored, or keys are still in memory", stored)
	}
}

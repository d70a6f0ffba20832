package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type address struct {
	pane int64
	key  int
}

type tableRig struct{ *rig[*Table[int, string]] }

func newTableRig(t *testing.T, memory int64) tableRig {
	return tableRig{newRig(t, memory, func(b *Backend) *Table[int, string] {
		return NewTable(b, ints, Form[string]{Write: texts.Write, Read: texts.Read})
	})}
}

func (r tableRig) put(c address, value string) (old string) {
	table := r.partOf(c.key)
	pane := table.Pane(PaneID{c.pane - 2, c.pane})
	i, err := table.Find(pane, c.key, groupOfKey(c.key))
	testkit.Must(r.t, err)
	if i == None {
		i = table.Add(pane, c.key, groupOfKey(c.key))
	}
	old, pane.Entries[i].Value = pane.Entries[i].Value, value
	table.Touch(pane, i)
	r.trim()
	return old
}

// contents reads all the panes together, whose values name them.
func (r tableRig) contents() map[address]string {
	all := map[address]string{}
	for _, table := range r.parts {
		for from := []byte{}; from != nil; {
			rows, err := table.Rows(table.IDs(), from)
			testkit.Must(r.t, err)
			from = nil
			for _, row := range rows {
				for _, value := range row.Values {
					c := address{key: row.Key}
					_, _ = fmt.Sscan(value, &c.pane)
					all[c] += value
				}
				from = After(row.Place)
			}
		}
	}
	return all
}

func TestARestoreGivesWhatWasSaved(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, model, first := newTableRig(t, someMemory(random)), map[address]string{}, int64(-3)
		keys, padding := 1<<random.IntN(12), strings.Repeat("x", 1<<random.IntN(13))
		for round := range 40 {
			for range random.IntN(1 << random.IntN(9)) {
				c := address{first + int64(random.IntN(4)), random.IntN(keys)}
				value := fmt.Sprint(c.pane, round, padding)
				if old := r.put(c, value); old != model[c] {
					t.Fatalf("seed %d, round %d: %v was %.20q, want %.20q", seed, round, c, old, model[c])
				}
				model[c] = value
			}
			for random.IntN(4) == 0 {
				maps.DeleteFunc(model, func(c address, _ string) bool { return c.pane == first })
				for _, table := range r.parts {
					table.DropThrough(first)
				}
				first++
			}
			if random.IntN(12) == 0 {
				first -= 2 // as when a job that had ended reads on
			}
			r.save()
			if r.size().Keys != len(model) {
				t.Fatalf("seed %d, round %d: counted %d keys, want %d", seed, round, r.size().Keys, len(model))
			}
			if random.IntN(3) == 0 {
				r.restart(1 + random.IntN(5))
			}
			if random.IntN(4) == 0 && !maps.Equal(r.contents(), model) {
				t.Fatalf("seed %d, round %d: got %d entries, want %d, or their values differ", seed, round, len(r.contents()), len(model))
			}
		}
	}
}

func TestOnlyChangesAreWrittenAndTheLogStaysBounded(t *testing.T) {
	const keys = 20_000
	r := newTableRig(t, 0)
	r.restart(4)
	value := "0 " + strings.Repeat("x", 200)
	for key := range keys {
		r.put(address{0, key}, value)
	}
	full := r.save()
	for round := range 700 {
		for i := range keys / 100 {
			r.put(address{0, (round*991 + i*97) % keys}, value)
		}
		r.written = 0
		if stored := r.save(); r.written > maxSmall+full/10 || round == 0 && r.written > full/50 || stored > 6*full {
			t.Fatalf("round %d wrote %d bytes and keeps %d, for a state of %d", round, r.written, stored, full)
		}
	}
	r.restart(3)
	if len(r.contents()) != keys {
		t.Errorf("%d keys are left", len(r.contents()))
	}
}

func TestManySmallCutsDoNotMakeTheStateBeWrittenAgain(t *testing.T) {
	r, value := newTableRig(t, 0), "0 "+strings.Repeat("x", 20)
	for key := range 20_000 {
		r.put(address{0, key}, value)
	}
	full := r.save()
	r.written = 0
	for key := range 2000 {
		r.put(address{0, key}, value)
		r.save()
	}
	if r.written > full/4 || len(r.saved) > 16 {
		t.Errorf("a tenth of %d bytes changed, which took %d bytes of writes and %d segments", full, r.written, len(r.saved))
	}
	r.restart(2)
	if len(r.contents()) != 20_000 {
		t.Errorf("%d keys are left", len(r.contents()))
	}
}

func TestStateThatOnlyGrowsHasFewSegmentsAndBlobs(t *testing.T) {
	r, value := newTableRig(t, 0), strings.Repeat("x", 1000)
	for key := range 40_000 {
		r.put(address{0, key}, value)
		if key%40 != 0 {
			continue
		}
		stored := r.save()
		if len(r.saved) > 70 || len(r.blobs) > 32+stored/maxSmall || r.written > 2*stored {
			t.Fatalf("%d bytes took %d segments, %d blobs and %d bytes of writes", stored, len(r.saved), len(r.blobs), r.written)
		}
	}
}

func TestAValueLargerThanABlobSpansSeveral(t *testing.T) {
	r, value := newTableRig(t, 1), "0 "+strings.Repeat("x", 2*MaxBlob)
	r.put(address{0, 1}, value)
	r.save()
	r.restart(2)
	if r.contents()[address{0, 1}] != value {
		t.Error("it did not come back")
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestATableThatHasEmptiedGivesItsBuffersBack(t *testing.T) {
	before, r := heapInUse(), newTableRig(t, 0)
	for key := range 200_000 {
		r.put(address{0, key}, "twenty bytes of text")
	}
	r.save()
	r.parts[0].DropThrough(0)
	r.save()
	r.parts[0].spare = nil // It is bounded, and kept for the next window.
	if kept := heapInUse() - before; kept > 100<<10 {
		t.Errorf("%d bytes stay", kept)
	}
	runtime.KeepAlive(r)
}

func TestAKeyTakesLittleMoreThanItsBytesAndStaysWithinTheBudget(t *testing.T) {
	const keys, budget = 400_000, 4 << 20
	for _, memory := range []int64{0, budget} {
		before, r := heapInUse(), newTableRig(t, memory)
		for key := range keys {
			r.put(address{0, key}, "twenty bytes of text")
		}
		r.save()
		r.blobs, r.saved = nil, nil
		took, size := heapInUse()-before, r.size()
		if memory == 0 && (took > size.Bytes*4/3+minCache || size.Disk > 0) || memory > 0 && (took > budget*5/4 || size.Disk == 0) || size.Memory < took*2/3 {
			t.Errorf("with a budget of %d the heap grew by %d, for %+v", memory, took, size)
		}
		runtime.KeepAlive(r)
	}
}

func TestValuesThatGrowBetweenCutsCountAgainstTheBudget(t *testing.T) {
	const budget = 4 << 20
	for name, keyOf := range map[string]func(int) int{"new keys": func(n int) int { return n }, "the same keys": func(n int) int { return n % 200 }} {
		r, sizes := newTableRig(t, budget), map[int]int{}
		for n := range 4000 {
			sizes[keyOf(n)] += 5000
			r.put(address{0, keyOf(n)}, strings.Repeat("x", sizes[keyOf(n)]))
			held := 0
			for _, e := range r.parts[0].Pane(PaneID{-2, 0}).Entries {
				held += len(e.Value)
			}
			if held > budget {
				t.Fatalf("%s: the cache holds %d bytes after %d records", name, held, n)
			}
		}
	}
}

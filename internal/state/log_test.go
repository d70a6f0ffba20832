package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

type address struct {
	pane int64
	key  int
}

// A rig is one stage's tables, with the store that its log is saved to.
type rig struct {
	t       *testing.T
	groupOf func(*int) Group
	tables  []*Table[int, string]
	log     Log
	blobs   map[string][]byte
}

// restart makes new tables from what was last saved.
func (r *rig) restart(partitions int) {
	keys, _ := NewKeyCodec[int]()
	values, _ := NewCodec[string]()
	r.groupOf, r.tables = NewGrouper(keys), nil
	for range partitions {
		r.tables = append(r.tables, NewTable(keys, values))
	}
	stage := &Stage{Name: "stage"}
	for group := range stage.Savers {
		stage.Savers[group] = r.tables[group%partitions]
	}
	r.log = Log{Stages: []*Stage{stage}, Segments: slices.Clone(r.log.Segments)}
	var contents [][]byte
	for _, segment := range r.log.Segments {
		contents = append(contents, append(r.blobs[segment.Blob], segment.Data...))
	}
	testkit.Must(r.t, r.log.Restore(contents, nil))
}

func (r *rig) put(c address, value string) {
	group := r.groupOf(&c.key)
	r.tables[int(group)%len(r.tables)].Pane(PaneID{c.pane - 2, c.pane}).Put(c.key, group, value)
}

func cutAndCompact(t *testing.T, log *Log, put func([]byte) string) {
	testkit.Must(t, log.Cut())
	log.Append(put)
	if log.NeedsCompaction() {
		testkit.Must(t, log.Compact())
		log.Append(put)
	}
}

// save returns the bytes that it wrote as blobs, and the size of the whole log.
func (r *rig) save() (written, stored int) {
	cutAndCompact(r.t, &r.log, func(data []byte) string {
		name := fmt.Sprint(len(r.blobs))
		r.blobs[name], written = data, written+len(data)
		return name
	})
	for _, segment := range r.log.Segments {
		stored += segment.Size
	}
	return written, stored
}

func (r *rig) contents() map[address]string {
	all := map[address]string{}
	for _, table := range r.tables {
		for id, pane := range table.panes {
			for i, key := range pane.Keys {
				all[address{id.Last, key}] = pane.Values[i]
			}
		}
	}
	return all
}

func TestARestoreGivesWhatWasSaved(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := &rig{t: t, blobs: map[string][]byte{}}
		r.restart(1)
		model, first := map[address]string{}, int64(-3)
		keys, padding := 1<<random.IntN(12), strings.Repeat("x", 1<<random.IntN(10))
		for round := range 60 {
			for range random.IntN(1 << random.IntN(10)) {
				c := address{first + int64(random.IntN(4)), random.IntN(keys)}
				model[c] = fmt.Sprint(round, padding)
				r.put(c, model[c])
			}
			for random.IntN(4) == 0 {
				maps.DeleteFunc(model, func(c address, _ string) bool { return c.pane == first })
				for _, table := range r.tables {
					table.Drop(PaneID{first - 2, first})
				}
				first++
			}
			r.save()
			if random.IntN(3) == 0 {
				r.restart(1 + random.IntN(5))
				if !maps.Equal(r.contents(), model) {
					t.Fatalf("seed %d, round %d: got %d entries, want %d, or their values differ", seed, round, len(r.contents()), len(model))
				}
			}
		}
	}
}

// Rewriting begins at twice the state and adds four more copies before the oldest segment can go.
func TestOnlyChangesAreWrittenAndTheLogStaysBounded(t *testing.T) {
	const keys = 20_000
	r := &rig{t: t, blobs: map[string][]byte{}}
	r.restart(2)
	value := strings.Repeat("x", 200)
	for key := range keys {
		r.put(address{0, key}, value)
	}
	full, _ := r.save()
	for round := range 700 {
		for i := range keys / 100 {
			r.put(address{0, (round*991 + i*97) % keys}, value)
		}
		if written, stored := r.save(); written > full/10 || round == 0 && written > full/50 || stored > 6*full {
			t.Fatalf("round %d wrote %d bytes and keeps %d, for a state of %d", round, written, stored, full)
		}
	}
}

package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

// restoredDueMap returns a DueMap whose values are their own due times.
func restoredDueMap(t *testing.T, log *Log, blobs map[string][]byte) *DueMap[int, int64] {
	keys, _ := NewKeyCodec[int]()
	values, _ := NewCodec[int64]()
	dueMap, stage := NewDueMap(keys, values, func(at *int64) int64 { return *at }), &Stage{Name: "stage"}
	for group := range stage.Savers {
		stage.Savers[group] = dueMap
	}
	*log = Log{Stages: []*Stage{stage}, Segments: slices.Clone(log.Segments)}
	var contents [][]byte
	for _, segment := range log.Segments {
		contents = append(contents, slices.Concat(blobs[segment.Blob], segment.Data))
	}
	testkit.Must(t, log.Restore(contents, nil))
	return dueMap
}

func TestADueMapGivesItsKeysInTurnThroughRestores(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log Log
		blobs, model, keys := map[string][]byte{}, map[int]int64{}, 1<<random.IntN(13)
		dueMap := restoredDueMap(t, &log, blobs)
		for now := int64(0); now < 400; now += 10 {
			for range random.IntN(1 << random.IntN(12)) {
				key := random.IntN(keys)
				member := dueMap.Find(key, Group(key%Groups))
				if member == nil {
					member = dueMap.Add(key, Group(key%Groups))
				}
				member.Value = now + random.Int64N(60)
				dueMap.Changed(member, member.Value)
				model[key] = member.Value
			}
			last := now
			for member := dueMap.NextDue(now + 10); member != nil; member = dueMap.NextDue(now + 10) {
				if last > member.Value || member.Value >= now+10 || model[member.Key] != member.Value {
					t.Fatalf("seed %d: key %d came at %d, after %d, and is due at %d", seed, member.Key, member.Value, last, model[member.Key])
				}
				last = member.Value
				delete(model, member.Key)
				dueMap.Remove(member)
			}
			cutAndCompact(t, &log, func(data []byte) string {
				name := fmt.Sprint(len(blobs))
				blobs[name] = data
				return name
			})
			if random.IntN(3) == 0 {
				dueMap = restoredDueMap(t, &log, blobs)
			}
			got := map[int]int64{}
			for member := range dueMap.All() {
				got[member.Key] = member.Value
				if member.Value < now+10 {
					t.Fatalf("seed %d: key %d missed its turn at %d", seed, member.Key, member.Value)
				}
			}
			if !maps.Equal(got, model) || dueMap.Len() != len(model) {
				t.Fatalf("seed %d, time %d: got %d keys, want %d, or their values differ", seed, now, len(got), len(model))
			}
		}
	}
}

func TestKeysThatComeAndGoBetweenSavesAreLetGo(t *testing.T) {
	keys, _ := NewKeyCodec[int]()
	values, err := NewCodec[int64]()
	dueMap := NewDueMap(keys, values, func(at *int64) int64 { return *at })
	slots := NewSlots(keys, []Variable{NewValue("v", values, err)})
	for key := range 1000 {
		member := dueMap.Add(key, 0)
		dueMap.Changed(member, 0)
		dueMap.Remove(member)

		slots.Enter(key, 0)
		SetValue(&slots.Scope, "v", int64(1))
		slots.Leave()
		slots.Enter(key, 0)
		ClearValue[int64](&slots.Scope, "v")
		slots.Leave()
	}
	if a, b := len(dueMap.groups[0].changed), len(slots.groups[0].changed); max(a, b) > maxStale {
		t.Errorf("a dueMap holds %d deleted keys, and slots %d", a, b)
	}
}

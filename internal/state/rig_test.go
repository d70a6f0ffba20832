package state

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

var (
	ints, _  = NewKeyCodec[int]()
	texts, _ = NewCodec[string]()
)

func groupOfKey(key int) Group { return groupOfInteger(uint64(key)) }

// A rig is one stage's backends, each with a part of type P, and the store that their log is saved to.
type rig[P any] struct {
	t        *testing.T
	open     func(*Backend) P
	budget   *Budget
	backends []*Backend
	parts    []P
	log      *Log
	saved    []Segment
	blobs    map[string][]byte
	names    int
	// written counts the bytes of blobs.
	written int
}

func newRig[P any](t *testing.T, memory int64, open func(*Backend) P) *rig[P] {
	r := &rig[P]{t: t, open: open, budget: NewBudget(memory, t.TempDir()), blobs: map[string][]byte{}}
	t.Cleanup(func() { testkit.Must(t, r.budget.Close()) })
	r.restart(1)
	return r
}

// someMemory is no limit, one that nothing fits in, or one between.
func someMemory(random *rand.Rand) int64 { return []int64{0, 1, 20 << 10, 300 << 10}[random.IntN(4)] }

// restart makes new backends from what was last saved.
func (r *rig[P]) restart(partitions int) {
	for _, b := range r.backends {
		b.Close()
	}
	if used := r.budget.used.Load(); used != 0 {
		r.t.Fatalf("closed backends still take %d bytes", used)
	}
	r.backends, r.parts = nil, nil
	for range partitions {
		b := NewBackend(Host{Budget: r.budget, Retry: func(write func() error) error { return write() }, Logged: func(int) {}, Thrashing: func(string) {}}, "stage")
		r.backends, r.parts = append(r.backends, b), append(r.parts, r.open(b))
	}
	stage := &Stage{Name: "stage"}
	for group := range stage.Backends {
		stage.Backends[group] = r.backends[group%partitions]
	}
	r.log = NewLog([]*Stage{stage})
	_, err := r.log.Restore(r.t.Context(), r.saved, func(blob string) ([]byte, error) { return r.blobs[blob], nil }, nil)
	testkit.Must(r.t, err)
}

func (r *rig[P]) partOf(key int) P { return r.parts[int(groupOfKey(key))%len(r.parts)] }

func (r *rig[P]) trim() {
	for _, b := range r.backends {
		testkit.Must(r.t, b.Trim())
	}
}

func (r *rig[P]) store() BlobStore {
	return BlobStore{
		NewName: func() string { r.names++; return strconv.Itoa(r.names) },
		Put: func(name string, data []byte) error {
			if len(data) > MaxBlob {
				r.t.Errorf("a blob has %d bytes", len(data))
			}
			r.blobs[name], r.written = slices.Clone(data), r.written+len(data)
			return nil
		},
	}
}

// save returns the size of the whole log.
func (r *rig[P]) save() int {
	testkit.Must(r.t, r.log.Cut())
	testkit.Must(r.t, r.log.Append(r.store()))
	for _, name := range r.log.Unused {
		delete(r.blobs, name)
	}
	r.saved, r.log.Unused = slices.Clone(r.log.List), nil
	return sizeOf(r.saved)
}

func (r *rig[P]) size() Size { return r.log.Sizes()["stage"] }

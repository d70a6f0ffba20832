package lsm

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
)

func newTree(t *testing.T, shard int) *Tree {
	before := shardSize
	shardSize = shard
	disk := &Disk{Folder: filepath.Join(t.TempDir(), "new")}
	t.Cleanup(func() {
		shardSize = before
		testkit.Must(t, disk.Close())
	})
	return &Tree{Disk: disk, Filtered: true, Retry: func(write func() error) error { return write() }}
}

func spillAll(t *testing.T, tree *Tree) {
	for tree.Usage().Data > 0 {
		testkit.Must(t, tree.Spill())
	}
}

func TestATreeIsAnOrderedMap(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		tree, model, keys := newTree(t, 1<<(8+random.IntN(9))), map[string]string{}, 2<<random.IntN(12)
		someKey := func() string {
			n := random.IntN(keys)
			return fmt.Sprint(strings.Repeat("k", n%3*n%200), n)
		}
		var batch Batch
		for round := range 60 {
			for range random.IntN(1 << random.IntN(9)) {
				key, value := someKey(), strings.Repeat(fmt.Sprint(round), random.IntN(1<<random.IntN(1+int(seed%14))))
				switch random.IntN(4 + round%3) {
				case 0, 1:
					batch.Put([]byte(key), []byte(value))
					model[key] = value
				case 2:
					batch.Append([]byte(key), []byte(value))
					model[key] += value
				default:
					batch.Delete([]byte(key))
					delete(model, key)
				}
			}
			testkit.Must(t, tree.Write(&batch))
			switch bound := someKey(); random.IntN(12) {
			case 0:
				tree.DropBefore([]byte(bound))
				maps.DeleteFunc(model, func(key, _ string) bool { return key < bound })
			case 1:
				spillAll(t, tree)
			case 2, 3:
				testkit.Must(t, tree.Spill())
			case 4:
				tree.DropFilters(tree.Usage().Filters / 2)
			}
			for range 30 {
				key := someKey()
				got, found, err := tree.Get([]byte(key))
				if want, is := model[key]; err != nil || found != is || string(got) != want {
					t.Fatalf("seed %d, round %d: %s is %q (%v, %v), want %q (%v)", seed, round, key, got, found, err, want, is)
				}
			}
			from, limit := someKey(), 1+random.IntN(2*keys)
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key < from })
			var got []string
			testkit.Must(t, tree.Scan([]byte(from), func(key, value []byte) bool {
				got = append(got, string(key))
				if model[string(key)] != string(value) {
					t.Fatalf("seed %d, round %d: the scan has a wrong value for %s", seed, round, key)
				}
				return len(got) < limit
			}))
			if !slices.Equal(got, want[:min(limit, len(want))]) {
				t.Fatalf("seed %d, round %d: scanned %d keys from %s, want %d of %d", seed, round, len(got), from, limit, len(want))
			}
		}
		tree.Clear()
		if tree.Disk.end != 0 {
			t.Fatalf("seed %d: an empty tree holds on to the disk", seed)
		}
	}
}

func TestShardsAndTheirRunsStayFewAndSmall(t *testing.T) {
	const keys, size = 50_000, 16 << 10
	tree, random := newTree(t, size), rand.New(rand.NewPCG(1, 0))
	var batch Batch
	for range 2000 {
		for range 200 {
			batch.Put(fmt.Append(nil, random.IntN(keys)), make([]byte, 15))
		}
		testkit.Must(t, tree.Write(&batch))
		for _, s := range append(tree.shards, &tree.front) {
			if len(s.runs) > 16 || sizeOf(s.runs) > 8*size {
				t.Fatalf("a shard has %d runs and %d bytes", len(s.runs), sizeOf(s.runs))
			}
		}
	}
	if got := tree.Usage().Data; got > keys*20*7/4 {
		t.Errorf("%d bytes for %d keys that were written eight times", got, keys)
	}
}

func TestANewKeyIsSeldomSoughtOnTheDisk(t *testing.T) {
	tree, random := newTree(t, 64<<10), rand.New(rand.NewPCG(1, 0))
	tree.Filtered = true
	var batch Batch
	for range 500 {
		for range 200 {
			batch.Put(fmt.Append(nil, random.Uint64()), nil)
		}
		testkit.Must(t, tree.Write(&batch))
		spillAll(t, tree)
	}
	testkit.Must(t, tree.Disk.file.Truncate(0))
	reads := 0
	for range 10_000 {
		if _, _, err := tree.Get(fmt.Append(nil, random.Uint64())); err != nil {
			reads++
		}
	}
	if reads == 0 || reads > 300 {
		t.Errorf("%d of 10,000 new keys were sought on the disk", reads)
	}
	tree.DropBefore([]byte("z"))
	if tree.Usage() != (Usage{}) {
		t.Errorf("with every key dropped, the tree takes %+v", tree.Usage())
	}
}

func TestADamagedBlockIsNotBelieved(t *testing.T) {
	tree := newTree(t, shardSize)
	var batch Batch
	batch.Put([]byte("key"), []byte("value"))
	testkit.Must(t, tree.Write(&batch))
	spillAll(t, tree)
	if left, _ := os.ReadDir(tree.Disk.Folder); len(left) > 0 && !tree.Disk.isNamed {
		t.Errorf("a kill would leave %v behind", left)
	}
	_, err := tree.Disk.file.WriteAt([]byte("V"), 6)
	testkit.Must(t, err)
	if value, _, err := tree.Get([]byte("key")); !errors.Is(err, ErrLost) {
		t.Errorf("got %q, %v", value, err)
	}
}

// Package lsm is an ordered map of bytes, as a log-structured merge tree whose runs lie in memory or on disk.
//
// It is a cache of what checkpoints hold, so it has no log, manifest or recovery, and it starts no goroutine. An
// entry takes about five bytes more than its key and value, less what its key shares with the one before, and
// no pointer. Keys are divided into shards of about a megabyte, so no merge grows with the tree.
package lsm

import (
	"bytes"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"
)

// A Tree is not safe for concurrent use, and is of no more use after an error. It is empty at first.
type Tree struct {
	// Disk is needed only for Spill, and so is Retry, which repeats a write until it works or there is no more point.
	Disk  *Disk
	Retry func(write func() error) error
	// Filtered gives runs the filters that spare Get most of its reading.
	Filtered bool

	// front holds the newest runs, which have keys of any shard.
	front  shard
	shards []*shard
	// starts is made when it is needed, and dropped when the shards change.
	starts *starts
	// crowded lists the shards that may be due for a merge, and credit is how many bytes of that have been paid for.
	crowded []*shard
	credit  int
	// spilled is the shard that was last sent to the disk.
	spilled int
	usage   Usage
	reader  blockReader
	// prefetched adds up bytes that are read only so that their cache misses overlap.
	prefetched byte
}

// A shard holds the keys from its start up to that of the next.
type shard struct {
	// filter admits the keys of all the runs, so a new key costs one probe however many there are. It is made
	// when they are merged into one, which then needs none of its own.
	filter    filter
	start     []byte
	runs      []*run // oldest first, and so those on disk before those in memory
	isCrowded bool
}

// Usage is bytes by where they lie. All but Disk are in memory.
type Usage struct{ Data, Indexes, Filters, Disk int }

// Add takes in another so many times.
func (u *Usage) Add(other Usage, times int) {
	*u = Usage{u.Data + times*other.Data, u.Indexes + times*other.Indexes, u.Filters + times*other.Filters, u.Disk + times*other.Disk}
}

// Usage says what the tree takes now.
func (t *Tree) Usage() Usage { return t.usage }

// IsEmpty may be false although every key has been deleted.
func (t *Tree) IsEmpty() bool { return t.usage.Indexes == 0 }

func (t *Tree) shardOf(key []byte) int {
	if len(t.shards) <= 1 {
		return 0
	}
	if t.starts == nil {
		t.starts = startsOf(t.shards)
	}
	s := t.starts
	return sort.Search(len(s.ends)-1, func(i int) bool { return bytes.Compare(s.keys[s.ends[i]:s.ends[i+1]], key) > 0 })
}

// starts holds the shards' first keys side by side. A search through the shards themselves misses the processor's cache twice a step.
type starts struct {
	keys []byte
	ends []uint32
}

func startsOf(shards []*shard) *starts {
	s := &starts{ends: make([]uint32, len(shards))}
	for i, shard := range shards {
		s.keys = append(s.keys, shard.start...)
		s.ends[i] = uint32(len(s.keys))
	}
	return s
}

func (t *Tree) setShards(shards []*shard) {
	if len(shards) != len(t.shards) {
		t.shards, t.starts = shards, nil
	}
}

// runsOf returns none for the first shard of a tree that has only a front.
func (t *Tree) runsOf(shard int) []*run {
	if len(t.shards) == 0 {
		return nil
	}
	return t.shards[shard].runs
}

// Get returns a value that holds until the next call.
func (t *Tree) Get(key []byte) (value []byte, found bool, _ error) {
	var sum version
	hash := xxhash.Sum64(key)
	err := t.getFrom(t.front.runs, key, hash, &sum)
	if err == nil && !sum.isComplete() && len(t.shards) > 0 {
		if s := t.shards[t.shardOf(key)]; s.filter.admits(hash) {
			err = t.getFrom(s.runs, key, hash, &sum)
		}
	}
	return sum.value(), sum.seen && sum.kind != deleteKind, err
}

const cacheLine = 64

func (t *Tree) getFrom(runs []*run, key []byte, hash uint64, sum *version) error {
	for i := len(runs) - 1; i >= 0 && !sum.isComplete(); i-- {
		r := runs[i]
		if !r.filter.admits(hash) || bytes.Compare(key, r.floor) < 0 || bytes.Compare(key, r.last) > 0 {
			continue
		}
		if sum.seen {
			t.reader.buffer = nil // It holds what was appended.
		}
		t.reader.reset()
		block, err := t.reader.read(r, r.blockOf(key), t.Disk)
		if err != nil {
			return err
		}
		for i := 0; i < min(len(block), memoryBlock); i += cacheLine {
			t.prefetched += block[i]
		}
		if e := new(entry); e.find(block, key) {
			sum.addOlder(e.kind, e.value)
		}
	}
	return nil
}

// Scan visits the entries in order from a key on, until visit returns false. It lends each for the call, which must not change the tree.
func (t *Tree) Scan(from []byte, visit func(key, value []byte) bool) (err error) {
	for i, more := t.shardOf(from), true; more && err == nil; i++ {
		var end []byte
		if more = i+1 < len(t.shards); more {
			end = t.shards[i+1].start
		}
		err = merge(t.Disk, slices.Concat(t.runsOf(i), t.front.runs), from, func(key []byte, kind kind, value []byte) bool {
			if end != nil && bytes.Compare(key, end) >= 0 {
				return false
			}
			goOn := kind == deleteKind || visit(key, value)
			more = more && goOn
			return goOn
		})
		from = end
	}
	return err
}

// Write applies a batch, and empties it.
func (t *Tree) Write(b *Batch) error {
	if len(b.writes) == 0 {
		return nil
	}
	w := t.writer(inMemory, t.IsEmpty())
	defer idleWriters.Put(w)
	b.writeTo(w)
	r, err := t.finish(w)
	if r == nil {
		return err
	}
	t.front.runs = append(t.front.runs, r)
	return t.compact(r.size)
}

// DropBefore deletes every key below one, without reading any.
func (t *Tree) DropBefore(key []byte) {
	if t.IsEmpty() {
		return
	}
	key = bytes.Clone(key)
	drop := func(s *shard) {
		s.runs = slices.DeleteFunc(s.runs, func(r *run) bool {
			if bytes.Compare(r.last, key) < 0 {
				t.free(r)
				return true
			}
			if bytes.Compare(r.floor, key) < 0 {
				r.floor = key
			}
			return false
		})
		if len(s.runs) == 0 {
			t.setFilter(&s.filter, nil)
		}
	}
	drop(&t.front)
	if len(t.shards) > 0 {
		last := t.shardOf(key)
		for _, s := range t.shards[:last+1] {
			drop(s)
		}
		t.setShards(slices.Delete(t.shards, 0, last))
	}
}

// Clear deletes every key.
func (t *Tree) Clear() {
	for _, s := range append(t.shards, &t.front) {
		t.free(s.runs...)
	}
	*t = Tree{Disk: t.Disk, Retry: t.Retry, Filtered: t.Filtered}
}

const inMemory, onDisk = false, true

func (t *Tree) writer(toDisk, atBottom bool) *runWriter {
	w := idleWriters.Get().(*runWriter)
	w.reset()
	w.toDisk, w.atBottom, w.filtered = toDisk, atBottom, t.Filtered
	return w
}

func (t *Tree) finish(w *runWriter) (*run, error) {
	r, err := w.finish(func(data []byte) (extents []uint32, err error) {
		err = t.Retry(func() (err error) {
			extents, err = t.Disk.write(data)
			return err
		})
		return extents, err
	})
	if r == nil || err != nil {
		return nil, err
	}
	t.usage.Add(r.usage(), 1)
	return r, nil
}

func (t *Tree) setFilter(place *filter, f filter) {
	t.usage.Filters += f.size() - place.size()
	*place = f
}

func (t *Tree) free(runs ...*run) {
	for _, r := range runs {
		t.usage.Add(r.usage(), -1)
		if r.extents != nil {
			t.Disk.free(r.extents)
		}
	}
}

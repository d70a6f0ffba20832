package lsm

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// fanIn is how many runs of one size are merged.
	fanIn = 4
	// mergePace is how many bytes of merging a written byte pays for. It is above what a byte comes to need, so
	// merges keep up. They are paced at all because even keys make every shard due at the same moment.
	mergePace = 16
)

// shardSize is where a shard that has outgrown it by half is cut. Tests lower it.
var shardSize = 1 << 20

// frontSize is where the front is divided. It grows with the shards, up to a point, so that each gets a run that is worth making.
func (t *Tree) frontSize() int { return min(max(shardSize, len(t.shards)*shardSize/64), 8*shardSize) }

func sizeOf(runs []*run) (size int) {
	for _, r := range runs {
		size += r.size
	}
	return size
}

// mergeFrom returns the first of the newest runs that should be made one, or -1. All are merged once the
// newer ones are half the oldest, which bounds what overwritten and deleted entries take.
func (s *shard) mergeFrom() int {
	from, size, entries := -1, 0, 0
	for i, r := range slices.Backward(s.runs) {
		if size >= (fanIn-1)*r.size || i == 0 && (2*size >= r.size || 2*entries >= r.entries) {
			from = i
		}
		size, entries = size+r.size, entries+r.entries
	}
	return from
}

func (t *Tree) compact(written int) (err error) {
	if sizeOf(t.front.runs) >= t.frontSize() {
		err = t.divideFront()
	} else if from := t.front.mergeFrom(); from >= 0 {
		err = t.mergeNewest(&t.front, from, inMemory)
	}
	t.credit = min(t.credit, 0) + mergePace*written
	for ; t.credit > 0 && len(t.crowded) > 0 && err == nil; t.crowded = t.crowded[1:] {
		s := t.crowded[0]
		s.isCrowded = false
		if from := s.mergeFrom(); from >= 0 {
			t.credit -= sizeOf(s.runs[from:])
			err = t.mergeNewest(s, from, s.runs[from].data == nil)
		}
	}
	return err
}

func (t *Tree) noteCrowded(s *shard) {
	if !s.isCrowded && len(s.runs) > 1 {
		s.isCrowded, t.crowded = true, append(t.crowded, s)
	}
}

// divideFront gives each shard its part of the front, as one run.
func (t *Tree) divideFront() error {
	if len(t.shards) == 0 {
		t.shards = []*shard{{}}
	}
	w, at := t.writer(inMemory, false), 0
	defer idleWriters.Put(w)
	finish := func() {
		t.shards[at].filter.add(w.hashes)
		if r, _ := t.finish(w); r != nil { // Only the disk can fail.
			t.shards[at].runs = append(t.shards[at].runs, r)
			t.noteCrowded(t.shards[at])
		}
	}
	err := merge(t.Disk, t.front.runs, nil, func(key []byte, kind kind, value []byte) bool {
		if at+1 < len(t.shards) && bytes.Compare(key, t.shards[at+1].start) >= 0 {
			finish()
			at = t.shardOf(key)
		}
		w.atBottom = len(t.shards[at].runs) == 0
		w.add(key, kind, value)
		return true
	})
	finish()
	t.free(t.front.runs...)
	t.front.runs = nil
	return err
}

// mergeNewest makes one run of a shard's, from one on. If those are all of a large shard, it makes several shards.
func (t *Tree) mergeNewest(s *shard, from int, toDisk bool) (err error) {
	old, isWhole := slices.Clone(s.runs[from:]), from == 0 && s != &t.front
	s.runs = slices.Delete(s.runs, from, len(s.runs))
	defer t.free(old...)
	w := t.writer(toDisk, isWhole || from == 0 && len(t.shards) == 0)
	defer idleWriters.Put(w)
	finish := func() {
		if isWhole {
			t.setFilter(&s.filter, newFilter(w.hashes, shardBits))
			w.hashes = w.hashes[:0]
		}
		var r *run
		if r, err = t.finish(w); r != nil {
			s.runs = append(s.runs, r)
		}
	}
	splits := isWhole && sizeOf(old) > shardSize*3/2
	failure := merge(t.Disk, old, nil, func(key []byte, kind kind, value []byte) bool {
		if splits && len(w.data) >= shardSize {
			next := &shard{start: bytes.Clone(Separator(w.last, key))}
			finish()
			t.setShards(slices.Insert(t.shards, slices.Index(t.shards, s)+1, next))
			s = next
		}
		w.add(key, kind, value)
		return err == nil
	})
	if err = cmp.Or(failure, err); err == nil {
		finish()
	}
	if isWhole && len(s.runs) == 0 {
		t.setShards(slices.DeleteFunc(t.shards, func(other *shard) bool { return other == s }))
	}
	return err
}

// Spill moves some of the data in memory to the disk, taking the shards in turn.
func (t *Tree) Spill() error {
	if 2*sizeOf(t.front.runs) > t.usage.Data {
		if err := t.divideFront(); err != nil {
			return err
		}
	}
	for range t.shards {
		t.spilled = (t.spilled + 1) % len(t.shards)
		s := t.shards[t.spilled]
		if from := slices.IndexFunc(s.runs, func(r *run) bool { return r.data != nil }); from >= 0 {
			defer t.noteCrowded(s)
			return t.mergeNewest(s, from, onDisk)
		}
	}
	return nil
}

// DropFilters frees so many bytes of filters, if it can. Those of the shards and the oldest runs go first, since
// they are the largest, and a key that is there at all is most often in the oldest run.
func (t *Tree) DropFilters(size int) {
	for age, keep, more := 0, t.usage.Filters-size, true; more; age++ {
		more = false
		for _, s := range t.shards {
			if age < len(s.runs) && t.usage.Filters > keep {
				t.setFilter(&s.filter, nil)
				t.setFilter(&s.runs[age].filter, nil)
				more = true
			}
		}
	}
}

package lsm

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A run is entries in the order of their keys, in blocks, and they never change. An entry is three
// varints (the length that its key shares with the one before, the length of the rest with the kind, and
// the length of the value), the rest of the key, and the value. On disk a block ends with its checksum.
type run struct {
	filter  filter
	data    []byte // nil if the run is on disk
	extents []uint32

	blocks     []block
	separators []byte
	// floor and last bound the keys. Those below the floor have been dropped.
	floor, last   []byte
	size, entries int
}

// A block is known by where it ends, and where its separator does. That is at most its first key, and above all before.
type block struct{ end, separator uint32 }

// A look-up reads half a block on average. On disk the call costs more than the reading.
const memoryBlock, diskBlock = 512, 4 << 10

// runOverhead stands for the run's own fields and their allocations.
const runOverhead = 256

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r *run) usage() Usage {
	return Usage{
		Data: len(r.data), Filters: r.filter.size(), Disk: extentSize * len(r.extents),
		Indexes: runOverhead + 8*len(r.blocks) + len(r.separators) + 4*len(r.extents) + len(r.last),
	}
}

// blockOf returns the only block that may hold a key.
func (r *run) blockOf(key []byte) int {
	return sort.Search(len(r.blocks)-1, func(i int) bool {
		return bytes.Compare(r.separators[r.blocks[i].separator:r.blocks[i+1].separator], key) > 0
	})
}

func (r *run) startOf(block int) int {
	if block == 0 {
		return 0
	}
	return int(r.blocks[block-1].end)
}

// A blockReader keeps the blocks that it last read from the disk.
type blockReader struct {
	buffer []byte
	// first and end are the numbers of the blocks that the buffer holds.
	first, end int
}

// maxReadAhead is in blocks. A reader comes to it by doubling, so a short scan reads little that it does not need.
const maxReadAhead = 16

// read returns a block's entries. Until it is reset, the reader must stay with one run and go forwards.
func (b *blockReader) read(r *run, i int, disk *Disk) ([]byte, error) {
	from, to := r.startOf(i), r.startOf(i+1)
	if r.data != nil {
		return r.data[from:to], nil
	}
	if i >= b.end {
		b.first, b.end = i, min(i+min(max(2*(b.end-b.first), 1), maxReadAhead), len(r.blocks))
		size := r.startOf(b.end) - from
		b.buffer = slices.Grow(b.buffer[:0], size)[:size]
		if err := disk.read(r.extents, from, b.buffer); err != nil {
			return nil, err
		}
	}
	block := b.buffer[from-r.startOf(b.first):][:to-from]
	entries := block[:len(block)-crc32.Size]
	if crc32.Checksum(entries, castagnoli) != binary.BigEndian.Uint32(block[len(entries):]) {
		return nil, disk.lost(errChecksum)
	}
	return entries, nil
}

func (b *blockReader) reset() { b.first, b.end = 0, 0 }

type entry struct {
	shared        int
	kind          kind
	suffix, value []byte
}

// cut takes the first entry from a block.
func (e *entry) cut(block []byte) (rest []byte) {
	shared, suffix, value, at := uint64(block[0]), uint64(block[1]), uint64(block[2]), 3
	if shared|suffix|value >= 0x80 {
		at = 0
		for _, length := range [...]*uint64{&shared, &suffix, &value} {
			n, size := binary.Uvarint(block[at:])
			*length, at = n, at+size
		}
	}
	middle := at + int(suffix>>2)
	end := middle + int(value)
	e.shared, e.kind, e.suffix, e.value = int(shared), kind(suffix&3), block[at:middle], block[middle:end:end]
	return block[end:]
}

// find builds no key. It only follows how much of the wanted one the entries have matched.
func (e *entry) find(block, key []byte) bool {
	for matched := 0; len(block) > 0; {
		block = e.cut(block)
		if e.shared > matched {
			continue
		} else if e.shared < matched {
			return false
		}
		n := sharedLength(e.suffix, key[matched:])
		if order := bytes.Compare(e.suffix[n:], key[matched+n:]); order >= 0 {
			return order == 0
		}
		matched += n
	}
	return false
}

// A runWriter takes entries in order.
type runWriter struct {
	toDisk, filtered bool
	// atBottom says that there is nothing older, so nothing to delete.
	atBottom bool

	data, separators, last []byte
	blocks                 []block
	hashes                 []uint64
	blockStart, entries    int
}

var idleWriters = sync.Pool{New: func() any { return new(runWriter) }}

func (w *runWriter) add(key []byte, kind kind, value []byte) {
	if w.atBottom && kind == deleteKind {
		return
	}
	shared := 0
	if len(w.data) > w.blockStart {
		shared = sharedLength(w.last, key)
	} else if w.entries > 0 {
		w.separators = append(w.separators, Separator(w.last, key)...)
	}
	data := binary.AppendUvarint(w.data, uint64(shared))
	data = binary.AppendUvarint(data, uint64(len(key)-shared)<<2|uint64(kind))
	data = binary.AppendUvarint(data, uint64(len(value)))
	w.data = append(append(data, key[shared:]...), value...)
	w.last, w.entries = append(w.last[:shared], key[shared:]...), w.entries+1
	if w.filtered {
		w.hashes = append(w.hashes, xxhash.Sum64(key))
	}
	if size := len(w.data) - w.blockStart; size >= diskBlock || !w.toDisk && size >= memoryBlock {
		w.endBlock()
	}
}

func (w *runWriter) endBlock() {
	if w.toDisk {
		w.data = binary.BigEndian.AppendUint32(w.data, crc32.Checksum(w.data[w.blockStart:], castagnoli))
	}
	w.blocks, w.blockStart = append(w.blocks, block{uint32(len(w.data)), uint32(len(w.separators))}), len(w.data)
}

// finish returns nil if there were no entries, and leaves the writer ready for another run.
func (w *runWriter) finish(store func(data []byte) ([]uint32, error)) (r *run, err error) {
	if w.entries == 0 {
		return nil, nil
	}
	if len(w.data) > w.blockStart {
		w.endBlock()
	}
	r = &run{
		blocks: slices.Clone(w.blocks), separators: bytes.Clone(w.separators), filter: newFilter(w.hashes, runBits),
		last: bytes.Clone(w.last), size: len(w.data), entries: w.entries,
	}
	if w.toDisk {
		r.extents, err = store(w.data)
	} else {
		r.data = bytes.Clone(w.data)
	}
	w.reset()
	return r, err
}

func (w *runWriter) reset() {
	w.data, w.separators, w.last, w.blocks, w.hashes = w.data[:0], w.separators[:0], w.last[:0], w.blocks[:0], w.hashes[:0]
	w.blockStart, w.entries = 0, 0
}

package lsm

// A filter is a Bloom filter that keeps all of a key's bits in one word, so that asking costs one cache
// miss. It wrongly admits about one key in a hundred. The nil filter admits all.
type filter []uint64

// These are bits for each key. A shard's filter has room for the keys that come before it is made again.
const runBits, shardBits = 12, 15

func newFilter(hashes []uint64, bitsPerKey int) filter {
	if len(hashes) == 0 {
		return nil
	}
	f := make(filter, len(hashes)*bitsPerKey/64+1)
	f.add(hashes)
	return f
}

func (f filter) add(hashes []uint64) {
	if f == nil {
		return
	}
	for _, hash := range hashes {
		*f.word(hash) |= bitsOf(hash)
	}
}

func (f filter) size() int { return 8 * len(f) }

func (f filter) admits(hash uint64) bool { return f == nil || bitsOf(hash)&^*f.word(hash) == 0 }

func (f filter) word(hash uint64) *uint64 { return &f[(hash>>32)*uint64(len(f))>>32] }

func bitsOf(hash uint64) uint64 {
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

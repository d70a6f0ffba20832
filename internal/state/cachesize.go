package state

import (
	"math"
	"time"
	"unsafe"
)

const (
	// minCache is what a table may keep decoded, however little it is used again. It is some thousands of entries.
	minCache = 1 << 20
	// An entry of largeEntry bytes is little smaller when it is encoded, and costly to decode. So it stays
	// in the cache for as long as the budget allows, and only its changes are logged.
	largeEntry = 2 << 10
	// decodedRatio and pointedTo stand for what a decoded entry takes beyond its encoding and its struct.
	decodedRatio, pointedTo = 2, 96
	// Decoding an entry and encoding it again takes a microsecond or two. A table that does so every busyPace, for
	// busyTurns times its keys, spends much of a core on it. Its cache may then grow to hold all of it.
	busyTurns, busyPace = 2, 20 * time.Microsecond
)

// A cacheSize estimates the memory of a table's decoded entries, and says how much of that is worth having.
type cacheSize struct {
	overhead int
	// average stands for the entries that have yet to be encoded.
	average               int
	small, large, unsized struct{ entries, bytes int }
	dirty                 int
	// limit is for the entries that are not large.
	limit int
	// pinned is the cost of one large entry that is in use. The budget leaves it out, since each use would need it back.
	pinned int

	decoded int
	since   time.Time
}

func newCacheSize[K comparable, V any]() cacheSize {
	var e Entry[K, V]
	inMap := 2 * (unsafe.Sizeof(e.Key) + 4)
	return cacheSize{overhead: int(unsafe.Sizeof(e)+inMap) + pointedTo, limit: minCache}
}

func (c *cacheSize) count(size int32, n int) {
	class := &c.small
	if size == 0 {
		class = &c.unsized
	} else if size >= largeEntry {
		class = &c.large
	}
	class.entries, class.bytes = class.entries+n, class.bytes+n*int(size)
}

func (c *cacheSize) cost(size int32) int {
	if size == 0 {
		return c.overhead + decodedRatio*c.average
	}
	return c.overhead + decodedRatio*int(size)
}

func (c *cacheSize) cachedSmall() int {
	return c.small.entries*c.overhead + decodedRatio*c.small.bytes + c.unsized.entries*c.cost(0)
}

func (c *cacheSize) cached() int {
	return c.cachedSmall() + max(c.large.entries*c.overhead+decodedRatio*c.large.bytes-c.pinned, 0)
}

// isOverfull says that there is no room for so many more entries. An eviction goes through the large ones too, so they put it off.
func (c *cacheSize) isOverfull(more, keys int) bool {
	size := c.cachedSmall() + more*c.cost(0) - c.large.entries*c.overhead
	if size <= c.limit {
		return false
	}
	now := time.Now()
	isRecent := now.Sub(c.since) < time.Second+time.Duration(c.decoded)*busyPace
	isBusy := isRecent && c.decoded > busyTurns*keys
	if isBusy {
		c.limit = max(c.limit, 2*keys*c.cost(0))
	}
	if isBusy || !isRecent {
		c.decoded, c.since = 0, now
	}
	return size > c.limit
}

// AreMany says that so many entries would more than fill the smallest cache.
func (c *cacheSize) AreMany(entries int) bool { return entries*c.cost(0) > 4*minCache }

// KeepDecoded lets the cache take whatever the budget allows.
func (c *cacheSize) KeepDecoded() { c.limit = math.MaxInt }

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
	// Once keys are read back because they are due, all the others will be too, so those count for more.
	wakeWeight = 8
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
	// reserved is how many entries the limit leaves out.
	reserved int
	// pinned is the cost of one large entry that is in use. The budget leaves it out, since each use would need it back.
	pinned int

	decoded int
	since   time.Time

	// Values grow unseen until they are encoded, so that is done again when there have been weighAt touches.
	touches, weighAt int
	// unseen is the growth beyond the usual cost that has been reported since then.
	unseen int
	// thrashed counts the bytes that have been decoded, and thrashedFor the uses that they were for.
	thrashed, thrashedFor int
}

func newCacheSize[K comparable, V any]() cacheSize {
	var e Entry[K, V]
	inMap := 2 * (unsafe.Sizeof(e.Key) + 4)
	return cacheSize{overhead: int(unsafe.Sizeof(e)+inMap) + pointedTo, limit: minCache, weighAt: firstWeighing}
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

const firstWeighing, maxWeighing = 16, 256 << 10

// noteWeighed sets the next weighing for when the entries may have grown unseen by some room, at the last rate.
func (c *cacheSize) noteWeighed(surprise, room int) {
	if surprise > room/4 {
		c.weighAt = max(int(float64(c.touches)*float64(room)/float64(surprise)), firstWeighing)
	} else {
		c.weighAt = max(c.weighAt, 4*c.touches)
	}
	c.weighAt, c.touches, c.unseen = min(c.weighAt, max(maxWeighing, 16*c.small.entries)), 0, 0
}

// isThrashing says, now and then, that each record or result has needed a great many bytes decoded.
func (c *cacheSize) isThrashing(decoded, uses int) bool {
	const sample, perUse = 64 << 20, 16 << 10
	if c.thrashed, c.thrashedFor = c.thrashed+decoded, c.thrashedFor+uses; c.thrashed < sample {
		return false
	}
	defer func() { c.thrashed, c.thrashedFor = 0, 0 }()
	return c.thrashed > perUse*c.thrashedFor
}

// isOverfull says that there is no room for so many more entries. An eviction goes through the large ones too, so they put it off.
func (c *cacheSize) isOverfull(more, keys int) bool {
	size := c.cachedSmall() + (more-c.reserved)*c.cost(0) - c.large.entries*c.overhead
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

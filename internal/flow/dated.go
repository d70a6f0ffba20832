package flow

import "github.com/sluice/sluice/source"

// A DatedLane knows how far behind it is in time. Only its own goroutine may ask.
type DatedLane interface {
	// StoredUpTo is a time in Unix milliseconds, before which nothing that is still to be fed was stored. It is 0 if there is no news.
	StoredUpTo() int64
}

func (l *sourceLane[T]) StoredUpTo() int64     { return storedUpTo(&l.fetched, l.fed) }
func (u *shuffleLane[K, T]) StoredUpTo() int64 { return storedUpTo(&u.fetched, u.fed) }

func storedUpTo[T any](b *source.Batch[T], fed int) int64 {
	switch {
	case fed < min(len(b.Values), len(b.Stored)):
		return b.Stored[fed]
	case !b.Drained.IsZero():
		return b.Drained.UnixMilli()
	case len(b.Stored) > 0:
		return b.Stored[len(b.Stored)-1]
	}
	return 0
}

package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/source"
)

// maxSenders bounds what a checkpoint keeps for one split. Those that have been silent longest are forgotten.
const maxSenders = 1024

// LastStamp is the last stamp of one sender.
type LastStamp struct {
	Number int64 `json:"number"`
	Offset int64 `json:"offset"`
}

// repeats knows the senders of a split, as far as it has been fetched and as far as it has been fed in.
type repeats struct {
	fetched map[uint64]int64
	fed     map[uint64]LastStamp
	waiting []source.Stamp
}

func newRepeats(saved map[uint64]LastStamp) repeats {
	r := repeats{fetched: map[uint64]int64{}, fed: map[uint64]LastStamp{}}
	for sender, last := range saved {
		r.fetched[sender], r.fed[sender] = last.Number, last
	}
	return r
}

func (r *repeats) save() map[uint64]LastStamp { return maps.Clone(r.fed) }

func dropRepeats[T any](r *repeats, b *source.Batch[T]) {
	var repeated []int64
	r.waiting = slices.DeleteFunc(b.Stamps, func(s source.Stamp) bool {
		last, known := r.fetched[s.Sender]
		if known && s.Number <= last {
			repeated = append(repeated, s.Offset)
			return true
		}
		r.fetched[s.Sender] = s.Number
		return false
	})
	if len(repeated) == 0 {
		return
	}
	isRepeat := func(offset int64) bool {
		_, found := slices.BinarySearch(repeated, offset)
		return found
	}
	b.Bad = slices.DeleteFunc(b.Bad, func(bad source.BadMessage) bool { return isRepeat(bad.Offset) })
	gone := func(row int) bool { return isRepeat(b.Offsets[row]) }
	b.Values, b.Stored, b.Bodies = deleteRows(b.Values, gone), deleteRows(b.Stored, gone), deleteRows(b.Bodies, gone)
	b.Offsets = slices.DeleteFunc(b.Offsets, isRepeat)
}

func deleteRows[T any](column []T, gone func(row int) bool) []T {
	kept := 0
	for row, value := range column {
		if !gone(row) {
			column[kept] = value
			kept++
		}
	}
	return slices.Delete(column, kept, len(column))
}

// passTo counts the messages before an offset as fed in.
func (r *repeats) passTo(offset int64) {
	for ; len(r.waiting) > 0 && r.waiting[0].Offset < offset; r.waiting = r.waiting[1:] {
		s := r.waiting[0]
		r.fed[s.Sender] = LastStamp{s.Number, s.Offset}
	}
	for len(r.fed) > maxSenders {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(r.fed)), func(a, b uint64) int { return cmp.Compare(r.fed[a].Offset, r.fed[b].Offset) })
		delete(r.fed, oldest)
		if !slices.ContainsFunc(r.waiting, func(s source.Stamp) bool { return s.Sender == oldest }) {
			delete(r.fetched, oldest)
		}
	}
}

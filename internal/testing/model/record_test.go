package model

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/internal/state"
)

// A record is the type of every stream, so that any stage can follow any other.
type record struct {
	Key, N int
	// Note spells out a result, so that a change anywhere reaches the sinks.
	Note     string
	At       int64   // only in a source
	Estimate float64 // only from a sketch
}

// String is short, or notes would grow with every stage.
func (r record) String() string { return fmt.Sprintf("%d/%d/%04x", r.Key, r.N, hash(r.Note)&0xffff) }

// result has few values of N, so that they tie.
func result(key int, parts ...any) record {
	note := fmt.Sprintf("%v", any(parts))
	return record{Key: key, N: hash(note)%41 - 20, Note: note}
}

func hash(parts ...any) int {
	h := fnv.New64a()
	fmt.Fprintln(h, parts...)
	return int(h.Sum64() * 0x9e3779b97f4a7c15 >> 34)
}

// A place is where a message is stored.
type place struct {
	source        string
	queue, offset int
}

// An item is a record as the model sees it.
type item struct {
	record
	time int64
	// watermark is that of the record's own queue, just before it.
	watermark int64
	place     // zero for a computed record
	// births numbers the record among the results of each call of FlatMap or Process that led to it.
	births []int
	// onRight marks the side within a window join.
	onRight bool
	// An estimate must be near one of the truths, to within a share of it.
	truths    []float64
	tolerance float64
}

const noWatermark = math.MinInt64

func computed(r record, time int64) item { return item{record: r, time: time, watermark: noWatermark} }

func (i item) with(r record) item {
	i.record = r
	return i
}

// child is one of the results that a call made of an item.
func (i item) child(number int, r record) item {
	if i.source != "" {
		i.births = append(slices.Clone(i.births), number)
	}
	return i.with(r)
}

func (i item) behindItsQueue() bool { return i.time < i.watermark }

// turn is the item's time, or its queue's watermark if that is later.
func (i item) turn() int64 { return max(i.time, i.watermark) }

var contents, _ = state.NewCodec[record]()

// inTimeOrder is the order in which a stage in time order takes the items, and inEventOrder that of their own times.
func inTimeOrder(items []item) []item  { return sortedBy(item.turn, items) }
func inEventOrder(items []item) []item { return sortedBy(func(i item) int64 { return i.time }, items) }

func sortedBy(time func(item) int64, items []item) []item {
	return slices.SortedStableFunc(slices.Values(items), func(a, b item) int {
		order := cmp.Or(cmp.Compare(time(a), time(b)), cmp.Compare(a.source, b.source), cmp.Compare(a.queue, b.queue),
			cmp.Compare(a.offset, b.offset), slices.Compare(a.births, b.births))
		if order != 0 {
			return order
		}
		return contents.Compare(a.record, b.record)
	})
}

func divide[T any](all []T, matches func(T) bool) (matching, rest []T) {
	for _, one := range all {
		if matches(one) {
			matching = append(matching, one)
		} else {
			rest = append(rest, one)
		}
	}
	return matching, rest
}

// byKey keeps the order within each key.
func byKey(items []item) (groups [][]item) {
	for len(items) > 0 {
		var group []item
		key := items[0].Key
		group, items = divide(items, func(i item) bool { return i.Key == key })
		groups = append(groups, group)
	}
	return groups
}

type dice struct{ *rand.Rand }

func newDice(seed, stream int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), uint64(stream)))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// length is in milliseconds, and often so short that records fall on its bounds.
func (d dice) length() int64 { return 1 + d.Int64N(pick(d, int64(4), 20, 100)) }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

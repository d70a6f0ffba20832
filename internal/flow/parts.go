package flow

import (
	"context"
	"iter"
	"slices"

	"github.com/sluice/sluice/internal/panics"
)

// A Parted reader's split is made of numbered parts, such as files, that may overlap in time. Each part has a
// watermark of its own. The records of one batch belong to one part.
type Parted[T any] interface {
	// Part is that of the last batch. Before the first, it is that of the record before the reader's offset.
	Part() int
	// Firsts yields the parts with higher numbers, in order, each with its first record. That is nil if it is not known.
	Firsts(ctx context.Context) iter.Seq2[int, *T]
}

// parts keeps the time of a split's parts. Its zero value is for a split that has none.
type parts struct {
	current int
	// paused holds the latest event time of each part that the reader has left.
	paused map[int]int64
	// floors lists the parts to come, each with the lowest watermark that it or a later one will have.
	floors []floor
}

type floor struct {
	part      int
	watermark int64
}

// limit keeps a split's watermark below what the parts to come may hold.
func (p *parts) limit(watermark int64) int64 {
	if len(p.floors) == 0 {
		return watermark
	}
	return min(watermark, p.floors[0].watermark)
}

// enterPart gives the lane the clock of the part that it has just fetched from.
func (l *sourceLane[T]) enterPart(ctx context.Context) {
	p, part := &l.parts, l.parted.Part()
	if p.paused == nil {
		p.paused, p.floors = map[int]int64{}, l.findFloors(ctx)
	}
	if part != p.current {
		latest, found := p.paused[part]
		if !found {
			latest = MinWatermark
		}
		p.paused[p.current] = l.watermarks.latest
		p.current, l.watermarks.latest = part, latest
	}
	for len(p.floors) > 0 && p.floors[0].part <= part {
		p.floors = p.floors[1:]
	}
}

func (l *sourceLane[T]) findFloors(ctx context.Context) (floors []floor) {
	for part, first := range l.parted.Firsts(ctx) {
		floors = append(floors, floor{part, l.watermarkAfter(first)})
	}
	lowest := MaxWatermark
	for i := range slices.Backward(floors) {
		lowest = min(lowest, floors[i].watermark)
		floors[i].watermark = lowest
	}
	return floors
}

// watermarkAfter is that of a part after its first record. A bad record is reported when its turn comes.
func (l *sourceLane[T]) watermarkAfter(first *T) int64 {
	watermark := MinWatermark
	if first == nil {
		return watermark
	}
	_ = panics.Call(func() error {
		at, err := l.conn.timeOf(*first)
		if err == nil && checkEventTime(at) == nil && at.Before(l.in.Now()) {
			watermark = l.watermarks.watermarkAt(at.UnixMilli())
		}
		return err
	})
	return watermark
}

package table

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// dated tells every key group the newest time of each batch. The watermark of an input that ends leaps past all
// times, from a point that depends on how the input was read, so the rows that then expire go by this.
func dated(updates flow.Stream[Update], name string) flow.Stream[Update] {
	return flow.AddStateless(updates, name, func(in *flow.Instance, batch flow.Batch[Update], result *flow.Batch[Update], _ flow.Output[Update]) error {
		newest, now := -1, in.Now().UnixMilli()
		for i, meta := range batch.Meta {
			// One row from the future must not delete all the others.
			result.Add(batch.Values[i], meta)
			if meta.Time <= now && (newest < 0 || meta.Time > batch.Meta[newest].Time) {
				newest = i
			}
		}
		if newest >= 0 {
			for _, key := range KeysOfAllGroups() {
				result.Add(Update{Key: key, Stamp: Stamp{Dates: true}}, batch.Meta[newest])
			}
		}
		return nil
	})
}

func (p *latest) date(group state.Group, at int64) error {
	if own := &p.groups.all[group]; at > max(own.newest, p.watermark) {
		own.newest = at
		return p.groups.save(group)
	}
	return nil
}

func (p *latest) Resume(watermark int64) {
	p.holder.Resume(watermark)
	if watermark != flow.MaxWatermark {
		p.watermark = watermark
	}
}

func (p *latest) Advance(progress flow.Progress) error {
	hasEnded := progress.Watermark == flow.MaxWatermark
	if !hasEnded {
		p.watermark = max(p.watermark, progress.Watermark)
	}
	for group := 0; group < state.Groups && p.Lifetime > 0; group++ {
		switch own := &p.groups.all[group]; {
		case own.newest == 0:
		case hasEnded:
			p.watermark = max(p.watermark, own.newest)
		case own.newest <= p.watermark:
			own.newest = 0
			if err := p.groups.save(state.Group(group)); err != nil {
				return err
			}
		}
	}
	p.isHolding = p.isHolding || p.entries.Earliest(state.EventTime) < p.watermark
	return p.holder.Advance(progress)
}

func (p *latest) expire(i int32) (yield bool, _ error) {
	e := &p.entries.At(i).Value
	err := p.show(i, Image{}, flow.ComputedAt(p.timeOf(e.changed+e.lifetime)))
	p.entries.Remove(i)
	return false, err
}

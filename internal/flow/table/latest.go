package table

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// An Update sets or deletes a key's row. It is part of the shuffle's format.
type Update struct {
	Key, Kept, Passed string
	Stamp             Stamp
}

func (u *Update) image() Image { return Image{!u.Stamp.Deletes, u.Kept, u.Passed} }

// Latest describes a stage that finds the last update of each key, and passes on the changes.
type Latest struct {
	Name, Signature string
	Ordering        Ordering
	// Nets holds changes until the cut, and passes on one for each key.
	Nets bool
	// KeepsAll says that nothing is only passed on, so that a row which stays as it is makes no change.
	KeepsAll bool
	// Mirrors is for a target that may have rows of its own, so a key that is not known is deleted there too.
	Mirrors bool
	// Numbers gives changes a sequence.
	Numbers bool
	// Lifetime, unless it is 0, deletes a row so long after its last update.
	Lifetime time.Duration
	// Copy, if set, makes this a broadcast stage, and returns an empty copy of its table.
	Copy func() Copy
}

// A Copy is a broadcast table in a worker's memory.
type Copy interface {
	Set(key string, row Image) error
	// Publish shows the rows as they are now.
	Publish()
}

// Add returns the changes.
func (spec Latest) Add(updates flow.Stream[Update]) flow.Stream[Change] {
	key := func(u Update) string { return u.Key }
	if spec.Lifetime > 0 && updates.Graph().MayEnd() {
		updates = dated(updates, spec.Name+" (times)")
	}
	if spec.Copy != nil {
		key = func(Update) string { return "" }
	}
	return flow.AddKeyed(flow.Keyed[string, Update]{Stream: updates, Key: key}, flow.KeyedSpec[string, Update, Change]{
		Name: spec.Name, IsTable: true, IsBroadcast: spec.Copy != nil, AwaitsTime: spec.Lifetime > 0,
		Signature: fmt.Sprintf("latest rows by %s %q", [...]string{"arrival", "version", "origin"}[spec.Ordering], spec.Signature),
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[string], out *flow.Outlet[Update, Change]) flow.Partition[string, Update] {
			p := &latest{Latest: spec, holder: newHolder(in, backend, keys, out, spec.form(), (*latestRow).due), groups: newGroupStates(backend), watermark: flow.MinWatermark}
			if spec.Copy != nil && in.Publishes() {
				p.copy = spec.Copy()
			}
			return p
		},
	})
}

// latest is one partition.
type latest struct {
	Latest
	holder[latestRow, Update, Change]
	groups *groupStates
	copy   Copy
	// watermark is the time by which rows expire.
	watermark int64
}

func (p *latest) Process(batch *flow.KeyedBatch[string, Update]) (err error) {
	for _, row := range batch.Rows {
		u, meta, group := &batch.Values[row], &batch.Meta[row], batch.Groups[row]
		switch {
		case u.Stamp.Truncates:
			p.isHolding, err = true, p.groups.truncate(group, orderOf(u.Stamp.Version, meta))
		case u.Stamp.Dates:
			err = p.date(group, meta.Time)
		default:
			err = p.update(u, meta, group)
		}
		if err = cmp.Or(err, p.backend.Trim()); err != nil {
			return err
		}
	}
	return p.endBatch()
}

func (p *latest) update(u *Update, meta *flow.Meta, group state.Group) error {
	place := orderOf(u.Stamp.Version, meta)
	if floor := p.groups.all[group].floor; floor != nil && place.isBefore(floor) {
		return nil
	}
	i, isNew, err := p.enter(u.Key, group)
	if err != nil {
		return err
	}
	e, next, counts := &p.entries.At(i).Value, u.image(), true
	switch p.Ordering {
	case ByVersion:
		if !isNew && place.isBefore(&e.order) {
			return nil
		}
		e.order = place
	case ByOrigin:
		next, counts = e.resolve(u)
	}
	if p.Lifetime > 0 {
		e.changed, e.lifetime = max(meta.Time, e.changed), p.Lifetime.Milliseconds()
	}
	if counts && (next.Exists || e.current().Exists || isNew && p.Mirrors) {
		err = p.change(i, next, meta)
	}
	p.store(i)
	return err
}

// resolve shows the row of one origin until that deletes it, and meanwhile keeps those of the others.
func (e *latestRow) resolve(u *Update) (next Image, counts bool) {
	switch origin := u.Stamp.Origin; {
	case e.current().Exists && origin != e.origin:
		e.others = slices.DeleteFunc(e.others, func(other Update) bool { return other.Stamp.Origin == origin })
		if !u.Stamp.Deletes {
			e.others = append(e.others, *u)
		}
		return next, false
	case !u.Stamp.Deletes:
		e.origin = origin
		return u.image(), true
	case len(e.others) > 0:
		last := e.others[len(e.others)-1]
		e.origin, e.others = last.Stamp.Origin, e.others[:len(e.others)-1]
		return last.image(), true
	}
	return next, e.current().Exists
}

func (p *latest) change(i int32, next Image, meta *flow.Meta) error {
	if !p.Nets {
		return p.show(i, next, *meta)
	}
	e := p.entries.At(i)
	if e.Value.held == nil {
		e.Value.held = new(heldRow)
		p.hold(len(e.Key) + len(next.Kept) + len(next.Passed))
	}
	*e.Value.held = heldRow{next, p.timeOf(meta.Time), meta.Offset, meta.Split}
	return nil
}

func (p *latest) show(i int32, next Image, meta flow.Meta) (err error) {
	e := p.entries.At(i)
	c := Change{Key: e.Key, Before: Image{Exists: e.Value.exists, Kept: e.Value.kept}, After: next}
	if p.KeepsAll && c.Before == c.After || !p.Mirrors && !c.Before.Exists && !c.After.Exists {
		return nil
	}
	e.Value.exists, e.Value.kept = next.Exists, next.Kept
	if p.Numbers {
		c.Sequence, err = p.groups.sequence(e.Group, p.in)
	} else if p.copy != nil {
		err = p.copy.Set(e.Key, next)
	}
	p.out.Results.Add(c, meta)
	return flow.InStage(p.Name, err)
}

// store keeps an entry that says something. A deleted key keeps its version, or an earlier update would bring it back.
func (p *latest) store(i int32) {
	e := p.entries.At(i)
	isNeeded := e.Value.exists && (!p.Mirrors || p.Ordering != ByArrival)
	if floor := p.groups.all[e.Group].floor; p.Ordering == ByVersion && (floor == nil || !e.Value.order.isBefore(floor)) {
		isNeeded = true
	}
	if isNeeded || e.Value.held != nil {
		p.entries.Changed(i, e.Value.due())
	} else {
		p.entries.Remove(i)
	}
}

func (p *latest) Restored() (isSettled bool, err error) {
	isSweeping, err := p.groups.load()
	isSettled, _ = p.holder.Restored()
	p.isHolding = !isSettled || isSweeping
	if p.copy == nil || err != nil {
		return !p.isHolding, err
	}
	for from := []byte(nil); ; {
		rows, err := p.entries.Rows(from)
		for i := 0; i < len(rows) && err == nil; i++ {
			e := &rows[i].Values[0]
			from, err = state.After(rows[i].Place), p.copy.Set(rows[i].Key, Image{Exists: e.exists, Kept: e.kept})
		}
		if err != nil {
			return false, flow.InStage(p.Name, err)
		} else if len(rows) == 0 {
			p.copy.Publish()
			return !p.isHolding, nil
		}
	}
}

func (p *latest) Settle() (done bool, _ error) {
	if !p.isHolding {
		return true, nil
	}
	p.groups.beginCut()
	yield, err := p.sweep()
	if !yield && err == nil {
		yield, err = p.eachDue(state.EventTime, p.watermark, p.expire)
	}
	if !yield && err == nil {
		yield, err = p.eachDue(state.WallClock, state.Never, p.release)
	}
	if !yield && err == nil && p.copy != nil {
		p.copy.Publish()
	}
	return p.endSettling(yield, err)
}

func (p *latest) release(i int32) (yield bool, _ error) {
	e := &p.entries.At(i).Value
	held := e.held
	e.held = nil
	err := p.show(i, held.Image, flow.Meta{Time: held.time, Watermark: flow.MinWatermark, Offset: held.offset, Split: held.split})
	p.store(i)
	return false, err
}

func (p *latest) Read(key string, group state.Group) (row string, found bool, _ error) {
	i, err := p.entries.Find(key, group)
	if i != state.None {
		row, found = p.entries.At(i).Value.kept, p.entries.At(i).Value.exists
	}
	return row, found, cmp.Or(err, p.backend.Trim())
}

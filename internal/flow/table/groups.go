package table

import (
	"cmp"
	"strconv"
	"sync"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// KeysOfAllGroups returns a key in each key group, by which an update can be sent there.
var KeysOfAllGroups = sync.OnceValue(func() (keys [state.Groups]string) {
	for n, left := 0, state.Groups; left > 0; n++ {
		if key := strconv.Itoa(n); keys[state.GroupOfText(key)] == "" {
			keys[state.GroupOfText(key)], left = key, left-1
		}
	}
	return keys
})

// A groupState is what a [Latest] stage knows of a whole key group, which is what moves when a job is scaled.
type groupState struct {
	// floor is the latest truncation. Sweep is the place from which rows before it are still to be deleted, if any are.
	floor *order
	sweep []byte
	// sequence is that of the last changes.
	sequence int64
	// newest is the highest event time that has been read, while that is ahead of the watermark. It is 0 otherwise.
	newest int64
}

// groupStates keeps them all at hand, and writes each change through.
type groupStates struct {
	all      [state.Groups]groupState
	numbered [state.Groups]bool // in this cut
	backend  *state.Backend
	saved    *state.DueMap[string, groupState]
}

func newGroupStates(backend *state.Backend) *groupStates {
	form := state.Form[groupState]{
		Write: func(w *state.Writer, g *groupState) {
			w.Int(g.sequence)
			w.Int(g.newest)
			w.Bytes(g.sweep)
			if g.floor != nil {
				g.floor.write(w)
			}
		},
		Read: func(r *state.Reader, g *groupState) {
			g.sequence, g.newest, g.sweep = r.Int(), r.Int(), append([]byte(nil), r.Bytes()...)
			if r.More() {
				g.floor = new(order)
				g.floor.read(r)
			}
		},
	}
	return &groupStates{backend: backend, saved: state.NewDueMap(backend, textCodec, form, func(*groupState) state.Times { return due(false, 0) })}
}

func (g *groupStates) load() (isSweeping bool, _ error) {
	for group, key := range KeysOfAllGroups() {
		if i, err := g.saved.Find(key, state.Group(group)); err != nil {
			return false, err
		} else if i != state.None {
			g.all[group] = g.saved.At(i).Value
			isSweeping = isSweeping || g.all[group].sweep != nil
		}
	}
	return isSweeping, nil
}

func (g *groupStates) save(group state.Group) error {
	key := KeysOfAllGroups()[group]
	i, err := g.saved.Find(key, group)
	if err != nil {
		return err
	} else if i == state.None {
		i = g.saved.Add(key, group)
	}
	if own := g.all[group]; own.floor == nil && own.sequence == 0 && own.newest == 0 {
		g.saved.Remove(i)
	} else {
		g.saved.At(i).Value = own
		g.saved.Changed(i, due(false, 0))
	}
	return nil
}

func (g *groupStates) truncate(group state.Group, at order) error {
	own := &g.all[group]
	if own.floor != nil && !own.floor.isBefore(&at) {
		return nil
	}
	own.floor, own.sweep = &at, []byte{byte(group)}
	return g.save(group)
}

func (g *groupStates) beginCut() { g.numbered = [state.Groups]bool{} }

// sequence is the clock in microseconds, unless the group's last owner had a clock that was further on.
func (g *groupStates) sequence(group state.Group, in *flow.Instance) (_ int64, err error) {
	if !g.numbered[group] {
		g.numbered[group], g.all[group].sequence = true, max(in.Now().UnixMicro(), g.all[group].sequence+1)
		err = g.save(group)
	}
	return g.all[group].sequence, err
}

// sweep deletes the rows that were truncated.
func (p *latest) sweep() (yield bool, err error) {
	for group := range state.Group(state.Groups) {
		for own := &p.groups.all[group]; own.sweep != nil; {
			if yield, err = p.sweepSome(group, own); yield || err != nil {
				return yield, err
			}
		}
	}
	return false, nil
}

func (p *latest) sweepSome(group state.Group, own *groupState) (yield bool, _ error) {
	rows, err := p.entries.Rows(own.sweep)
	own.sweep = nil
	for i := 0; i < len(rows) && err == nil && !yield; i++ {
		row := &rows[i]
		if row.Place[0] != byte(group) {
			own.sweep = nil
			break
		}
		if own.sweep = state.After(row.Place); row.Values[0].order.isBefore(own.floor) {
			err = p.sweepKey(row.Key, group, own.floor)
		}
		if err == nil {
			yield, err = p.step()
		}
	}
	return yield, cmp.Or(err, p.groups.save(group))
}

func (p *latest) sweepKey(key string, group state.Group, floor *order) error {
	i, _, err := p.enter(key, group)
	if err != nil {
		return err
	}
	if p.entries.At(i).Value.current().Exists {
		err = p.change(i, Image{}, new(flow.ComputedAt(p.timeOf(floor.time))))
	}
	p.store(i)
	return err
}

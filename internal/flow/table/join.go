package table

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A Side is one of the two tables of a join.
type Side uint8

// The sides.
const (
	Left Side = iota
	Right
)

func (s Side) other() Side { return 1 - s }

// A Member sets or deletes a row among those that a side has under the join's key, On. It is part of the shuffle's format.
type Member struct {
	// Key is empty if the side has one row for each key of the join.
	On, Key, Row string
	Side         Side
	Deletes      bool
}

// A Match sets or deletes a row of a join. One side may be missing.
type Match struct {
	On      string
	Sides   [2]Matched
	Deletes bool
}

// Matched is one side of a match.
type Matched struct {
	Exists   bool
	Key, Row string
}

// Join describes a stage that pairs the rows of two tables.
type Join struct {
	Name, Signature string
	// Outer says of each side whether its rows are passed on when they have no match.
	Outer [2]bool
	// Keyed says of each side whether its key is part of the result's.
	Keyed [2]bool
}

// Add returns the matches that change, at each cut.
func (spec Join) Add(members flow.Stream[Member]) flow.Stream[Match] {
	return flow.AddKeyed(flow.Keyed[string, Member]{Stream: members, Key: func(m Member) string { return m.On }}, flow.KeyedSpec[string, Member, Match]{
		Name: spec.Name, Signature: fmt.Sprintf("table join %v %v %q", spec.Outer, spec.Keyed, spec.Signature), IsTable: true,
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[string], out *flow.Outlet[Member, Match]) flow.Partition[string, Member] {
			form := state.Form[meeting]{Write: writeMeeting, Read: readMeeting}
			return &join{Join: spec, holder: newHolder(in, backend, keys, out, form, func(m *meeting) state.Times { return due(m.isHeld(), 0) }), index: state.NewIndex(backend)}
		},
	})
}

// A meeting is the rows of both sides under one key of the join.
type meeting struct {
	sides [2]side
	time  int64
	// from is the partner with which the first changed row goes on, after a pause.
	from string
}

type side struct {
	// rows each begin with a mark, since one that was deleted stays until its matches have been.
	rows state.Sorted
	// changed holds the keys of those whose matches are still to be passed on.
	changed state.Sorted
	live    int64
	// wasEmpty says that the other side's rows may have been passed on alone.
	wasEmpty bool
}

const liveMark, deletedMark = "+", "-"

func (m *meeting) isHeld() bool { return m.sides[Left].changed.Len()+m.sides[Right].changed.Len() > 0 }

func writeMeeting(w *state.Writer, m *meeting) {
	for i := range m.sides {
		m.sides[i].rows.Write(w)
	}
	if !m.isHeld() {
		return
	}
	for i := range m.sides {
		m.sides[i].changed.Write(w)
		w.Int(m.sides[i].live)
		w.Bool(m.sides[i].wasEmpty)
	}
	w.Int(m.time)
	w.Text(m.from)
}

func readMeeting(r *state.Reader, m *meeting) {
	for i := range m.sides {
		m.sides[i].rows.Read(r)
		m.sides[i].live = int64(m.sides[i].rows.Len())
	}
	if !r.More() {
		return
	}
	for i := range m.sides {
		m.sides[i].changed.Read(r)
		m.sides[i].live, m.sides[i].wasEmpty = r.Int(), r.Bool()
	}
	m.time, m.from = r.Int(), string(r.Bytes())
}

// join is one partition.
type join struct {
	Join
	holder[meeting, Member, Match]
	index *state.Index

	// These are of the entry in hand.
	*meeting
	owner             state.Owner
	changes, partners []state.Pair
}

func (p *join) take(i int32) {
	e := p.entries.At(i)
	p.meeting, p.owner = &e.Value, state.Owner{Index: p.index, Key: e.Key, Group: e.Group}
}

func (p *join) rows(s Side) state.SortedMap    { return p.owner.Map(&p.sides[s].rows, int(s)) }
func (p *join) changed(s Side) state.SortedMap { return p.owner.Map(&p.sides[s].changed, 2+int(s)) }

func (p *join) store(i int32) error {
	if p.sides[Left].rows.Len()+p.sides[Right].rows.Len() == 0 {
		p.entries.Remove(i)
	} else {
		p.entries.Changed(i, due(p.isHeld(), 0))
	}
	return p.index.Err
}

func (p *join) Process(batch *flow.KeyedBatch[string, Member]) error {
	for _, row := range batch.Rows {
		i, _, err := p.enter(batch.Keys[row], batch.Groups[row])
		if err != nil {
			return err
		}
		p.take(i)
		p.set(&batch.Values[row], batch.Meta[row].Time)
		if err := cmp.Or(p.store(i), p.backend.Trim()); err != nil {
			return err
		}
	}
	return p.endBatch()
}

func (p *join) set(m *Member, at int64) {
	was, next := deletedMark, deletedMark
	if !m.Deletes {
		next = liveMark + m.Row
	}
	p.rows(m.Side).Update(m.Key, func(row string, exists bool) (string, bool) {
		if exists {
			was = row
		}
		return next, exists || !m.Deletes
	})
	if was == next {
		return
	}
	if !p.isHeld() {
		p.time = flow.MinWatermark
		for s := range p.sides {
			p.sides[s].wasEmpty = p.sides[s].live == 0
		}
	}
	own := &p.sides[m.Side]
	if was == deletedMark {
		own.live++
	} else if m.Deletes {
		own.live--
	}
	p.hold(len(m.Key) + len(next))
	p.changed(m.Side).Put(m.Key, "")
	own.wasEmpty, p.time, p.from = own.wasEmpty || own.live == 0, max(p.time, p.timeOf(at)), ""
}

func (p *join) Settle() (done bool, _ error) {
	return p.endSettling(p.eachDue(state.WallClock, state.Never, p.release))
}

// chunk is how many rows are read at a time.
const chunk = 64

// release passes on the matches of a few changed rows. Right ones go first, so that a new order with its new items makes each match once.
func (p *join) release(i int32) (yield bool, err error) {
	p.take(i)
	s := Right
	if p.sides[Right].changed.Len() == 0 {
		s = Left
	}
	p.changes, _ = p.changed(s).From("", chunk, p.changes[:0])
	for _, changed := range p.changes {
		row, _ := p.rows(s).Get(changed.Key)
		if p.index.Err != nil {
			break
		}
		more := p.matchSome(s, state.Pair{Key: changed.Key, Value: row})
		if !more {
			p.changed(s).Delete(changed.Key)
		}
		if !more && row == deletedMark {
			p.rows(s).Delete(changed.Key)
		}
		if yield, err = p.spill(); more || yield || err != nil {
			break
		}
	}
	return yield, cmp.Or(err, p.store(i))
}

// matchSome pairs a changed row with its next few partners. It leaves out a live row's partner that has yet to have its own turn.
func (p *join) matchSome(s Side, own state.Pair) (more bool) {
	if p.from == "" {
		p.passAlone(s, own)
	}
	p.partners, more = p.rows(s.other()).From(p.from, chunk, p.partners[:0])
	p.steps += len(p.partners)
	for _, partner := range p.partners {
		isLive := own.Value != deletedMark
		if _, waits := p.changed(s.other()).Get(partner.Key); waits && isLive {
			continue
		}
		match := Match{Deletes: !isLive || partner.Value == deletedMark}
		match.Sides[s], match.Sides[s.other()] = matched(own), matched(partner)
		// The deletion comes first, since both may have one key.
		if match.Deletes {
			p.pass(match)
			p.passAlone(s.other(), partner)
		} else {
			p.passAlone(s.other(), partner)
			p.pass(match)
		}
	}
	if p.from = ""; more {
		p.from = p.partners[len(p.partners)-1].Key + "\x00"
	}
	return more
}

func matched(row state.Pair) Matched { return Matched{true, row.Key, row.Value[1:]} }

// passAlone sets or deletes the match that a row has when the other side is empty.
func (p *join) passAlone(s Side, row state.Pair) {
	if other := &p.sides[s.other()]; p.Outer[s] && other.wasEmpty {
		match := Match{Deletes: other.live > 0 || row.Value == deletedMark}
		match.Sides[s] = matched(row)
		p.pass(match)
	}
}

// pass replaces the last match if that has the same key.
func (p *join) pass(match Match) {
	match.On = p.owner.Key
	if results := p.out.Results.Values; len(results) > 0 && p.haveOneKey(&results[len(results)-1], &match) {
		results[len(results)-1] = match
		return
	}
	p.out.Results.Add(match, flow.ComputedAt(p.time))
}

func (p *join) haveOneKey(a, b *Match) bool {
	for s, isKeyed := range p.Keyed {
		if isKeyed && (a.Sides[s].Exists != b.Sides[s].Exists || a.Sides[s].Key != b.Sides[s].Key) {
			return false
		}
	}
	return a.On == b.On
}

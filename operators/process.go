package operators

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/pipelines"
)

// A Handler is the functions and state of [Process]. Calls for one key never overlap. A call that
// fails takes back what it emitted and what it did to state and timers.
type Handler[K comparable, T, U any] struct {
	// State lists all that the functions use. The use of any other stops the job.
	State    []State
	OnRecord func(c *Context[K, U], value T) error
	// OnTimer and OnClock are needed only for timers in event time and on the wall clock.
	OnTimer func(c *Context[K, U]) error
	OnClock func(c *Context[K, U]) error

	// onRecord stands in for OnRecord in Sluice's own operators, and borrows the record.
	onRecord func(c *Context[K, U], value *T) error
}

// Process calls a handler for each record, with the state and timers of the record's key.
//
// Records come as they arrive, unless the stream is [Keyed.InTimeOrder]. A timer then fires after every
// record up to its time, but also after some that are later. If the handler has OnTimer, a record is late
// when its own queue has passed its time, since a timer may have fired without it.
//
// The end of a bounded input fires all timers, those on the wall clock last. A timer that sets itself
// again must stop at some point, such as when its key has no state left.
func Process[K comparable, T, U any](in Keyed[K, T], name string, handler Handler[K, T, U]) pipelines.Stream[U] {
	return addProcess(in, name, traits[T]{signature: usersHandler}, handler)
}

const usersHandler = "process"

// traits are what sets Sluice's own operators apart from a user's handler.
type traits[T any] struct {
	signature string
	// timeless says that the only timer is at the input's end, so that no record is late.
	timeless bool
	// judgesLateness says that the handler's timers make no record late, and that it calls reportLate itself.
	judgesLateness bool
	// isUpdate, if set, picks out records that go before others of their time. In time order, any record that
	// is behind the watermark then takes its turn at the watermark, and the handler judges it.
	isUpdate func(T) bool
	recall   flow.Recall
	// read, if set, gives the saved row of the key that has been entered.
	read func(Scope) (row string, found bool, _ error)
}

func addProcess[K comparable, T, U any](in Keyed[K, T], name string, t traits[T], handler Handler[K, T, U]) pipelines.Stream[U] {
	graph := in.keyed.Graph()
	if onRecord := handler.OnRecord; onRecord != nil {
		handler.onRecord = func(c *Context[K, U], value *T) error { return onRecord(c, *value) }
	} else if handler.onRecord == nil {
		graph.Fail(name, errors.New("the handler has no OnRecord"))
	}
	variables, err := declare(handler.State)
	if err != nil && t.signature != usersHandler { // The names of an operator's own state would mean nothing to the user.
		err = nil
		for _, v := range variables {
			err = errors.Join(err, v.Err)
		}
	}
	graph.Fail(name, err)
	var line *timeline[K, T]
	if in.inTimeOrder {
		line = newTimeline[K](t.isUpdate)
		graph.Fail(name, line.variable.Err)
		variables = append(variables, line.variable)
	}
	hasTimers, expires := handler.OnTimer != nil && !t.timeless, false
	for _, v := range variables {
		t.signature, expires = t.signature+", "+v.Signature(), expires || v.TTL != 0
	}
	onlyExpires := handler.OnTimer == nil && handler.OnClock == nil && !slices.ContainsFunc(variables, func(v state.Variable) bool { return v.TTL == 0 })
	strict := in.inTimeOrder && t.isUpdate == nil || hasTimers && !t.judgesLateness
	return pipelines.Stream[U](flow.AddKeyed(in.keyed, flow.KeyedSpec[K, T, U]{
		Name: name, Signature: t.signature, AwaitsTime: in.inTimeOrder || hasTimers || expires, Recall: t.recall,
		Open: func(in *flow.Instance, backend *state.Backend, keys state.Codec[K], out *flow.Outlet[T, U]) flow.Partition[K, T] {
			slots := state.NewSlots(backend, keys, variables)
			slots.Undoable = graph.NeedsUndo()
			p := &process[K, T, U]{Handler: handler, stage: name, keys: keys, read: t.read, strict: strict, expires: expires, onlyExpires: onlyExpires, backend: backend, slots: slots, out: out, watermark: flow.MinWatermark, c: Context[K, U]{
				handle: slots.Handle(), scope: &slots.Scope, key: &slots.Key, in: in, results: &out.Results, watermark: flow.MinWatermark,
				hasTimer: handler.OnTimer != nil, hasClock: handler.OnClock != nil,
			}}
			if line != nil {
				p.held = line.open(backend, slots)
			}
			in.OnTick(p.tick)
			return p
		},
	}))
}

// declare sorts the variables, so that their order in the handler does not matter to saved state.
func declare(states []State) (variables []state.Variable, err error) {
	for _, s := range states {
		var v state.Variable
		if s != nil {
			v = s.declaration()
		}
		switch {
		case v.Name == "":
			return nil, errors.New("a piece of state has no name; make it with NewValue, NewList or NewMap")
		case slices.ContainsFunc(variables, func(other state.Variable) bool { return other.Name == v.Name }):
			err = errors.Join(err, fmt.Errorf("two pieces of state are named %q; give each its own name", v.Name))
		case v.Err != nil:
			err = errors.Join(err, fmt.Errorf("state %q: %w", v.Name, v.Err))
		}
		variables = append(variables, v)
	}
	slices.SortFunc(variables, func(a, b state.Variable) int { return cmp.Compare(a.Name, b.Name) })
	return variables, err
}

// process is one partition of a handler.
type process[K comparable, T, U any] struct {
	Handler[K, T, U]
	stage string
	keys  state.Codec[K]
	read  func(Scope) (row string, found bool, _ error)
	// strict says that every record which is behind the watermark is late.
	strict bool
	// expires says that some state does, and onlyExpires that there is no other, nor timers.
	expires, onlyExpires bool
	backend              *state.Backend
	held                 *state.Queue[keyedRecord[K, T]] // nil for the order of arrival
	slots                *state.Slots[K]
	out                  *flow.Outlet[T, U]
	c                    Context[K, U]

	// watermark is the stage's. The context's follows once all that is due by then has been done.
	watermark int64
	released  keyedRecord[K, T]
	last      lastTimers[K]
}

func (p *process[K, T, U]) Process(batch *flow.KeyedBatch[K, T]) error {
	place, entered := 0, false // a key stays entered for a run of its records
	err := batch.EachRange(p.c.in, p.stage, &place, func(end int) error {
		for ; place < end; place++ {
			row := batch.Rows[place]
			value, meta := &batch.Values[row], &batch.Meta[row]
			turn := max(meta.Time, meta.Watermark, p.watermark)
			if p.strict && meta.Time < turn {
				p.out.Late(*value, *meta, flow.Lateness{Deadline: meta.Time, Watermark: turn, Records: 1})
				continue
			}
			if p.held != nil {
				p.held.Push(batch.Groups[row], keyedRecord[K, T]{heldRecord[T]{*value, *meta, turn - meta.Time}, batch.Keys[row]})
				continue
			}
			if !entered || p.slots.Key != batch.Keys[row] {
				if err := p.slots.Leave(); err != nil {
					return flow.Downstream(err)
				}
				if err := p.slots.Enter(batch.Keys[row], batch.Groups[row]); err != nil {
					return flow.Downstream(err)
				}
				entered = true
			}
			if err := p.callOnRecord(value, meta, turn); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = p.slots.Leave()
	}
	if err != nil {
		return err
	}
	return p.out.Send()
}

func (p *process[K, T, U]) callOnRecord(value *T, meta *flow.Meta, turn int64) error {
	p.c.deadline = flow.MaxWatermark
	err := p.call(meta, turn, meta.Time, func() error { return p.onRecord(&p.c, value) })
	if err == nil && p.c.deadline < turn {
		p.out.Late(*value, *meta, flow.Lateness{Deadline: p.c.deadline, Watermark: turn, Records: 1})
	}
	return err
}

// call runs one of the handler's functions for the key that has been entered, wholly or not at all.
func (p *process[K, T, U]) call(meta *flow.Meta, turn, earliestTimer int64, function func() error) error {
	emitted, failed := len(p.out.Results.Values), true
	defer func() {
		if failed {
			p.out.Results.Truncate(emitted)
			p.slots.Undo()
		}
	}()
	p.slots.Commit()
	p.c.meta, p.c.turn, p.c.emitted, p.c.earliest, p.slots.Time = *meta, turn, 0, earliestTimer, meta.Time
	if p.expires {
		// What has expired by the watermark may or may not have been swept yet, so no call may see it.
		p.slots.Time = turn
	}
	if err := function(); err != nil {
		return err
	}
	failed = false
	return flow.Downstream(p.out.Spill())
}

package model

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/operators"
)

// A script is a handler whose calls do random things to state and timers, and emit what they then see.
type script struct {
	salt   int
	timers bool
	lives  lives
	fault  fault
}

// lives are how long each piece of state lasts, in milliseconds, or zero for ever.
type lives struct{ value, list, entry int64 }

type verb int

const (
	setValue verb = iota
	clearValue
	appendToList
	deleteFromList
	clearList
	setEntry
	deleteEntry
	clearMap
	report
	setTimer
	deleteTimer
)

type action struct {
	verb verb
	n    int
	at   int64 // for timers
}

const mapKeys = 5

// actions depend only on the call. A timer sets fewer than one other on average, so they die out.
func (s script) actions(r record, now int64) (all []action) {
	d := newDice(hash(r, now), s.salt)
	verbs := []verb{setValue, setValue, clearValue, appendToList, appendToList, appendToList, deleteFromList, setEntry, setEntry, setEntry, deleteEntry, report}
	if d.oneIn(4) {
		verbs = append(verbs, clearList, clearMap)
	}
	if s.timers {
		verbs = append(verbs, setTimer, setTimer, deleteTimer, deleteTimer)
	}
	for range d.IntN(7) {
		// Timers are on few instants, so that calls meet the same ones. Some of those have gone by.
		all = append(all, action{pick(d, verbs...), d.IntN(100), (now/8 + d.Int64N(5) - 1) * 8})
	}
	return append(all, action{verb: report})
}

// timerCall stands in for the record in a timer's call.
func timerCall(key int, at int64) record { return result(key, "timer", at) }

func (s script) handler() operators.Handler[int, record, record] {
	value, list, entries := operators.NewValue[int]("value"), operators.NewList[int]("list"), operators.NewMap[int, int]("map")
	if s.lives.value > 0 {
		value = value.Expiring(ms(s.lives.value))
	}
	if s.lives.list > 0 {
		list, entries = list.Expiring(ms(s.lives.list)), entries.Expiring(ms(s.lives.entry))
	}
	call := func(c *operators.Context[int, record], r record) error {
		now := c.Time().UnixMilli()
		for _, a := range s.actions(r, now) {
			switch a.verb {
			case setValue:
				value.Set(c, a.n)
			case clearValue:
				value.Clear(c)
			case appendToList:
				list.Append(c, a.n)
			case deleteFromList:
				list.DeleteFunc(c, func(n int) bool { return n%3 == a.n%3 })
			case clearList:
				list.Clear(c)
			case setEntry:
				entries.Set(c, a.n%mapKeys, a.n)
			case deleteEntry:
				entries.Delete(c, a.n%mapKeys)
			case clearMap:
				entries.Clear(c)
			case setTimer:
				c.SetTimer(time.UnixMilli(a.at))
			case deleteTimer:
				c.DeleteTimer(time.UnixMilli(a.at))
			case report:
				v, set := value.Get(c)
				entry, found := entries.Get(c, a.n%mapKeys)
				c.Emit(result(c.Key(), r, now, v, set, slices.Collect(list.All(c)), list.Len(c), maps.Collect(entries.All(c)), entries.Len(c), entry, found))
			}
		}
		return s.fault.check(r)
	}
	handler := operators.Handler[int, record, record]{State: []operators.State{value, list, entries}, OnRecord: call}
	if s.timers {
		handler.OnTimer = func(c *operators.Context[int, record]) error {
			return call(c, timerCall(c.Key(), c.Time().UnixMilli()))
		}
	}
	return handler
}

// A write is an element of state and the event time at which it was stored.
type write struct {
	n  int
	at int64
}

// A keyState is one key's state in the model. It keeps every write, and a read works out what still holds.
type keyState struct {
	value, list []write
	entries     [mapKeys][]write
	timers      []int64
}

// current returns the last value written, which lasts from the latest of the writes in event time.
func current(writes []write, life, now int64) (int, bool) {
	if len(alive(writes, life, now)) == 0 {
		return 0, false
	}
	return writes[len(writes)-1].n, true
}

func alive(writes []write, life, now int64) (values []int) {
	for _, w := range writes {
		if life == 0 || now < w.at+life {
			values = append(values, w.n)
		}
	}
	return values
}

func (m *keyState) call(s script, i item, earliestTimer int64) (out []item) {
	for _, a := range s.actions(i.record, i.time) {
		w, key := write{a.n, i.turn()}, a.n%mapKeys
		switch a.verb {
		case setValue:
			m.value = append(m.value, w)
		case clearValue:
			m.value = nil
		case appendToList:
			m.list = append(m.list, w)
		case deleteFromList:
			m.list = slices.DeleteFunc(m.list, func(w write) bool { return w.n%3 == a.n%3 })
		case clearList:
			m.list = nil
		case setEntry:
			m.entries[key] = append(m.entries[key], w)
		case deleteEntry:
			m.entries[key] = nil
		case clearMap:
			clear(m.entries[:])
		case setTimer:
			m.timers = append(m.timers, max(a.at, earliestTimer))
		case deleteTimer:
			m.deleteTimer(a.at)
		case report:
			v, set := current(m.value, s.lives.value, i.turn())
			list, entries := alive(m.list, s.lives.list, i.turn()), map[int]int{}
			for key, writes := range m.entries {
				if n, found := current(writes, s.lives.entry, i.turn()); found {
					entries[key] = n
				}
			}
			entry, found := entries[key]
			out = append(out, i.child(len(out), result(i.Key, i.record, i.time, v, set, list, len(list), entries, len(entries), entry, found)))
		}
	}
	return out
}

func (m *keyState) deleteTimer(at int64) {
	m.timers = slices.DeleteFunc(m.timers, func(timer int64) bool { return timer == at })
}

// runScript is the model of one key. It never makes a call that would fail, which so leaves no trace.
func (p *plan) runScript(stage string, s script, items []item) (out []item) {
	var m keyState
	for key := items[0].Key; len(items) > 0 || len(m.timers) > 0; {
		var (
			next          item
			earliestTimer int64
		)
		if len(m.timers) == 0 || len(items) > 0 && items[0].time <= slices.Min(m.timers) {
			next, earliestTimer, items = items[0], items[0].time, items[1:]
		} else {
			at := slices.Min(m.timers)
			m.deleteTimer(at)
			next, earliestTimer = computed(timerCall(key, at), at), at+1
			p.covers("timers in time order", 1)
		}
		if len(p.sift(stage, s.fault, []item{next})) == 0 {
			p.covers("failed call of a handler", 1)
			continue
		}
		out = append(out, m.call(s, next, earliestTimer)...)
	}
	return out
}

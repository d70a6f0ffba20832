package state

import (
	"cmp"
	"slices"
)

// AtEnd is the time of a timer that fires only when the input ends.
const AtEnd = Never - 1

// An agenda is what is due for one key.
type agenda struct {
	// held is the time of the earliest record that waits for its turn.
	held, sweep int64
	lists       *timerLists // nil until there is a timer
	// place is the position in each queue, from 1.
	place [2]int32
}

// timerLists are in ascending order.
type timerLists struct {
	timers []int64
	alarms []Alarm
	// room spares the usual key, which has one timer, an object for it.
	room [1]int64
}

// An Alarm is a timer on the wall clock, with the event time of the call that set it.
type Alarm struct{ At, Time int64 }

var emptyAgenda = agenda{held: Never, sweep: Never}

// plan returns the key's agenda, to change it.
func (s *Scope) plan() *agenda {
	if s.slot == nil {
		s.create()
	}
	s.touched, s.replanned = true, true
	return &s.slot.agenda
}

func (s *Scope) agenda() *agenda {
	if s.slot == nil {
		return &emptyAgenda
	}
	return &s.slot.agenda
}

// Due returns the event times of the key's next held record, timer and sweep.
func (s *Scope) Due() (held, timer, sweep int64) {
	a := s.agenda()
	return a.held, a.timer(), a.sweep
}

// SetHeld notes the time of the key's earliest held record, or Never.
func (s *Scope) SetHeld(at int64) { s.plan().held = at }

// Timers counts the key's event-time timers.
func (s *Scope) Timers() int {
	if lists := s.agenda().lists; lists != nil {
		return len(lists.timers)
	}
	return 0
}

// NextAlarm returns the key's earliest alarm, which is at Never if there is none.
func (s *Scope) NextAlarm() Alarm { return s.agenda().alarm() }

func (a *agenda) timer() int64 {
	if a.lists == nil || len(a.lists.timers) == 0 {
		return Never
	}
	return a.lists.timers[0]
}

func (a *agenda) alarm() Alarm {
	if a.lists == nil || len(a.lists.alarms) == 0 {
		return Alarm{At: Never}
	}
	return a.lists.alarms[0]
}

func (a *agenda) due(by Clock) int64 {
	if by == EventTime {
		return min(a.held, a.timer(), a.sweep)
	}
	return a.alarm().At
}

func (a *agenda) timerLists() *timerLists {
	if a.lists == nil {
		a.lists = new(timerLists)
		a.lists.timers = a.lists.room[:0]
	}
	return a.lists
}

// SetTimer adds an event-time timer, or removes it.
func (s *Scope) SetTimer(at int64, on bool) {
	if on || s.agenda().lists != nil {
		setInOrder(s, &s.plan().timerLists().timers, at, on, cmp.Compare[int64])
	}
}

// SetAlarm adds a wall-clock timer, or removes it.
func (s *Scope) SetAlarm(at int64, on bool) {
	if on || s.agenda().lists != nil {
		setInOrder(s, &s.plan().timerLists().alarms, Alarm{at, s.Time}, on, func(a, b Alarm) int { return cmp.Compare(a.At, b.At) })
	}
}

func setInOrder[T any](s *Scope, list *[]T, value T, on bool, compare func(a, b T) int) {
	i, found := slices.BinarySearchFunc(*list, value, compare)
	switch {
	case found == on:
		return
	case on:
		*list = slices.Insert(*list, i, value)
	case i == 0 && len(*list) > 1:
		value, *list = (*list)[0], (*list)[1:]
	default:
		value = (*list)[i]
		*list = slices.Delete(*list, i, i+1)
	}
	if s.Undoable {
		old := value
		s.undo = append(s.undo, func() { setInOrder(new(Scope), list, old, !on, compare) })
	}
}

func (a *agenda) write(w *Writer) {
	for _, at := range [...]int64{a.held, a.sweep} {
		if w.Bool(at != Never); at != Never {
			w.Int(at)
		}
	}
	if w.Bool(a.lists != nil); a.lists == nil {
		return
	}
	w.Uint(uint64(len(a.lists.timers)))
	for _, at := range a.lists.timers {
		w.Int(at)
	}
	w.Uint(uint64(len(a.lists.alarms)))
	for _, alarm := range a.lists.alarms {
		w.Int(alarm.At)
		w.Int(alarm.Time)
	}
}

// read fills an agenda that has nothing due.
func (a *agenda) read(r *Reader) {
	for _, at := range [...]*int64{&a.held, &a.sweep} {
		if r.Bool() {
			*at = r.Int()
		}
	}
	if !r.Bool() {
		return
	}
	lists := a.timerLists()
	for range r.count(1) {
		lists.timers = append(lists.timers, r.Int())
	}
	for range r.count(1) {
		lists.alarms = append(lists.alarms, Alarm{r.Int(), r.Int()})
	}
}

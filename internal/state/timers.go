package state

import (
	"cmp"
	"slices"
)

// AtEnd is the time of a timer that fires only when the input ends.
const AtEnd = Never - 1

// timers are what is due for one key.
type timers struct {
	expiry int64
	lists  *timerLists // nil until there is a timer
}

// timerLists are in ascending order.
type timerLists struct {
	event []int64
	clock []ClockTimer
	// room spares the usual key, which has one timer, an object for it.
	room [1]int64
}

// A ClockTimer is a timer on the wall clock, with the event time of the call that set it.
type ClockTimer struct{ At, Time int64 }

var noTimers = timers{expiry: Never}

// changeTimers returns the key's timers, to change them.
func (s *Scope) changeTimers() *timers {
	if s.slot == nil {
		s.create()
	}
	s.touched = true
	return &s.slot.timers
}

func (s *Scope) timers() *timers {
	if s.slot == nil {
		return &noTimers
	}
	return &s.slot.timers
}

// Due returns the event times of the key's next timer and expiry.
func (s *Scope) Due() (timer, expire int64) { return s.timers().timer(), s.timers().expiry }

// Timers counts the key's event-time timers.
func (s *Scope) Timers() int {
	if lists := s.timers().lists; lists != nil {
		return len(lists.event)
	}
	return 0
}

// NextClockTimer returns the key's earliest wall-clock timer, which is at Never if there is none.
func (s *Scope) NextClockTimer() ClockTimer { return s.timers().clockTimer() }

func (a *timers) timer() int64 {
	if a.lists == nil || len(a.lists.event) == 0 {
		return Never
	}
	return a.lists.event[0]
}

func (a *timers) clockTimer() ClockTimer {
	if a.lists == nil || len(a.lists.clock) == 0 {
		return ClockTimer{At: Never}
	}
	return a.lists.clock[0]
}

func (a *timers) due() Times { return Times{min(a.timer(), a.expiry), a.clockTimer().At} }

// arePending says that output may come of them before the input ends.
func (a *timers) arePending() bool {
	return a.lists != nil && (a.timer() < AtEnd || a.clockTimer().At != Never)
}

func (a *timers) timerLists() *timerLists {
	if a.lists == nil {
		a.lists = new(timerLists)
		a.lists.event = a.lists.room[:0]
	}
	return a.lists
}

const present, absent = true, false

// SetTimer adds an event-time timer.
func (s *Scope) SetTimer(at int64) {
	setInOrder(s, &s.changeTimers().timerLists().event, at, present, cmp.Compare[int64])
}

// DeleteTimer removes one, if it is set.
func (s *Scope) DeleteTimer(at int64) {
	if s.timers().lists != nil {
		setInOrder(s, &s.changeTimers().timerLists().event, at, absent, cmp.Compare[int64])
	}
}

// SetClockTimer adds a wall-clock timer.
func (s *Scope) SetClockTimer(at int64) {
	setInOrder(s, &s.changeTimers().timerLists().clock, ClockTimer{at, s.Time}, present, compareClockTimers)
}

// DeleteClockTimer removes one, if it is set.
func (s *Scope) DeleteClockTimer(at int64) {
	if s.timers().lists != nil {
		setInOrder(s, &s.changeTimers().timerLists().clock, ClockTimer{At: at}, absent, compareClockTimers)
	}
}

func compareClockTimers(a, b ClockTimer) int { return cmp.Compare(a.At, b.At) }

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

func (a *timers) write(w *Writer) {
	w.expiry = a.expiry
	w.Bool(a.expiry != Never)
	if a.expiry != Never {
		w.Int(a.expiry)
	}
	w.Bool(a.lists != nil)
	if a.lists == nil {
		return
	}
	w.Uint(uint64(len(a.lists.event)))
	for _, at := range a.lists.event {
		w.Int(at)
	}
	w.Uint(uint64(len(a.lists.clock)))
	for _, alarm := range a.lists.clock {
		w.Int(alarm.At)
		w.Int(alarm.Time)
	}
}

func (a *timers) read(r *Reader) {
	if r.isFormat1 && r.Bool() {
		r.Int() // the time of a record that the key held
	}
	*a = noTimers
	if r.Bool() {
		a.expiry = r.Int()
	}
	if !r.isFormat1 {
		r.expiry = a.expiry
	}
	if !r.Bool() {
		return
	}
	lists := a.timerLists()
	for range r.count(1) {
		lists.event = append(lists.event, r.Int())
	}
	for range r.count(1) {
		lists.clock = append(lists.clock, ClockTimer{r.Int(), r.Int()})
	}
}

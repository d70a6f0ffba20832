package state

import (
	"cmp"
	"slices"
)

// AtEnd is the time of a timer that fires only when the input ends.
const AtEnd = Never - 1

// A timerSet is what is due for one key.
type timers struct {
	// held is the time of the earliest record that waits for its turn.
	held, expiry int64
	lists        *timerLists // nil until there is a timer
	// place is the position in each queue, from 1.
	place [2]int32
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

var noTimers = timers{held: Never, expiry: Never}

// changeTimers returns the key's timers, to change them.
func (s *Scope) changeTimers() *timers {
	if s.slot == nil {
		s.create()
	}
	s.touched, s.timersChanged = true, true
	return &s.slot.timers
}

func (s *Scope) timers() *timers {
	if s.slot == nil {
		return &noTimers
	}
	return &s.slot.timers
}

// Due returns the event times of the key's next held record, timer and expiry.
func (s *Scope) Due() (held, timer, expire int64) {
	a := s.timers()
	return a.held, a.timer(), a.expiry
}

// SetHeld notes the time of the key's earliest held record, or Never.
func (s *Scope) SetHeld(at int64) { s.changeTimers().held = at }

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

func (a *timers) due(by Clock) int64 {
	if by == EventTime {
		return min(a.held, a.timer(), a.expiry)
	}
	return a.clockTimer().At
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
	for _, at := range [...]int64{a.held, a.expiry} {
		w.Bool(at != Never)
		if at != Never {
			w.Int(at)
		}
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

// read fills a set that has nothing due.
func (a *timers) read(r *Reader) {
	for _, at := range [...]*int64{&a.held, &a.expiry} {
		if r.Bool() {
			*at = r.Int()
		}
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

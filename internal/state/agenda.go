package state

import (
	"cmp"
	"slices"
)

// AtEnd is the time of a timer that fires only when the input ends.
const AtEnd = Never - 1

// An Agenda is what is due for one key.
type Agenda struct {
	// Held is the time of the earliest record that waits for its turn.
	Held int64

	timers []int64 // ascending
	alarms []Alarm // ascending
	sweep  int64

	// place is the position in each queue, from 1, and awaited whether output may come of it.
	place   [2]int32
	awaited bool
}

// An Alarm is a timer on the wall clock, with the event time of the call that set it.
type Alarm struct{ At, Time int64 }

// Agenda returns the key's agenda, to change it.
func (s *Scope) Agenda() *Agenda {
	if s.slot == nil {
		s.create()
	}
	if s.touched = true; s.slot.agenda == nil {
		s.slot.agenda = &Agenda{Held: Never, sweep: Never}
	}
	return s.slot.agenda
}

// Due returns the event times of the key's next held record, timer and sweep.
func (s *Scope) Due() (held, timer, sweep int64) {
	if s.slot == nil || s.slot.agenda == nil {
		return Never, Never, Never
	}
	return s.slot.agenda.Held, s.slot.agenda.timer(), s.slot.agenda.sweep
}

// Timers counts the event-time timers of a key that has an agenda.
func (s *Scope) Timers() int { return len(s.slot.agenda.timers) }

// NextAlarm returns the key's earliest alarm, which is at Never if there is none.
func (s *Scope) NextAlarm() Alarm {
	if s.slot == nil || s.slot.agenda == nil || len(s.slot.agenda.alarms) == 0 {
		return Alarm{At: Never}
	}
	return s.slot.agenda.alarms[0]
}

func (a *Agenda) timer() int64 {
	if len(a.timers) == 0 {
		return Never
	}
	return a.timers[0]
}

func (a *Agenda) due(by Clock) int64 {
	switch {
	case by == EventTime:
		return min(a.Held, a.timer(), a.sweep)
	case len(a.alarms) == 0:
		return Never
	default:
		return a.alarms[0].At
	}
}

// SetTimer adds an event-time timer, or removes it.
func (s *Scope) SetTimer(at int64, on bool) {
	if on || s.slot != nil {
		setInOrder(s, &s.Agenda().timers, at, on, cmp.Compare[int64])
	}
}

// SetAlarm adds a wall-clock timer, or removes it.
func (s *Scope) SetAlarm(at int64, on bool) {
	if on || s.slot != nil {
		setInOrder(s, &s.Agenda().alarms, Alarm{at, s.Time}, on, func(a, b Alarm) int { return cmp.Compare(a.At, b.At) })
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

func (a *Agenda) write(w *Writer) {
	for _, at := range [...]int64{a.Held, a.sweep} {
		if w.Bool(at != Never); at != Never {
			w.Int(at)
		}
	}
	w.Uint(uint64(len(a.timers)))
	for _, at := range a.timers {
		w.Int(at)
	}
	w.Uint(uint64(len(a.alarms)))
	for _, alarm := range a.alarms {
		w.Int(alarm.At)
		w.Int(alarm.Time)
	}
}

func (a *Agenda) read(r *Reader) {
	for _, at := range [...]*int64{&a.Held, &a.sweep} {
		if r.Bool() {
			*at = r.Int()
		}
	}
	for range r.count(1) {
		a.timers = append(a.timers, r.Int())
	}
	for range r.count(1) {
		a.alarms = append(a.alarms, Alarm{r.Int(), r.Int()})
	}
}

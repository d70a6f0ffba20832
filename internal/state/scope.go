package state

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/panics"
)

// A Scope is the state of one key, for the length of one call.
type Scope struct {
	// Time is the call's event time, by which elements expire.
	Time int64
	// Undoable makes changes ready for [Scope.Undo], at some cost.
	Undoable bool

	variables []Variable
	slot      *slot // nil until the key has state
	create    func()
	// touched says that there is something to save.
	touched bool
	undo    []func()
}

// A slot is all the state of one key. It is few objects, since each costs the collector a cache miss.
type slot struct {
	first  cell
	others *[]cell
	timers timers
}

// at returns a variable's cell, which is nil until the variable is first set.
func (s *slot) at(i int) cell {
	switch {
	case i == 0:
		return s.first
	case s.others == nil:
		return nil
	}
	return (*s.others)[i-1]
}

// cell makes the variable's if there is none.
func (s *slot) cell(i int, variables []Variable) cell {
	c := s.at(i)
	if c != nil {
		return c
	}
	c = variables[i].newCell(variables[i].TTL != 0)
	switch {
	case i == 0:
		s.first = c
	case s.others == nil:
		s.others = new(make([]cell, len(variables)-1))
		fallthrough
	default:
		(*s.others)[i-1] = c
	}
	return c
}

// A Handle is embedded in a public type to lead to a scope, and adds nothing to that type's methods.
type Handle struct{ to *Scope }

func (h Handle) scope() *Scope { return h.to }

// A Holder is whatever embeds a [Handle].
type Holder interface{ scope() *Scope }

// Handle returns the handle that leads to the scope.
func (s *Scope) Handle() Handle { return Handle{s} }

// ScopeOf follows a handle.
func ScopeOf(h Holder) *Scope { return h.scope() }

// Commit makes the changes so far final.
func (s *Scope) Commit() {
	clear(s.undo)
	s.undo = s.undo[:0]
}

// Undo takes back the changes since the last Commit, if the scope is undoable.
func (s *Scope) Undo() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
	s.Commit()
}

// remember is called before something changes.
func remember[C any](s *Scope, c *C) {
	s.touched = true
	if s.Undoable {
		old := *c
		s.undo = append(s.undo, func() { *c = old })
	}
}

func (s *Scope) indexOf(name string) int {
	for i := range s.variables {
		if s.variables[i].Name == name {
			return i
		}
	}
	panic(panics.Misuse(fmt.Sprintf("the state %q is not declared; add it to the handler's State", name)))
}

// cellOf lets a caller name a kind of cell by its struct.
type cellOf[C any] interface {
	*C
	cell
}

// toRead returns nil if the key has never had a value in the variable.
func toRead[C any, P cellOf[C]](s *Scope, name string) P {
	i := s.indexOf(name)
	if s.slot == nil {
		return nil
	}
	found := s.slot.at(i)
	c, ok := found.(P)
	if !ok && found != nil {
		s.refuseType(i)
	}
	return c
}

func (s *Scope) refuseType(i int) {
	panic(panics.Misuse(fmt.Sprintf("the state %q is declared with another type, as %s", s.variables[i].Name, s.variables[i].schema)))
}

// toChange returns a cell that is about to get an element, and how long that element lasts.
func toChange[C any, P cellOf[C]](s *Scope, name string) (c P, until int64) {
	i := s.indexOf(name)
	if s.slot == nil {
		s.create()
	}
	c, ok := s.slot.cell(i, s.variables).(P)
	if !ok {
		s.refuseType(i)
	}
	remember(s, (*C)(c))
	ttl := s.variables[i].TTL
	if ttl == 0 {
		return c, Never
	}
	until = s.Time + ttl.Milliseconds() - 1
	if until < s.slot.timers.expiry {
		s.changeTimers().expiry = until
	}
	return c, until
}

// Expire drops the key's expired elements, when their expiry is due.
func (s *Scope) Expire() {
	timers := &s.slot.timers
	now := timers.expiry
	timers.expiry, s.touched = Never, true
	for i := range s.variables {
		if c, ttl := s.slot.at(i), s.variables[i].TTL.Milliseconds(); ttl != 0 && c != nil {
			// Expiry may read the whole cell, so it runs at most four times in an element's life.
			timers.expiry = min(timers.expiry, max(c.expire(now), now+ttl/4))
		}
	}
}

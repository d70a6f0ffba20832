package operators

import (
	"errors"
	"iter"
	"time"

	"github.com/sluice/sluice/internal/state"
)

// State is a [ValueState], a [ListState] or a [MapState]. It only names a piece of state: each key has its own
// contents, which are reached through a [Scope] and saved in checkpoints. So their type must survive
// saving, as that of [Fold] must. After changing what an element points to, store it again.
//
// State expires by event time. For a record that is behind its queue's watermark, that is the watermark.
type State interface{ declaration() state.Variable }

// A Scope is the state of one key. A *[Context] is one.
type Scope interface{ state.Holder }

type variable struct{ of state.Variable }

func (v variable) declaration() state.Variable { return v.of }

func (v variable) expiring(after time.Duration) variable {
	v.of.TTL, v.of.Err = after, errors.Join(v.of.Err, checkLength("its expiry", after))
	return v
}

// A ValueState holds one V for each key.
type ValueState[V any] struct{ variable }

// NewValue names a value. The name identifies it in checkpoints.
func NewValue[V any](name string) ValueState[V] {
	values, err := state.NewCodec[V]()
	return ValueState[V]{variable{state.NewValue(name, values, err)}}
}

func valueOf[V any](name string, values state.Codec[V]) ValueState[V] {
	return ValueState[V]{variable{state.NewValue(name, values, nil)}}
}

// Expiring returns a value that lasts for so much event time from the latest call that set it.
func (v ValueState[V]) Expiring(after time.Duration) ValueState[V] {
	return ValueState[V]{v.expiring(after)}
}

// Get returns the value, and whether there is one.
func (v ValueState[V]) Get(s Scope) (V, bool) { return state.GetValue[V](state.ScopeOf(s), v.of.Name) }

// Set replaces the value.
func (v ValueState[V]) Set(s Scope, value V) { state.SetValue(state.ScopeOf(s), v.of.Name, value) }

// Clear removes the value.
func (v ValueState[V]) Clear(s Scope) { state.ClearValue[V](state.ScopeOf(s), v.of.Name) }

// A ListState holds a list for each key. Of a long one, a checkpoint saves only what was appended or removed at the front.
type ListState[V any] struct{ variable }

// NewList names a list. The name identifies it in checkpoints.
func NewList[V any](name string) ListState[V] {
	values, err := state.NewCodec[V]()
	return ListState[V]{variable{state.NewList(name, values, err)}}
}

// Expiring returns a list whose elements each last for so much event time from when they were appended.
func (l ListState[V]) Expiring(after time.Duration) ListState[V] {
	return ListState[V]{l.expiring(after)}
}

// Append adds an element at the end.
func (l ListState[V]) Append(s Scope, value V) { state.Append(state.ScopeOf(s), l.of.Name, value) }

// All yields the elements in order.
func (l ListState[V]) All(s Scope) iter.Seq[V] {
	return func(yield func(V) bool) { state.EachInList(state.ScopeOf(s), l.of.Name, yield) }
}

// between is All for the elements with times in a range, within the limits of [state.EachBetween].
func (l ListState[V]) between(s Scope, timeOf func(*V) int64, from, to int64) iter.Seq[V] {
	return func(yield func(V) bool) { state.EachBetween(state.ScopeOf(s), l.of.Name, timeOf, from, to, yield) }
}

// Len counts the elements.
func (l ListState[V]) Len(s Scope) int { return state.ListLen[V](state.ScopeOf(s), l.of.Name) }

// DeleteFunc removes the elements that match. It may ask about one more than once.
func (l ListState[V]) DeleteFunc(s Scope, matches func(V) bool) {
	state.DeleteFromList(state.ScopeOf(s), l.of.Name, matches)
}

// Clear removes every element.
func (l ListState[V]) Clear(s Scope) { l.DeleteFunc(s, func(V) bool { return true }) }

// A MapState holds a map for each key. Of a large one, a checkpoint saves only the entries that changed.
type MapState[M comparable, V any] struct{ variable }

// NewMap names a map, whose keys are of a type that [KeyBy] takes. The name identifies it in checkpoints.
func NewMap[M comparable, V any](name string) MapState[M, V] {
	keys, keyErr := state.NewKeyCodec[M]()
	values, err := state.NewCodec[V]()
	return MapState[M, V]{variable{state.NewMap(name, keys, values, errors.Join(keyErr, err))}}
}

// Expiring returns a map whose entries each last for so much event time from the latest call that set them.
func (m MapState[M, V]) Expiring(after time.Duration) MapState[M, V] {
	return MapState[M, V]{m.expiring(after)}
}

// Get returns an entry's value, and whether there is one.
func (m MapState[M, V]) Get(s Scope, key M) (V, bool) {
	return state.GetFromMap[M, V](state.ScopeOf(s), m.of.Name, key)
}

// Set adds or replaces an entry.
func (m MapState[M, V]) Set(s Scope, key M, value V) {
	state.SetInMap(state.ScopeOf(s), m.of.Name, key, value)
}

// Delete removes an entry.
func (m MapState[M, V]) Delete(s Scope, key M) {
	state.DeleteFromMap[M, V](state.ScopeOf(s), m.of.Name, key)
}

// All yields the entries in no fixed order.
func (m MapState[M, V]) All(s Scope) iter.Seq2[M, V] {
	return func(yield func(M, V) bool) { state.EachInMap(state.ScopeOf(s), m.of.Name, yield) }
}

// Len counts the entries.
func (m MapState[M, V]) Len(s Scope) int { return state.MapLen[M, V](state.ScopeOf(s), m.of.Name) }

// Clear removes every entry.
func (m MapState[M, V]) Clear(s Scope) { state.ClearMap[M, V](state.ScopeOf(s), m.of.Name) }

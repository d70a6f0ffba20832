package state

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"reflect"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Groups is the number of key groups, the units in which state is saved and divided.
const Groups = 128

// A Group is the key group of a key. It is part of the stored format, so it never changes.
type Group uint8

type groupSet [Groups / 64]uint64

func (s *groupSet) add(group Group)      { s[group/64] |= 1 << (group % 64) }
func (s *groupSet) has(group Group) bool { return s[group/64]>>(group%64)&1 == 1 }

func (s *groupSet) addAll(other groupSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *groupSet) all() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(Group(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

var errKeyChanges = errors.New("a key is not saved as the same bytes each time; mend its MarshalBinary")

// NewKeyCodec fails for a type whose values could be equal and saved differently, or the reverse.
func NewKeyCodec[K comparable]() (Codec[K], error) {
	codec, err := NewCodec[K]()
	if t := unfitForKey(reflect.TypeFor[K]()); t != nil {
		err = TypeError(fmt.Sprintf("a key cannot hold a %s, which need not equal itself after a restart; use strings, integers or a struct of them", t))
	}
	return codec, err
}

func unfitForKey(t reflect.Type) reflect.Type {
	switch {
	case t == reflect.TypeFor[time.Time](), t.Kind() == reflect.Pointer, reflect.Zero(t).CanFloat():
		return t
	case bringsCodec(t):
	case t.Kind() == reflect.Array:
		return unfitForKey(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if unfit := unfitForKey(field.Type); unfit != nil {
				return unfit
			}
		}
	}
	return nil
}

// NewGrouper returns the function from a key to its group, for use by one goroutine. Strings and
// integers are hashed directly, and anything else by its saved form.
func NewGrouper[K comparable](codec Codec[K]) func(*K) Group {
	// The commonest keys are spared the cost of reflection.
	for _, plain := range [...]any{
		func(key *string) Group { return GroupOfText(*key) },
		func(key *int64) Group { return groupOfInteger(uint64(*key)) },
		func(key *int) Group { return groupOfInteger(uint64(*key)) },
	} {
		if groupOf, ok := plain.(func(*K) Group); ok {
			return groupOf
		}
	}
	t := reflect.TypeFor[K]()
	switch zero := reflect.Zero(t); {
	case bringsCodec(t):
	case t.Kind() == reflect.String:
		return func(key *K) Group { return GroupOfText(reflect.ValueOf(key).Elem().String()) }
	case zero.CanInt():
		return func(key *K) Group { return groupOfInteger(uint64(reflect.ValueOf(key).Elem().Int())) }
	case zero.CanUint():
		return func(key *K) Group { return groupOfInteger(reflect.ValueOf(key).Elem().Uint()) }
	}
	var w Writer
	return func(key *K) Group {
		w.Data = w.Data[:0]
		codec.Write(&w, key) // a key that cannot be saved fails the next checkpoint
		return Group(xxhash.Sum64(w.Data) % Groups)
	}
}

// GroupOfText is the group of a key that is a string.
func GroupOfText(text string) Group { return Group(xxhash.Sum64String(text) % Groups) }

// groupOfInteger mixes every bit in, since ids often share their low or high bits.
func groupOfInteger(n uint64) Group {
	n = (n ^ n>>32) * 0x9e3779b97f4a7c15
	n = (n ^ n>>29) * 0xbf58476d1ce4e5b9
	return Group(n >> 32 % Groups)
}

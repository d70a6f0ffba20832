package gostreams

import (
	"cmp"
	"errors"
)

// An Element is a record on its way through flows. It must be acked or nacked in the end, also where a
// filter drops it, or its source makes no more progress. Only the first answer counts. A [Sink] answers for it.
type Element[T any] struct {
	Value  T
	answer func(error)
}

// With returns an element with a new value, which answers for the same record.
func With[T, U any](e Element[T], value U) Element[U] { return Element[U]{value, e.answer} }

// Ack says that the record need not come again.
func (e Element[T]) Ack() { e.settle(nil) }

// Nack fails the record. A push or simple source delivers it again, and a pull source stops with the error.
func (e Element[T]) Nack(err error) { e.settle(cmp.Or(err, errors.New("the element was nacked"))) }

func (e Element[T]) settle(err error) {
	if e.answer != nil {
		e.answer(err)
	}
}

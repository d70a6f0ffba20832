package aggregate

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// Where is the total of the records that are kept. Its result is made by convert, or is the zero R if none was.
func Where[T, V, R any](spec Spec[T, V], keep func(T) bool, convert func(V) R) Spec[T, R] {
	return Spec[T, R]{
		create: func() Total[T, R] { return &where[T, V, R]{inner: spec.New(), keep: keep, convert: convert} },
		schema: "optional " + spec.schema, merges: spec.merges, inPlace: spec.inPlace, uncombined: spec.uncombined, err: spec.Err(),
	}
}

type where[T, V, R any] struct {
	inner   Total[T, V]
	keep    func(T) bool
	convert func(V) R
	filled  bool
}

func (w *where[T, V, R]) Add(value *T, meta *flow.Meta, rest []Part[T]) error {
	switch {
	case w.keep(*value):
		err := w.inner.Add(value, meta, rest)
		w.filled = w.filled || err == nil
		return err
	case len(rest) > 0:
		return rest[0].Add(value, meta, rest[1:])
	}
	return nil
}

func (w *where[T, V, R]) Merge(other Part[T]) error {
	from := other.(*where[T, V, R])
	if !from.filled {
		return nil
	}
	w.filled = true
	return w.inner.Merge(from.inner)
}

func (w *where[T, V, R]) Result(last bool) (result R, _ error) {
	if !w.filled {
		return result, nil
	}
	value, err := w.inner.Result(last)
	if err != nil {
		return result, err
	}
	return w.convert(value), nil
}

func (w *where[T, V, R]) Prefetch() int { return w.inner.Prefetch() }

func (w *where[T, V, R]) Write(to *state.Writer) {
	to.Bool(w.filled)
	if w.filled {
		w.inner.Write(to)
	}
}

func (w *where[T, V, R]) Read(from *state.Reader) {
	w.filled = from.Bool()
	if w.filled {
		w.inner.Read(from)
	}
}

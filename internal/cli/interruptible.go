package cli

import (
	"context"
	"errors"
	"iter"
)

// interruptible reads a sequence in a goroutine, since a read of stdin cannot be cancelled. That also
// has the next value ready while one is being used.
func interruptible[T any](ctx context.Context, values iter.Seq2[T, error]) iter.Seq2[T, error] {
	type item struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		items, abandoned := make(chan item), make(chan struct{})
		defer close(abandoned)
		go func() {
			defer close(items)
			for value, err := range values {
				select {
				case items <- item{value, err}:
				case <-abandoned:
					return
				}
			}
		}()
		for ctx.Err() == nil {
			select {
			case next, more := <-items:
				if !more || !yield(next.value, next.err) {
					return
				}
			case <-ctx.Done():
			}
		}
		var none T
		yield(none, errors.New("interrupted before the end of the input"))
	}
}

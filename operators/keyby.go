package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Keyed is a stream whose records are grouped by key, which operators with state require.
type Keyed[K comparable, T any] struct{ keyed flow.Keyed[K, T] }

// KeyBy brings together the records with equal keys, from whichever queue they come. A key is a
// string, an integer, a bool, or a struct or array of those with exported fields.
func KeyBy[K comparable, T any](in pipelines.Stream[T], key func(T) K) Keyed[K, T] {
	return Keyed[K, T]{flow.Keyed[K, T]{Stream: flow.Stream[T](in), Key: key}}
}

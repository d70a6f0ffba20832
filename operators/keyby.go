package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Keyed is a stream whose records are grouped by key, which operators with state require.
type Keyed[K comparable, T any] struct {
	keyed       flow.Keyed[K, T]
	inTimeOrder bool
}

// KeyBy brings together the records with equal keys, from whichever queue they come. A key is a
// string, an integer, a bool, or a struct or array of those with exported fields.
func KeyBy[K comparable, T any](in pipelines.Stream[T], key func(T) K) Keyed[K, T] {
	return Keyed[K, T]{keyed: flow.Keyed[K, T]{Stream: flow.Stream[T](in), Key: key}}
}

// InTimeOrder makes the next stage see each key's records and timers in order of event time, and not as
// they arrive, so its results are the same in every run. The stage keeps each record until every queue
// has passed its time, and a record is late if its own queue has. Ties go by queue and offset, then by
// the order in which one message's records were emitted, and then by contents. Records come before timers.
func (k Keyed[K, T]) InTimeOrder() Keyed[K, T] {
	k.inTimeOrder = true
	return k
}

// WithVersion labels what the key means. A job refuses state that was kept under keys of another type by
// itself; change the version so that it also refuses state whose keys were computed another way.
func (k Keyed[K, T]) WithVersion(version string) Keyed[K, T] {
	k.keyed.Version = version
	return k
}

// WithLate also returns the stream of the records that come too late for a stage on the returned
// keyed stream. Without it they are bad records, unless [pipelines.Config.DropLateRecords] is set.
func (k Keyed[K, T]) WithLate(name string) (Keyed[K, T], pipelines.Stream[T]) {
	k.keyed.Late = flow.AddJunction[T](k.keyed.Graph(), name)
	return k, pipelines.Stream[T](k.keyed.Late)
}

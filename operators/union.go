package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/pipelines"
)

// Union passes on the records of all its streams, in no fixed order among them. Event time follows the slowest.
func Union[T any](name string, first pipelines.Stream[T], others ...pipelines.Stream[T]) pipelines.Stream[T] {
	junction := flow.AddJunction[T](flow.Stream[T](first).Graph(), name)
	junction.Feed(flow.Stream[T](first))
	for _, other := range others {
		junction.Feed(flow.Stream[T](other))
	}
	return pipelines.Stream[T](junction)
}

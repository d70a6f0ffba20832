// Package operators holds the stages that go between a source and a sink.
//
// Each operator takes a stream, a stage name and a function, and returns a stream. These rules hold
// for all of them:
//
//   - Functions are called from several goroutines at once. They may keep any value that they are
//     handed, but must not change what it points to if another stage reads or keeps the same value.
//   - Records of one queue stay in order, and so do those of one key from one queue.
//   - An error or a panic makes the record a bad one. Unless the pipeline skips those or has
//     [pipelines.DeadLetters], that stops the job with the stage, queue and offset of the record, and
//     nothing before it is lost. Under a push or simple source it fails that message alone, and order
//     is kept only in a FIFO group.
//   - An operator on a [Keyed] stream keeps its state in the checkpoint, and needs a pull source.
//     A record that comes too late for it is a bad one, unless [Keyed.WithLate] makes those a stream
//     or the pipeline drops them.
package operators

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/pipelines"
)

// needsNoFunction stands in for the check that the user has given one.
const needsNoFunction = true

func stateless[T, U any](in pipelines.Stream[T], name string, hasFunction bool, step flow.Step[T, U]) pipelines.Stream[U] {
	from := flow.Stream[T](in)
	if !hasFunction {
		from.Graph().Fail(name, aggregate.ErrNilFunction)
	}
	return pipelines.Stream[U](flow.AddStateless(from, name, step))
}

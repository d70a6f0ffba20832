// Package gostreams joins Sluice and github.com/reugn/go-streams.
//
// go-streams has no acknowledgement, error or snapshot, so each of the three ways says what it keeps: [Via] keeps
// the pipeline's guarantee, while [NewSource] and [NewSink] are at least once through an explicit [Element].
// A panic inside a flow ends the process, as it does without Sluice, and so does an element of the wrong type.
package gostreams

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/reugn/go-streams"
	streamsflow "github.com/reugn/go-streams/flow"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// Via adds a stage that passes each record through a chain of stateless flows, whose results must be of type U.
//
// Each record gets new flows, which are closed and drained before the next. That is the only way to know that
// a flow is done with a record, and it keeps event time and checkpoints exact. It costs some microseconds.
// The library's windows, folds, batches and throttlers are refused, since their state would be lost.
func Via[U, T any](in pipelines.Stream[T], name string, flows ...func() streams.Flow) pipelines.Stream[U] {
	flow.Stream[T](in).Graph().Fail(name, checkStateless(flows))
	return operators.FlatMap(in, name, func(value T, emit func(U)) (err error) {
		first := flows[0]()
		last := first
		for _, next := range flows[1:] {
			last = last.Via(next())
		}
		go func() {
			first.In() <- value
			close(first.In())
		}()
		for element := range last.Out() {
			if result, ok := element.(U); ok {
				emit(result)
			} else {
				err = fmt.Errorf("the flow gave a %T, but the stage's type is %v", element, reflect.TypeFor[U]())
			}
		}
		return err
	})
}

var (
	libraryPath    = reflect.TypeFor[streamsflow.PassThrough]().PkgPath()
	statelessFlows = []string{"Map", "Filter", "FlatMap", "PassThrough"}
)

func checkStateless(flows []func() streams.Flow) error {
	if len(flows) == 0 {
		return errors.New("it needs at least one flow")
	}
	for _, newFlow := range flows {
		if newFlow == nil {
			return errors.New("the function is nil")
		}
		sample := newFlow()
		close(sample.In())
		kind := reflect.Indirect(reflect.ValueOf(sample)).Type()
		if name, _, _ := strings.Cut(kind.Name(), "["); kind.PkgPath() == libraryPath && !slices.Contains(statelessFlows, name) {
			return fmt.Errorf("the flow %s keeps state that no checkpoint can hold; use an operator of package operators in its place", name)
		}
	}
	return nil
}

// Package tablemodel holds a property test and nothing else. It builds random graphs of table operators over
// random changes, runs them on the engine in several configurations, and compares the tables with a batch computation.
//
//	go test ./internal/testing/tablemodel -seeds 2000   # more seeds
//	go test ./internal/testing/tablemodel -seed 42 -v   # one seed, with its graph
//
// A seed fixes all but the scheduling of goroutines, so a replay may need -count.
package tablemodel

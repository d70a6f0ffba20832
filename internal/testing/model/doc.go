// Package model holds a property test and nothing else. It builds random pipelines and inputs, runs
// them on the engine in several configurations, and compares the output with a batch model.
//
// The model follows the operators' documentation. It shares only the order of contents with the
// product, since that breaks the last ties and is promised to be fixed but not spelled out.
//
//	go test ./internal/testing/model -seeds 5000   # more seeds
//	go test ./internal/testing/model -seed 42 -v   # one seed, with its pipeline
//
// A seed fixes the pipeline, the input and the configurations, but not the scheduling of goroutines,
// so a replay may need -count.
package model

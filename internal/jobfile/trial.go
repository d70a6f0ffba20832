package jobfile

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/pipelines"
)

// Samples names the samples that a trial needs: "" for the job's source and then each join, or each of a query's sources.
func (f *File) Samples() []string { return f.builder.Samples }

// Try runs the steps on sample files, given by name, and prints the rows.
func (f *File) Try(ctx context.Context, samples map[string]string) (pipelines.Health, error) {
	hasLetters := f.keys.BadRecords != nil && f.keys.BadRecords.DeadLetters != nil
	b := &build.Builder{Faults: f.builder.Faults, Surroundings: f.builder.Surroundings, Blobs: f.builder.Blobs}
	b.Trial = &build.Trial{Paths: samples, Began: time.Now(), Labelled: len(f.keys.Sinks) > 1 || f.keys.LateRecords.keeps() || hasLetters}
	const fresh = false
	f.keys.build(b, f.builder.Plan.Functions, fresh)
	err := b.Pipeline.Run(ctx)
	for _, source := range b.Sources {
		source.StopWatching()
	}
	return b.Pipeline.Health(), err
}

func forTrial(job pipelines.Config, trial *build.Trial) pipelines.Config {
	config := pipelines.Config{Name: job.Name, Retries: job.Retries, SkipBadRecords: job.SkipBadRecords, DropLateRecords: job.DropLateRecords, Logger: job.Logger}
	// A job on standard input keeps its checkpoints in memory by itself, and refuses a store.
	if !slices.Contains(slices.Collect(maps.Values(trial.Paths)), "-") {
		config.Store = memory.New()
	}
	return config
}

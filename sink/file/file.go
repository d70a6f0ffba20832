// Package file writes records to files in a folder, exactly once.
//
// Each task writes to a hidden log, which may span many checkpoints. The log rolls when it is old
// or large enough, on a clean stop and at the end of input, and gives one file for each folder that
// it has records for. These get their visible names once a checkpoint lists the log as closed, and
// never change after that, so readers may move or delete them. The names of one task's files sort in
// the order in which they were written:
//
//	part-<job id>-<hash of sink and task>-<epoch>-<sequence>.jsonl
//
// All workers of a job must see the same folder. Several jobs and sinks may share it. The files
// whose names begin with ".sluice-" belong to the job's checkpoints and must be left alone.
package file

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/opaque"
	"github.com/sluice/sluice/sink/internal/rolling"
)

// Config says where files go and when they roll.
type Config struct {
	// Path is the folder. A new job creates it.
	Path string
	// RollAfter finishes a task's files at the first checkpoint this long after their first record. The default is 60 s.
	RollAfter time.Duration
	// RollBytes finishes a task's files after the record that brings them to this size, all together and
	// before compression. The default is 128 MiB.
	RollBytes int64
	// Compression is none by default.
	Compression format.Compression
}

// New returns a sink that writes files in a format. Each of the folders lies inside the one before it.
func New[T any](config Config, as format.Format[T], folders ...format.Folder[T]) sink.Sink[T] {
	rules := rolling.Rules{
		RollAfter: cmp.Or(config.RollAfter, time.Minute), RollBytes: cmp.Or(config.RollBytes, 128<<20), Compression: string(config.Compression),
	}
	return &files[T]{rolling.NewLayout(rules, opaque.Unwrap(as), opaque.UnwrapAll(folders)), config.Path}
}

// JSONLines is short for [New] with [format.JSONLines].
func JSONLines[T any](config Config) sink.Sink[T] { return New(config, format.JSONLines[T]()) }

type files[T any] struct {
	rolling.Layout[T]
	path string
}

func (f *files[T]) Describe() (sink.Info, error) {
	err := f.Validate("file")
	if f.path == "" {
		err = errors.Join(errors.New("the file sink has no path: name the folder for its output"), err)
	}
	return sink.Info{Kind: "file", Target: f.path, ExactlyOnce: true, Rolls: true}, err
}

func (f *files[T]) Check(_ context.Context, job sink.Job) error {
	return folder{f.path, job.ID}.check(job.New)
}

func (f *files[T]) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	plan := f.Plan()
	return rolling.Open(ctx, plan, &store{folder: folder{f.path, task.Job.ID}, series: rolling.SeriesOf(task), plan: plan}, task, saved)
}

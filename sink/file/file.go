// Package file writes records to files in a folder, exactly once.
//
// Each task writes to a hidden file, which may span many checkpoints. The file rolls when it is old
// or large enough, on a clean stop and at the end of input. It gets its visible name once a
// checkpoint lists it as closed, and never changes after that, so readers may move or delete it.
// The names of one task's files sort in the order in which they were written:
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
	"fmt"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/sink"
)

// Config says where files go and when they roll.
type Config struct {
	// Path is the folder. A new job creates it.
	Path string
	// RollAfter closes a file at the first checkpoint this long after its first record. The default is 60 s.
	RollAfter time.Duration
	// RollBytes closes a file after the record that brings it to this size. The default is 128 MiB.
	RollBytes int64
}

// JSONLines returns a sink that writes each record as one line of JSON, to files that end in ".jsonl".
func JSONLines[T any](config Config) sink.Sink[T] {
	json := codec.JSON[T]()
	return newFiles(config, ".jsonl", func(dst []byte, value T) ([]byte, error) {
		line, err := json.Encode(dst, value)
		if err != nil {
			return dst, err
		}
		return append(line, '\n'), nil
	})
}

// files joins a format, which is an extension and an encoding, to the staging that all formats share.
type files[T any] struct {
	config    Config
	extension string
	encode    func(dst []byte, value T) ([]byte, error)
}

func newFiles[T any](config Config, extension string, encode func([]byte, T) ([]byte, error)) files[T] {
	config.RollAfter = cmp.Or(config.RollAfter, time.Minute)
	config.RollBytes = cmp.Or(config.RollBytes, 128<<20)
	return files[T]{config, extension, encode}
}

func (f files[T]) Describe() (sink.Info, error) {
	var faults []error
	if f.config.Path == "" {
		faults = append(faults, errors.New("the file sink has no path: name the folder for its output"))
	}
	if f.config.RollAfter < 0 {
		faults = append(faults, fmt.Errorf("the file sink cannot roll after %v: give a time above zero", f.config.RollAfter))
	}
	if f.config.RollBytes < 0 {
		faults = append(faults, fmt.Errorf("the file sink cannot roll at %d bytes: give a size above zero", f.config.RollBytes))
	}
	return sink.Info{Kind: "file", ExactlyOnce: true}, errors.Join(faults...)
}

func (f files[T]) Encode(dst []byte, value T) ([]byte, error) { return f.encode(dst, value) }

func (f files[T]) Check(_ context.Context, job sink.Job) error {
	return folder{f.config.Path, job.ID}.check(job.New)
}

func (f files[T]) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	w, err := openWriter(ctx, f.config, newSeries(f.config.Path, task, f.extension), task.Epoch, saved)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Package file gives job files the sink that writes local files.
package file

import (
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/files"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
)

// Sink is the sink file.
func Sink() job.Component {
	return job.Component(build.Kind[build.Sink, keys]("file", "Writes lines, JSON Lines, CSV or Parquet into a folder"))
}

type keys struct {
	Path settings.Path `key:"path,required" example:"out" doc:"A folder, which a new job creates"`
	files.Layout
	RollAfter time.Duration `key:"roll_after,starter" default:"60s" doc:"A task finishes its files at the first checkpoint this long after their first record"`
}

func (k *keys) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	format, folders := k.Build(s)
	return file.New(file.Config{Path: string(k.Path), RollAfter: k.RollAfter, RollBytes: int64(k.RollBytes), Compression: k.Compression}, format, folders...)
}

package job

import (
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/stdout"
)

func (b *builder) sink(in pipelines.Stream[record], spec *sinkSpec) {
	if b.used != nil {
		b.used.original = true
	}
	if spec.Stdout != nil {
		b.choice(spec.Stdout.Format, "jsonl")
		pipelines.To(in, "sink", stdout.NewWriter(b.options.Stdout, codec.JSON[record]()))
		return
	}
	b.choice(spec.File.Format, "jsonl")
	pipelines.To(in, "sink", file.JSONLines[record](file.Config{
		Path: b.path(spec.File.Path), RollAfter: b.positiveDuration(spec.File.RollAfter), RollBytes: b.size(spec.File.RollSize),
	}))
}

package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
)

type fileSpec struct {
	Path      setting `key:"path,required"`
	Format    setting `key:"format"`
	RollAfter setting `key:"roll_after"`
	RollSize  setting `key:"roll_size"`
}

func (s *fileSpec) build(b *builder) sink.Sink[record] {
	b.choice(s.Format, "jsonl")
	b.jsonBodies(s.Path.at)
	return file.JSONLines[record](file.Config{Path: b.path(s.Path), RollAfter: b.positiveDuration(s.RollAfter), RollBytes: b.size(s.RollSize)})
}

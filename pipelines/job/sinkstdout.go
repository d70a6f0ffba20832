package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
)

type stdoutSpec struct {
	Format setting `key:"format"`
}

func (s *stdoutSpec) build(b *builder) sink.Sink[record] {
	if b.choice(s.Format, "jsonl") == "" && b.used != nil && b.used.opaque {
		return stdout.NewWriter(b.options.Stdout, b.bodies())
	}
	return stdout.NewWriter(b.options.Stdout, b.jsonBodies(s.Format.at))
}

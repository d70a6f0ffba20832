package sinks

import (
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
)

type stdoutSink struct {
	Format string `key:"format,starter" oneof:"jsonl debezium" example:"jsonl" unset:"jsonl, or each body as it is if the source has text or bytes" doc:"One JSON object a line. A table needs debezium, which is its changes"`
}

func (o *stdoutSink) ChangeFormat() *string { return &o.Format }

func (o *stdoutSink) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	if o.Format == "" && s.Opaque() {
		return stdout.NewWriter(s.Stdout, s.Bodies())
	}
	return stdout.NewWriter(s.Stdout, s.JSONBodies(o))
}

package job

import (
	"encoding/base64"
	"unicode/utf8"

	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

type badRecordsSpec struct {
	Action      setting   `key:"action,alternative"`
	DeadLetters *sinkSpec `key:"dead_letters,alternative"`
}

func (b *builder) skips(spec *badRecordsSpec) bool {
	return spec != nil && b.choice(spec.Action, "stop", "skip") == "skip"
}

// deadLetters comes last, since its expressions see letters and not messages.
func (b *builder) deadLetters(p *pipelines.Pipeline, spec *badRecordsSpec) {
	if spec != nil && spec.DeadLetters != nil {
		b.used = nil
		pipelines.DeadLetters(p, "dead letters", letters{spec.DeadLetters.chosen().build(b)})
	}
}

type letters struct{ sink.Sink[record] }

var letterFields = []string{"stage", "error", "queue", "offset", "body", "body_base64", "record"}

func (s letters) Encode(dst []byte, l pipelines.DeadLetter) ([]byte, error) {
	fields := map[string]any{"stage": l.Stage, "error": l.Error}
	if l.Queue != "" {
		fields["queue"], fields["offset"] = l.Queue, int(l.Offset)
	}
	if !utf8.Valid(l.Body) {
		fields["body_base64"] = base64.StdEncoding.EncodeToString(l.Body)
	} else if l.Body != nil {
		fields["body"] = string(l.Body)
	}
	if l.Record != "" {
		fields["record"] = l.Record
	}
	return s.Sink.Encode(dst, record{fields: fields, order: letterFields})
}

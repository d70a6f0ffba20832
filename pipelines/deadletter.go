package pipelines

import (
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// A DeadLetter is a record that could not be decoded or processed.
type DeadLetter struct {
	// Stage is where it failed.
	Stage string `json:"stage"`
	Error string `json:"error"`
	// Source, Queue and Offset say where its message is, and are zero for a record that a stage
	// computed from many, such as a window's result. Source is the name of a stage, Queue is for people
	// to read, and QueueID is for programs: a pull source gives broker and number, as in "broker-a/3".
	// A file source gives the file's path as both, and the line as Offset.
	Source  string `json:"source"`
	Queue   string `json:"queue"`
	QueueID string `json:"queue_id"`
	Offset  int64  `json:"offset"`
	// Body is that of the message, byte for byte, whichever stage failed. It is nil for a computed
	// record, or if the message was too damaged to have one. A JSON sink writes it in base64.
	Body []byte `json:"body"`
	// Record is the value that the stage failed on, as JSON text. It is empty if the source failed, or
	// if the value has no such form.
	Record string `json:"record"`
}

// DeadLetters sends bad records to a sink, in place of stopping. They have the same guarantee as other
// output. Each message's bytes then travel with its records, through a shuffle topic too.
func DeadLetters(p *Pipeline, name string, to sink.Sink[DeadLetter]) {
	flow.AddDeadLetters(p.graph, name, to, func(l flow.Letter) DeadLetter {
		letter := DeadLetter{
			Stage: l.Stage, Error: l.Err.Error(), Record: string(l.Record),
			Source: l.Source, Queue: l.Split.Label, QueueID: l.Split.ID, Offset: l.Meta.Offset, Body: l.Meta.Body(),
		}
		if file, line := p.graph.Locate(l.Source, l.Split, l.Meta.Offset); file != "" {
			letter.Queue, letter.QueueID, letter.Offset = file, file, line
		}
		return letter
	})
}

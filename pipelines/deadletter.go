package pipelines

import (
	"unicode/utf8"

	"github.com/sluice/sluice/codec"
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
	// record, or if the message was too damaged to have one.
	Body []byte `json:"-"`
	// Record is the value that the stage failed on, as JSON text. It is empty if the source failed, or
	// if the value has no such form.
	Record string `json:"record"`
}

// letterJSON has one of the two bodies, or neither.
type letterJSON struct {
	letterFields
	Text   *string `json:"body"`
	Binary []byte  `json:"body_base64"`
}

type letterFields DeadLetter

// MarshalJSON uses the keys of a job file's letters: the body is text in "body" or, if it is not UTF-8, in "body_base64".
func (l DeadLetter) MarshalJSON() ([]byte, error) {
	form := letterJSON{letterFields: letterFields(l)}
	if !utf8.Valid(l.Body) {
		form.Binary = l.Body
	} else if l.Body != nil {
		form.Text = new(string(l.Body))
	}
	return codec.JSON[letterJSON]().Encode(nil, form)
}

// UnmarshalJSON reads a letter of a job in Go or of a job file.
func (l *DeadLetter) UnmarshalJSON(data []byte) error {
	var form letterJSON
	if err := codec.JSON[letterJSON]().Decode(data, &form); err != nil {
		return err
	}
	form.Body = form.Binary
	if form.Text != nil {
		form.Body = []byte(*form.Text)
	}
	*l = DeadLetter(form.letterFields)
	return nil
}

// DeadLetters sends bad records to a sink, in place of stopping. They have the same guarantee as other
// output. Each message's bytes then travel with its records, through a shuffle topic too.
func DeadLetters(p *Pipeline, name string, to sink.Sink[DeadLetter]) {
	flow.AddDeadLetters(p.graph, name, to, func(l flow.Letter) DeadLetter {
		letter := DeadLetter{
			Stage: l.Stage, Error: p.graph.Reason(l), Record: string(l.Record),
			Source: l.Source, Queue: l.Split.Label, QueueID: l.Split.ID, Offset: l.Meta.Offset, Body: l.Meta.Body(),
		}
		if file, line := p.graph.Locate(l.Source, l.Split, l.Meta.Offset); file != "" {
			letter.Queue, letter.QueueID, letter.Offset = file, file, line
		}
		return letter
	})
}

package build

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// A Trial runs a job's steps on sample files, and prints what its sinks would get.
type Trial struct {
	// Paths holds the sample for the job's source under "", and that for a join under its name.
	Paths map[string]string
	// Labelled puts each row in an object that names its sink.
	Labelled bool
	Began    time.Time
}

func (t *Trial) source(s Scope, name string, input Input, usage *record.Usage) source.Source[record.Record] {
	path := t.Paths[name]
	if input.Sample != nil {
		return input.Sample(path)
	}
	return topicSample{file.Lines(file.Config{Path: path, Stdin: s.Stdin}, SampleLines(usage)), t.Began.UnixMilli()}
}

// SampleLines is the codec for the lines of a sample.
func SampleLines(usage *record.Usage) codec.Codec[record.Record] {
	return sampleLines{Lines(usage), usage}
}

// sampleLines also reads the lines of sluice tail --json, which hold a message's metadata beside its body.
type sampleLines struct {
	codec.Codec[record.Record]
	usage *record.Usage
}

var errFilteredOut = errors.New("the source's filter leaves it out")

func (c sampleLines) Decode(line []byte, r *record.Record) error {
	body, metadata, err := Unwrap(line)
	switch {
	case err != nil:
		return err
	case metadata == nil:
		return c.Codec.Decode(line, r)
	case c.usage.Selects != nil && !c.usage.Selects(metadata):
		return errFilteredOut
	}
	r.Metadata = metadata
	return c.usage.Codec().Decode(body, r)
}

// Unwrap takes apart a line of sluice tail --json. Any other line is its own body, and has no metadata.
func Unwrap(line []byte) (body []byte, _ *codec.Metadata, err error) {
	if !bytes.Contains(line, []byte(`"$meta"`)) {
		return line, nil, nil
	}
	value, _ := record.Parse(string(line))
	message, _ := value.(map[string]any)
	metadata, ok := message["$meta"].(map[string]any)
	if !ok {
		return line, nil, nil
	}
	if encoded, ok := message["$body_base64"].(string); ok {
		body, err = base64.StdEncoding.DecodeString(encoded)
		return body, record.MetadataOf(metadata), err
	}
	text, _ := record.AsTextOrJSON(message["$body"])
	return []byte(text), record.MetadataOf(metadata), nil
}

// standIn prints the records that the job's own sink can encode, so that a trial meets that sink's faults too.
type standIn struct {
	sink.Sink[record.Record]
	own sink.Sink[record.Record]
}

func (s standIn) Encode(dst []byte, r record.Record) ([]byte, error) {
	if _, err := s.own.Encode(nil, r); err != nil {
		return nil, err
	}
	return s.Sink.Encode(dst, r)
}

func (t *Trial) sink(s Scope, stage string, own sink.Sink[record.Record]) sink.Sink[record.Record] {
	s.NeedWhole()
	rows := codec.JSON[record.Record]()
	if s.Opaque() {
		rows = record.Bodies()
	}
	if t.Labelled {
		rows = labelled{rows, stage, s.Opaque()}
	}
	return standIn{stdout.NewWriter(s.Stdout, rows), own}
}

type labelled struct {
	codec.Codec[record.Record]
	stage  string
	opaque bool
}

func (c labelled) Encode(dst []byte, r record.Record) ([]byte, error) {
	dst, _ = record.AppendValue(append(dst, `{"sink":`...), c.stage)
	row, err := c.Codec.Encode(nil, r)
	if c.opaque && err == nil {
		row, err = record.AppendValue(nil, strings.ToValidUTF8(string(row), "\uFFFD"))
	}
	return append(append(append(dst, `,"row":`...), row...), '}'), err
}

// Shared returns a writer that several sinks may use at once.
func Shared(w io.Writer) io.Writer { return &sharedWriter{w: w} }

type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(data)
}

package build

import (
	"bytes"
	"encoding/base64"
	"io"
	"strings"
	"sync"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines/job/internal/record"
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
}

func (t *Trial) source(s Scope, name string, input Input, usage *record.Usage) source.Source[record.Record] {
	path := t.Paths[name]
	if input.Sample != nil {
		return input.Sample(path)
	}
	return file.Lines(file.Config{Path: path, Stdin: s.Stdin}, sampleLines{Lines(usage), usage.Codec()})
}

// sampleLines also reads the lines of sluice tail --json, which hold a message's metadata beside its body.
type sampleLines struct {
	codec.Codec[record.Record]
	bodies codec.Codec[record.Record]
}

func (c sampleLines) Decode(line []byte, r *record.Record) error {
	if !bytes.Contains(line, []byte(`"$meta"`)) {
		return c.Codec.Decode(line, r)
	}
	value, _ := record.Parse(string(line))
	message, _ := value.(map[string]any)
	metadata, ok := message["$meta"].(map[string]any)
	if !ok {
		return c.Codec.Decode(line, r)
	}
	r.Metadata = record.MetadataOf(metadata)
	if encoded, ok := message["$body_base64"].(string); ok {
		body, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return err
		}
		return c.bodies.Decode(body, r)
	}
	body, _ := record.AsTextOrJSON(message["$body"])
	return c.bodies.Decode([]byte(body), r)
}

func (t *Trial) sink(s Scope, stage string) sink.Sink[record.Record] {
	s.NeedWhole()
	rows := codec.JSON[record.Record]()
	if s.Opaque() {
		rows = record.Bodies()
	}
	if t.Labelled {
		rows = labelled{rows, stage, s.Opaque()}
	}
	return stdout.NewWriter(s.Stdout, rows)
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

package build

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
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

func (t *Trial) source(b *Builder, name string, input Input) source.Source[rows.Row] {
	path := t.Paths[name]
	if input.Sample != nil {
		return input.Sample(path)
	}
	lines := sampleLines{input.Decoder, input.Selects}
	return topicSample{file.Lines(file.Config{Path: path, Stdin: b.Stdin, Charset: "binary"}, lines), t.Began.UnixMilli()}
}

// SampleLines is the codec for the lines of a sample.
func SampleLines(bodies Decoder) codec.Codec[rows.Row] { return sampleLines{Decoder: bodies} }

// sampleLines also reads the lines of sluice tail --json, which hold a message's metadata beside its body.
type sampleLines struct {
	Decoder
	selects func(*codec.Metadata) bool
}

var errFilteredOut = errors.New("the source's filter leaves it out")

func (c sampleLines) Decode(line []byte, r *rows.Row) error {
	body, metadata, err := Unwrap(line)
	switch {
	case err != nil:
		return err
	case metadata == nil:
		return c.Decoder.Decode(line, r)
	case c.selects != nil && !c.selects(metadata):
		return errFilteredOut
	}
	return metadataDecoder{c.Decoder}.DecodeWith(body, *metadata, r)
}

// Unwrap takes apart a line of sluice tail --json. Any other line is its own body, and has no metadata.
func Unwrap(line []byte) (body []byte, _ *codec.Metadata, err error) {
	if !bytes.Contains(line, []byte(`"$meta"`)) {
		return line, nil, nil
	}
	message, _ := rows.Parse(string(line))
	metadata := message.Get("$meta")
	if metadata.Kind() != rows.Object {
		return line, nil, nil
	}
	if encoded := message.Get("$body_base64"); encoded.Kind() == rows.Text {
		body, err = base64.StdEncoding.DecodeString(encoded.Text())
		return body, rows.MetadataOf(metadata), err
	}
	return []byte(message.Get("$body").String()), rows.MetadataOf(metadata), nil
}

// standIn prints the records that the job's own sink can encode, so that a trial meets that sink's faults too.
type standIn struct {
	sink.Sink[rows.Row]
	own sink.Sink[rows.Row]
}

func (s standIn) Encode(dst []byte, r rows.Row) ([]byte, error) {
	if _, err := s.own.Encode(nil, r); err != nil {
		return nil, err
	}
	return s.Sink.Encode(dst, r)
}

func (t *Trial) sink(s Scope, stage string, own sink.Sink[rows.Row]) sink.Sink[rows.Row] {
	return standIn{t.printer(s, stage), own}
}

func (t *Trial) printer(s Scope, stage string) sink.Sink[rows.Row] {
	bodies, opaque := s.Bodies(), s.Opaque()
	if !opaque {
		bodies = s.JSONBodies(t)
	}
	if !t.Labelled {
		return stdout.NewWriter(s.Stdout, bodies)
	}
	return stdout.NewWriter(s.Stdout, Encoder(func(dst []byte, r rows.Row) ([]byte, error) {
		row, err := bodies.Encode(nil, r)
		if opaque {
			row = rows.OfText(strings.ToValidUTF8(string(row), "\uFFFD")).AppendJSON(nil)
		}
		return fmt.Appendf(dst, `{"sink":%s,"row":%s}`, rows.OfText(stage).AppendJSON(nil), row), err
	}))
}

// tableStandIn prints each row that is set, and the key of each that is deleted.
type tableStandIn struct {
	sink.Sink[rows.Row]
	own     sink.Sink[plan.Upsert]
	deleted *rows.Schema
}

func (s tableStandIn) Encode(dst []byte, u plan.Upsert) ([]byte, error) {
	if _, err := s.own.Encode(nil, u); err != nil {
		return nil, err
	} else if u.Deletes {
		u.Row = s.deleted.NewRow()
		u.Row.Values[0] = u.Key.Object()
	}
	return s.Sink.Encode(dst, u.Row)
}

func (t *Trial) tableSink(s Scope, stage string, own sink.Sink[plan.Upsert]) sink.Sink[plan.Upsert] {
	deleted, _ := s.Plan.Closed([]rows.Column{{Name: "$deleted"}})
	return tableStandIn{t.printer(s, stage), own, deleted}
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

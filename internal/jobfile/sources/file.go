package sources

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/formats"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avro"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
	"github.com/sluice/sluice/source/file/avrofile"
)

type fileSource struct {
	Path   settings.Path `key:"path,required" example:"orders.jsonl" doc:"A file, a pattern with *, ? and [...], or \"-\" with the quotes for standard input"`
	Format string        `key:"format" oneof:"jsonl json csv text bytes protobuf avro canal debezium" unset:"csv if the path ends in .csv or .tsv, avro for .avro, else jsonl" doc:"json is jsonl. Protobuf messages each follow their length, and Avro is a container file"`
	formats.Reading
	Header       bool             `key:"header" default:"true" doc:"For CSV. Without one, columns names the cells in their order"`
	Numbers      []string         `key:"numbers" doc:"The CSV columns that are numbers, if columns does not say"`
	Booleans     []string         `key:"booleans" doc:"Those that are true or false"`
	DecimalMark  string           `key:"decimal_mark" oneof:"point comma" unset:"point, or either in a file with semicolons" doc:"Of the numbers in CSV"`
	MaxLineBytes settings.Size    `key:"max_line_bytes" default:"4MiB" doc:"A longer line or row is a bad record"`
	EventTime    *build.EventTime `key:"event_time" example:"{field: ts}" unset:"when the job first ran; on standard input, when the line is read" doc:"The time by which windows count a record"`
	build.TableKeys
}

// File is the source with just a path and columns.
func File(path string, columns formats.Columns) build.Source {
	return &fileSource{Path: settings.Path(path), Reading: formats.Reading{Columns: columns}, Header: true}
}

// An opener reads the files of a config. A sample's lines may be those of sluice tail --json.
type opener func(config file.Config, isSample bool) source.Source[rows.Row]

func (f *fileSource) BuildSource(b *build.Builder) build.Input {
	schema, open := f.opener(b)
	at := func(path string, isSample bool) source.Source[rows.Row] {
		return open(file.Config{Path: path, Stdin: b.Stdin, MaxLineBytes: int(f.MaxLineBytes), Charset: f.Charset}, isSample)
	}
	input := build.Input{
		Decoder: build.Decoder{Schema: schema}, EventTime: f.EventTime, Table: &f.TableKeys,
		Open: func(codec.Codec[rows.Row]) []build.Part {
			return []build.Part{build.PartOf("", at(string(f.Path), false))}
		},
		Sample: func(path string) source.Source[rows.Row] { return at(path, true) },
	}
	if build.Feeds[f.Format] != nil {
		b.OnlyWith("other formats, since a deletion has no fields to take a time from", &f.EventTime)
		input.EventTime, input.Feed = nil, &build.FeedInput{Format: f.Format, Schema: formats.Schema(b, f.Columns), Read: string(f.Path), Settings: f.Format + f.Charset}
	}
	return input
}

// FormatOf gives the format that a file's name suggests.
func FormatOf(path string) string {
	return cmp.Or(map[string]string{".csv": "csv", ".tsv": "csv", ".avro": "avro"}[strings.ToLower(filepath.Ext(path))], "json")
}

func (f *fileSource) opener(b *build.Builder) (*rows.Schema, opener) {
	format := strings.Replace(cmp.Or(f.Format, FormatOf(string(f.Path))), "jsonl", "json", 1)
	if format == "csv" && f.Header {
		return f.table(b)
	} else if format != "csv" {
		b.OnlyWith("format: csv", &f.Header, &f.Numbers, &f.Booleans, &f.DecimalMark)
	}
	b.OnlyWith("a header", &f.Numbers, &f.Booleans, &f.DecimalMark)
	if format == "avro" {
		return f.container(b)
	}
	decoder := f.Input(b, format, (*formats.Reading).TextDecoder).Decoder
	if format == "json" {
		decoder = explained(decoder)
	}
	return decoder.Schema, func(config file.Config, isSample bool) source.Source[rows.Row] {
		if format == "bytes" {
			config.Charset = "binary"
		}
		switch {
		case format == "protobuf":
			return file.Prefixed(config, decoder)
		case isSample:
			return file.Lines(config, build.SampleLines(decoder))
		}
		return file.Lines(config, decoder)
	}
}

func (f *fileSource) container(b *build.Builder) (*rows.Schema, opener) {
	b.OnlyWith("messages, since an Avro file holds its own", &f.Schema)
	f.Check(b, "avro")
	schema := formats.Schema(b, f.Columns)
	return schema, func(config file.Config, _ bool) source.Source[rows.Row] {
		return avrofile.New(config, func(text string) (codec.Codec[rows.Row], error) {
			format, err := avro.Parse(text)
			if err != nil {
				return nil, err
			}
			return formats.Binary(schema, format.Decode), nil
		})
	}
}

// explained names the faults that come from the form of the whole file.
func explained(json build.Decoder) build.Decoder {
	return build.Decoder{Schema: json.Schema, FromBody: func(line []byte) (rows.Row, error) {
		r, err := json.FromBody(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if err == nil || !strings.HasPrefix(err.Error(), "not valid JSON") {
			return r, err
		}
		switch trimmed := bytes.TrimSpace(line); {
		case bytes.ContainsRune(trimmed, '\r'):
			return r, fmt.Errorf("%w; lines end in a carriage return alone, so save the file with LF or CRLF line endings", err)
		case !bytes.HasPrefix(trimmed, []byte("{")) || !bytes.HasSuffix(trimmed, []byte("}")):
			return r, fmt.Errorf("%w; each line must be one whole object or array, or else set format to csv or text", err)
		}
		return r, err
	}}
}

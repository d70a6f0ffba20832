// Package formats holds the keys that say what the bodies of messages look like, for sources and for sinks.
package formats

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/avro"
	"github.com/sluice/sluice/internal/rows/protobuf"
)

// Details are the keys that a format needs for reading and for writing.
type Details struct {
	Charset   string        `key:"charset" unset:"utf-8" doc:"For JSON, text and CSV: an encoding such as gbk"`
	Delimiter string        `key:"delimiter" unset:"a comma, or what a file's header shows" doc:"For CSV: one character, or tab"`
	Schema    settings.Path `key:"schema" doc:"For Protobuf, a .proto file or a descriptor set. For Avro, an .avsc file"`
	Message   string        `key:"message" unset:"the schema's only one" doc:"For Protobuf: the type of the bodies"`
}

// A schema is that of a binary format.
type schema interface {
	Columns() []rows.Column
	Decode(body []byte, wants func(name string) bool) ([]rows.Field, error)
	Encode(dst []byte, fields []rows.Field) ([]byte, error)
}

// Check notes the keys that a format has no use for.
func (d *Details) Check(b *build.Builder, format string) {
	if format != "json" && format != "text" && format != "csv" {
		b.OnlyWith("format: json, text or csv", &d.Charset)
	}
	if format != "csv" {
		b.OnlyWith("format: csv", &d.Delimiter)
	}
	if format != "protobuf" {
		b.OnlyWith("format: protobuf", &d.Message)
	}
	if format != "protobuf" && format != "avro" {
		b.OnlyWith("format: protobuf or avro", &d.Schema)
	}
}

// load gives nil after a fault.
func (d *Details) load(b *build.Builder, format string) (loaded schema) {
	var err error
	switch {
	case d.Schema == "":
		err = fmt.Errorf("format: %s needs a schema", format)
	case format == "avro":
		loaded, err = avro.Load(string(d.Schema))
	default:
		loaded, err = protobuf.Load(string(d.Schema), d.Message)
	}
	if err != nil {
		b.Add(&d.Schema, "%v", err)
		return nil
	}
	return loaded
}

// charset gives nil for UTF-8.
func (d *Details) charset(b *build.Builder) encoding.Encoding {
	if d.Charset == "" {
		return nil
	}
	found, err := htmlindex.Get(d.Charset)
	if err != nil {
		b.Add(&d.Charset, "charset is %q; give a name that browsers know, such as utf-8, gbk, big5 or shift_jis", d.Charset)
	} else if name, _ := htmlindex.Name(found); name == "utf-8" {
		return nil
	}
	return found
}

// Reading is the keys of a source, beside its format.
type Reading struct {
	Columns Columns `key:"columns" example:"{id: string, cents: bigint, ts: timestamp}" unset:"each field has the type of its value" doc:"The types of fields, to which their values are converted"`
	Details
}

// Columns are declared types.
type Columns = settings.Named[rows.Type]

// Schema gives that of a source's rows, which have the declared columns and may have others.
func Schema(b *build.Builder, declared Columns) *rows.Schema {
	columns := make([]rows.Column, len(declared))
	for i, line := range declared {
		columns[i] = rows.Column{Name: line.Name, Type: line.Value}
	}
	schema := b.Plan.Open()
	schema.Declare(columns)
	return schema
}

// Input gives a source its decoder. That of a change feed only makes text, which each of its tables reads.
func (r *Reading) Input(b *build.Builder, format string, decoder func(*Reading, *build.Builder, string) build.Decoder) build.Input {
	if build.Feeds[format] == nil {
		return build.Input{Decoder: decoder(r, b, format)}
	}
	r.Check(b, "text")
	r.charset(b)
	return build.Input{Decoder: decoder(&Reading{Details: r.Details}, b, "text"), Feed: &build.FeedInput{Format: format, Schema: Schema(b, r.Columns)}}
}

// Decoder reads whole bodies.
func (r *Reading) Decoder(b *build.Builder, format string) build.Decoder {
	d := r.TextDecoder(b, format)
	if format != "json" && format != "text" && format != "csv" {
		return d
	}
	charset, fromText := r.charset(b), d.FromBody
	d.FromBody = func(body []byte) (_ rows.Row, err error) {
		if charset == nil && !utf8.Valid(body) {
			return rows.Row{}, errors.New("the message is not UTF-8 text; if it is in another encoding, name that as the source's charset, such as gbk")
		} else if charset != nil {
			// The library marks what it cannot read, and reports no error.
			if body, err = charset.NewDecoder().Bytes(body); err != nil || bytes.ContainsRune(body, utf8.RuneError) {
				return rows.Row{}, fmt.Errorf("the message is not valid in the charset %s", r.Charset)
			}
		}
		return fromText(bytes.TrimPrefix(body, []byte("\uFEFF")))
	}
	return d
}

// TextDecoder is [Reading.Decoder] for bodies that are known to be UTF-8 if they are text.
func (r *Reading) TextDecoder(b *build.Builder, format string) build.Decoder {
	r.Check(b, format)
	switch format {
	case "text", "bytes":
		b.OnlyWith("a format that has fields; make them of $body in a map step", &r.Columns)
		_, schema := rows.NewLayout(map[string]rows.Form{"text": rows.Textual, "bytes": rows.Opaque}[format], b.Plan.Zone)
		return build.Decoder{Schema: schema, FromBody: func(body []byte) (rows.Row, error) { return schema.FromBody(body), nil }}
	case "csv":
		return r.delimited(b)
	case "protobuf", "avro":
		return r.binary(b, format)
	}
	return JSON(Schema(b, r.Columns))
}

// JSON reads UTF-8.
func JSON(schema *rows.Schema) build.Decoder {
	return build.Decoder{Schema: schema, FromBody: func(body []byte) (rows.Row, error) {
		return schema.FromJSON(unsafe.String(unsafe.SliceData(body), len(body)))
	}}
}

func (r *Reading) binary(b *build.Builder, format string) build.Decoder {
	loaded, schema := r.load(b, format), Schema(b, r.Columns)
	if loaded == nil {
		return build.Decoder{Schema: schema}
	}
	names := rows.Names(loaded.Columns())
	for i, line := range r.Columns {
		if !slices.Contains(names, line.Name) {
			b.Add(&r.Columns[i].Value, "the schema has no field %q; %s", line.Name, spelling.Suggest(line.Name, "its fields", names))
		}
	}
	schema.Close(loaded.Columns())
	return Binary(schema, loaded.Decode)
}

// Binary reads bodies through a function that gives their fields.
func Binary(schema *rows.Schema, decode func(body []byte, wants func(string) bool) ([]rows.Field, error)) build.Decoder {
	wants, shown := schema.Wants, shownIn(schema.Zone)
	return build.Decoder{Schema: schema, FromBody: func(body []byte) (rows.Row, error) {
		fields, err := decode(body, wants)
		if err != nil {
			return rows.Row{}, err
		}
		if schema.Zone != nil {
			fields = eachScalar(rows.Type{}, fields, shown)
		}
		return schema.FromFields(fields)
	}}
}

// Cell gives the value of a CSV cell, in which nothing but white space is null unless the column is text.
func Cell(text string, t rows.Type) rows.Value {
	if t.Kind == rows.Text {
		return rows.OfText(strings.Clone(text))
	} else if text = strings.TrimSpace(text); text == "" {
		return rows.Nil()
	} else if t.IsJSON() || t.Kind >= rows.List {
		if v, err := rows.Parse(text); err == nil {
			return v
		}
	}
	return rows.OfText(text)
}

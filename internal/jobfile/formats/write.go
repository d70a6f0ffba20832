package formats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan/spelling"
	"github.com/sluice/sluice/internal/rows"
)

// Writing is the keys of a sink that sends messages.
type Writing struct {
	Format string           `key:"format" oneof:"json text csv protobuf avro debezium" unset:"json, or each body as it came from a source of text or bytes" doc:"Of the bodies. A table needs debezium, which is its changes"`
	Body   build.Expression `key:"body" unset:"$body" doc:"For text: the text"`
	Details
}

// ChangeFormat implements [build.ChangeSink].
func (w *Writing) ChangeFormat() *string { return &w.Format }

// Encoder writes each row as a body.
func (w *Writing) Encoder(s build.Scope) codec.Codec[rows.Row] {
	w.Check(s.Builder, strings.Replace(cmp.Or(w.Format, "json"), "debezium", "json", 1))
	if w.Format != "text" {
		s.OnlyWith("format: text", &w.Body)
	}
	if s.Rows.Schema.Form == rows.Opaque {
		s.OnlyWith("text, and the source has format: bytes", &w.Charset)
	}
	bodies, charset := w.encoder(s), w.charset(s.Builder)
	if charset == nil {
		return bodies
	}
	return build.Encoder(func(dst []byte, r rows.Row) ([]byte, error) {
		text, err := bodies.Encode(nil, r)
		if err != nil {
			return dst, err
		}
		body, err := charset.NewEncoder().Bytes(text)
		if err != nil {
			return dst, fmt.Errorf("the record has a character that the charset %s lacks; choose one that has it, such as gb18030 or utf-8", w.Charset)
		}
		return append(dst, body...), nil
	})
}

func (w *Writing) encoder(s build.Scope) codec.Codec[rows.Row] {
	switch w.Format {
	case "text":
		return w.text(s)
	case "csv":
		return w.delimited(s)
	case "protobuf", "avro":
		return w.binary(s)
	case "json":
		s.NeedFields(&w.Format)
	}
	return s.Bodies()
}

func (w *Writing) text(s build.Scope) build.Encoder {
	body, err := s.Rows.Body()
	textOf := func(r rows.Row) (string, error) {
		v, err := body.Eval(r)
		return v.Text(), err
	}
	if s.Given(&w.Body) {
		textOf = s.TextOrJSON(&w.Body)
	} else if err != nil {
		s.Add(&w.Format, "format: text needs body, an expression that gives the text")
	}
	return func(dst []byte, r rows.Row) ([]byte, error) {
		text, err := textOf(r)
		return append(dst, text...), err
	}
}

func (w *Writing) delimited(s build.Scope) build.Encoder {
	known, open := s.Rows.Schema.Known()
	if open || len(known) == 0 {
		s.Add(&w.Format, "format: csv needs to know the fields and their order; list them in a map step")
	}
	comma, columns := cmp.Or(w.Comma(s.Builder), ','), make([]build.Getter[rows.Value], len(known))
	for i, column := range known {
		field, _ := s.Rows.Field(column.Name) // it is known
		columns[i] = field.Eval
	}
	return func(dst []byte, r rows.Row) ([]byte, error) { return appendDelimited(dst, r, columns, comma) }
}

func (w *Writing) binary(s build.Scope) build.Encoder {
	s.NeedFields(&w.Format)
	loaded := w.load(s.Builder, w.Format)
	if loaded == nil {
		return nil
	}
	known, _ := s.Rows.Schema.Known()
	names := rows.Names(loaded.Columns())
	plain := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) } // Protobuf takes JSON's spelling too.
	for _, column := range known {
		if !slices.ContainsFunc(names, func(name string) bool { return plain(name) == plain(column.Name) }) {
			s.Add(&w.Schema, "the schema has no field %q, so it would be lost; %s", column.Name, spelling.Suggest(column.Name, "its fields", names))
		}
	}
	zone, whole := s.Plan.Zone, rows.Type{Kind: rows.Object, Columns: loaded.Columns()}
	read := readIn(zone)
	return func(dst []byte, r rows.Row) ([]byte, error) {
		fields := r.Fields()
		if zone != nil {
			fields = eachScalar(whole, fields, read)
		}
		return loaded.Encode(dst, fields)
	}
}

package job

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

type fileSourceSpec struct {
	Path        setting        `key:"path,required"`
	Format      setting        `key:"format"`
	Delimiter   setting        `key:"delimiter"`
	Numbers     *[]setting     `key:"numbers"`
	Booleans    []setting      `key:"booleans"`
	MaxLineSize setting        `key:"max_line_size"`
	EventTime   *eventTimeSpec `key:"event_time"`
}

func (b *builder) fileSource(p *pipelines.Pipeline, spec *fileSourceSpec, bodies codec.Codec[record]) pipelines.Stream[record] {
	config := file.Config{Path: b.path(spec.Path), Stdin: b.options.Stdin, MaxLineBytes: int(b.size(spec.MaxLineSize))}
	format := b.choice(spec.Format, "jsonl", "csv", "bytes")
	if spec.Format.value == "" && strings.EqualFold(filepath.Ext(config.Path), ".csv") {
		format = "csv"
	}
	if format != "csv" && (spec.Delimiter.value != "" || spec.Numbers != nil || spec.Booleans != nil) {
		b.add(spec.Path.at, "delimiter, numbers and booleans apply only with format: csv")
	}
	var from source.Source[record]
	switch format {
	case "csv":
		// Otherwise the question would be asked of each row, and every row skipped.
		if b.goesOn && spec.Numbers == nil {
			b.add(spec.Path.at, "a job that goes on after bad records must say which CSV columns are numbers; add numbers: [...], or numbers: [] if none is")
		}
		config.Delimiter = b.delimiter(spec.Delimiter)
		from = file.Rows(config, b.columns(spec).bind)
	case "bytes":
		b.used.opaque, from = true, file.Lines(config, bodies)
	default:
		from = file.Lines(config, jsonLines{bodies})
	}
	if _, err := from.Describe(); err != nil {
		b.add(spec.Path.at, "%v", err)
	}
	var timing pipelines.SourceOption[record]
	if spec.EventTime != nil {
		timing = pipelines.EventTime(b.eventTime(spec.EventTime), b.duration(spec.EventTime.MaxDelay))
	}
	return pipelines.From(p, sourceStage, from, timing)
}

func (b *builder) delimiter(s setting) rune {
	switch d, size := utf8.DecodeRuneInString(s.value); {
	case s.value == "tab", s.value == `\t`:
		return '\t'
	case size < len(s.value):
		b.reject(s, `give one character in quotes, such as ";", or the word tab`)
	case size > 0:
		return d
	}
	return 0
}

// jsonLines refuses text in another encoding, which the JSON parser would pass on as it is, and
// explains the faults that come from the form of the whole file.
type jsonLines struct{ codec.Codec[record] }

func (c jsonLines) Decode(line []byte, r *record) error {
	if !utf8.Valid(line) {
		return errors.New("it is not UTF-8 text; save the file as UTF-8")
	}
	err := c.Codec.Decode(line, r)
	switch trimmed := bytes.TrimSpace(line); {
	case err == nil:
		return nil
	case bytes.ContainsRune(trimmed, '\r'):
		return fmt.Errorf("%w; lines end in a carriage return alone, so save the file with LF or CRLF line endings", err)
	case !bytes.HasPrefix(trimmed, []byte("{")) || !bytes.HasSuffix(trimmed, []byte("}")):
		return fmt.Errorf("%w; each line must be one whole object, with no array around them, or else set format to csv or bytes", err)
	}
	return err
}

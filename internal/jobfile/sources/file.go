package sources

import (
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

type fileSource struct {
	Path         settings.Path    `key:"path,required" example:"orders.jsonl" doc:"A file, a pattern with *, ? and [...], or \"-\" with the quotes for standard input"`
	Format       string           `key:"format" oneof:"jsonl csv bytes" unset:"csv if the path ends in .csv, else jsonl" doc:"bytes passes each line on as it is"`
	Delimiter    string           `key:"delimiter" default:"," doc:"For CSV: one character, or tab"`
	Numbers      []string         `key:"numbers" doc:"The CSV columns that are numbers"`
	Booleans     []string         `key:"booleans" doc:"Those that are true or false"`
	MaxLineBytes settings.Size    `key:"max_line_bytes" default:"4MiB" doc:"A longer line or row is a bad record"`
	EventTime    *build.EventTime `key:"event_time" example:"{field: ts}" unset:"when the job first ran; on standard input, when the line is read" doc:"The time by which windows count a record"`
}

func (f *fileSource) BuildSource(s build.Scope, usage *record.Usage) build.Input {
	config := file.Config{Path: string(f.Path), Stdin: s.Stdin, MaxLineBytes: int(f.MaxLineBytes)}
	if f.Format != "csv" && (f.Format != "" || !strings.EqualFold(filepath.Ext(config.Path), ".csv")) {
		s.OnlyWith("format: csv", &f.Delimiter, &f.Numbers, &f.Booleans)
		usage.Opaque = f.Format == "bytes"
		input := s.InputOf(file.Lines(config, build.Lines(usage)), f.EventTime)
		input.Sample = func(path string) source.Source[record.Record] {
			config.Path = path
			return file.Lines(config, build.SampleLines(usage))
		}
		return input
	}
	// Otherwise the question would be asked of each row, and every row skipped.
	if s.GoesOn && !s.Given(&f.Numbers) {
		s.Add(&f.Path, "a job that goes on after bad records must say which CSV columns are numbers; add numbers: [...], or numbers: [] if none is")
	}
	config.Delimiter = f.delimiter(s)
	bind := f.columns(s, usage).bind
	input := s.InputOf(file.Rows(config, bind), f.EventTime)
	input.Sample = func(path string) source.Source[record.Record] {
		config.Path = path
		return file.Rows(config, bind)
	}
	return input
}

func (f *fileSource) delimiter(s build.Scope) rune {
	if f.Delimiter == "tab" || f.Delimiter == `\t` {
		return '\t'
	}
	d, size := utf8.DecodeRuneInString(f.Delimiter)
	if size < len(f.Delimiter) {
		s.Add(&f.Delimiter, `delimiter is %q; give one character in quotes, such as ";", or the word tab`, f.Delimiter)
	}
	return d
}

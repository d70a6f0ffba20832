// Package files holds the keys that the file and S3 sinks share.
package files

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
)

// Layout says what the files hold and where they go.
type Layout struct {
	Format       string                           `key:"format,starter" oneof:"jsonl lines csv parquet debezium" default:"jsonl" doc:"jsonl, lines for each record's bytes as they are, csv, parquet, or debezium for a table's changes"`
	Compression  format.Compression               `key:"compression" oneof:"gzip zstd" example:"zstd" doc:"Adds .gz or .zst to the name. Parquet compresses its pages, with Snappy by default"`
	Columns      settings.Named[build.Expression] `key:"columns" doc:"For CSV and Parquet, in order"`
	Types        settings.Named[columnType]       `key:"types" unset:"text, or what follows from the source's columns" doc:"Of the columns. A list or an object becomes JSON text"`
	KeepFormulas bool                             `key:"keep_formulas" default:"false" doc:"Leaves as they are the CSV cells that a spreadsheet would run"`
	Folders      []folder                         `key:"folders" example:"[{time: ts}]" doc:"From the outermost inwards"`
	TimeUnit     string                           `key:"time_unit" oneof:"s ms us ns days" unset:"ms, but a number that looks like another is bad" doc:"Of times that are numbers since 1970"`
	RollBytes    settings.Size                    `key:"roll_bytes" default:"128MiB" doc:"A task finishes its files when they reach this size, all together and before compression"`
}

type folder struct {
	Field  build.Expression `key:"field,alternative" doc:"Gives NAME=VALUE"`
	Time   build.Expression `key:"time,alternative" doc:"Gives the time in a layout"`
	Name   string           `key:"name" unset:"the field's own" doc:"For a field. Required for a computed value"`
	Layout string           `key:"layout" default:"date=2006-01-02" doc:"For a time: a pattern such as dt=yyyy-MM-dd, or Go's, with / between levels"`
	Zone   settings.Zone    `key:"zone" unset:"the job's, or UTC" doc:"For a time: the zone in which it is written"`
}

func (l *Layout) clock() rows.Clock { return rows.Clock{Unit: l.TimeUnit, SetUnit: "time_unit: %s"} }

// ChangeFormat implements [build.ChangeSink].
func (l *Layout) ChangeFormat() *string { return &l.Format }

// Build returns what a sink is made with.
func (l *Layout) Build(s build.Scope) (format.Format[rows.Row], []format.Folder[rows.Row]) {
	folders := make([]format.Folder[rows.Row], len(l.Folders))
	for i := range l.Folders {
		folders[i] = l.Folders[i].build(s, l.clock())
	}
	return l.format(s), folders
}

func (l *Layout) format(s build.Scope) format.Format[rows.Row] {
	if l.Format != "csv" {
		s.OnlyWith("format: csv", &l.KeepFormulas)
	}
	if l.Format != "csv" && l.Format != "parquet" {
		s.OnlyWith("format: csv or parquet; to choose the fields of other formats, add a map step", &l.Columns, &l.Types)
	} else if len(l.Columns) == 0 {
		s.Add(&l.Format, "format: %s needs columns, as lines of the form name: expression", l.Format)
	}
	switch l.Format {
	case "lines":
		return format.Lines(s.Bodies())
	case "csv":
		return format.CSV(format.CSVConfig{KeepFormulas: l.KeepFormulas}, l.columns(s)...)
	case "parquet":
		return parquet.New(l.columns(s)...)
	}
	s.Rows.Schema.KeepBody()
	if s.Opaque() {
		s.Add(&l.Format, "the source has format: bytes or text, so this sink needs format: lines, or a map step that makes fields")
	}
	return format.JSONLines[rows.Row]()
}

func (f *folder) build(s build.Scope, clock rows.Clock) format.Folder[rows.Row] {
	if s.Given(&f.Time) {
		if f.Name != "" {
			s.Add(&f.Name, "a folder by time takes its name from layout, such as %s=2006-01-02", f.Name)
		}
		clock.Zone = f.Zone.Location
		return format.ByTime(f.Layout, cmp.Or(s.Zone(f.Zone.Location), time.UTC), s.Time(&f.Time, clock, build.Required))
	}
	s.OnlyWith("a folder by time", &f.Layout, &f.Zone)
	name := cmp.Or(f.Name, f.Field.Leaf())
	if name == "" && f.Field.IsSet() {
		s.Add(&f.Field, "field is %q; name one field, or give an expression and a name beside it", &f.Field)
	}
	return format.ByField(name, s.Text(&f.Field))
}

package job

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/format/parquet"
)

type fileSpec struct {
	Path setting `key:"path,required"`
	filesSpec
}

func (s *fileSpec) build(b *builder) sink.Sink[record] {
	config := file.Config{Path: b.path(s.Path), RollAfter: b.positiveDuration(s.RollAfter), RollBytes: b.size(s.RollSize), Compression: s.compression(b)}
	as, folders := s.layout(b, s.Path.at)
	return file.New(config, as, folders...)
}

// filesSpec holds the keys that the file and S3 sinks share.
type filesSpec struct {
	Format         setting       `key:"format"`
	Compression    setting       `key:"compression"`
	Columns        namedSettings `key:"columns"`
	Types          namedSettings `key:"types"`
	EscapeFormulas setting       `key:"escape_formulas"`
	Folders        []folderSpec  `key:"folders"`
	TimeUnit       setting       `key:"time_unit"`
	RollAfter      setting       `key:"roll_after"`
	RollSize       setting       `key:"roll_size"`
}

type folderSpec struct {
	Field  *setting `key:"field,alternative"`
	Time   *setting `key:"time,alternative"`
	Name   setting  `key:"name"`
	Layout setting  `key:"layout"`
	Zone   setting  `key:"zone"`
}

func (s *filesSpec) compression(b *builder) format.Compression {
	return format.Compression(b.choice(s.Compression, string(format.Gzip), string(format.Zstd)))
}

func (s *filesSpec) layout(b *builder, at position) (format.Format[record], []format.Folder[record]) {
	unit := b.epochUnit(s.TimeUnit)
	folders := make([]format.Folder[record], len(s.Folders))
	for i := range s.Folders {
		folders[i] = s.Folders[i].build(b, unit)
	}
	return s.format(b, at, unit), folders
}

func (s *filesSpec) format(b *builder, at position, unit epochUnit) format.Format[record] {
	name := cmp.Or(b.choice(s.Format, "jsonl", "lines", "csv", "parquet"), "jsonl")
	if name != "csv" && s.EscapeFormulas.value != "" {
		b.add(s.EscapeFormulas.at, "escape_formulas is only for format: csv")
	}
	switch isTable := name == "csv" || name == "parquet"; {
	case isTable && len(s.Columns) == 0:
		b.add(s.Format.at, "format: %s needs columns, as lines of the form name: expression", name)
	case !isTable && len(s.Columns)+len(s.Types) > 0:
		b.add(at, "columns and types are only for format: csv or parquet; to choose fields for %s, add a map step", name)
	}
	switch name {
	case "lines":
		return format.Lines(b.bodies())
	case "csv":
		return format.CSV(format.CSVConfig{KeepFormulas: b.choice(s.EscapeFormulas, "true", "false") == "false"}, s.columns(b, unit)...)
	case "parquet":
		return parquet.New(s.columns(b, unit)...)
	}
	b.jsonBodies(at)
	return format.JSONLines[record]()
}

func (s *folderSpec) build(b *builder, unit epochUnit) format.Folder[record] {
	if s.Field != nil {
		if s.Layout.value+s.Zone.value != "" {
			b.add(s.Field.at, "layout and zone are only for a folder by time")
		}
		name := s.Name.value
		if path := fieldPath.FindStringSubmatch(s.Field.value); path != nil {
			name = cmp.Or(name, path[1])
		} else if name == "" || s.Field.value == "" {
			b.reject(*s.Field, "name one field, or give an expression and a name beside it")
		}
		return format.ByField(name, b.text(*s.Field))
	}
	if s.Name.value != "" {
		b.add(s.Name.at, "a folder by time takes its name from layout, such as %s=2006-01-02", s.Name.value)
	}
	zone, err := time.LoadLocation(s.Zone.value)
	if err != nil {
		b.reject(s.Zone, "give a zone that this system's tzdata has, such as UTC or Asia/Shanghai")
	}
	e := b.expression(*s.Time, s.Time.value)
	return format.ByTime(cmp.Or(s.Layout.value, "date=2006-01-02"), zone, func(r record) (time.Time, error) {
		value, err := e.evaluate(r)
		if err != nil {
			return time.Time{}, err
		}
		at, ok := unit.asTime(value)
		if !ok {
			return at, fmt.Errorf("%s is %s, but a folder by time needs %s", e.text, describe(value), unit.wanted())
		}
		return at, nil
	})
}

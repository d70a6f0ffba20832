package jobfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/rows"
)

// A Starter says what a new job file has.
type Starter struct {
	Name, Source, Sink string
	Steps              []string
	// Keys are values for those of the source's keys that it has, in place of its examples.
	Keys map[string]string
	// Columns may be nil. NeedsZone says that some of their times have none.
	Columns   []rows.Column
	NeedsZone bool
}

// Starter writes a commented job file.
func (f Format) Starter(s Starter) (string, error) {
	var text strings.Builder
	var errs []error
	add := func(role, part string, err error) {
		text.WriteString(part)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", role, err))
		}
	}
	fmt.Fprintf(&text, "# Check it with sluice lint. sluice schema --markdown lists every key.\nname: %q\n", s.Name)
	if s.NeedsZone {
		text.WriteString("zone: ${ZONE} # Some times name no zone, so say which they are in, such as Asia/Shanghai\n")
	}
	part, err := settings.Starter[build.Source](f.catalog, s.Source, "  ")
	if part = s.filled(part); s.has("changes", "serve") {
		part += "    key: id # Makes it a table of the latest row of each key\n"
	}
	add("source", "source:\n"+part, err)
	steps, lead := s.Steps, "  - "
	if len(steps) == 0 {
		steps, lead = []string{"filter", "aggregate"}, "#  - "
		text.WriteString("#")
	}
	text.WriteString("steps:\n")
	for _, step := range steps {
		part, err = settings.Starter[build.Step](f.catalog, step, lead)
		add("step", part, err)
	}
	part, err = settings.Starter[build.Sink](f.catalog, s.Sink, "  ")
	if s.has("serve") && !s.has("changes") {
		part = strings.Replace(part, "format: jsonl", "format: debezium", 1)
	}
	add("sink", "sink:\n"+part, err)
	if s.has("aggregate", "top", "join") {
		text.WriteString(starterPolicy)
	}
	return text.String(), errors.Join(errs...)
}

func (s Starter) has(kinds ...string) bool {
	return slices.ContainsFunc(s.Steps, func(step string) bool { return slices.Contains(kinds, step) })
}

const starterPolicy = `late_records: # Those that are further out of order than max_delay, and miss their result
  action: fail # Stops the job at the first. Or say drop, or give a sink for them in place of the action
`

// sourceKey finds a line of the source: whether it is a comment, its key, its value and what it is for.
var sourceKey = regexp.MustCompile(`(?m)^    (# )?(\w+): (.*?)( # .*)$`)

func (s Starter) filled(source string) string {
	timed := slices.IndexFunc(s.Columns, func(c rows.Column) bool { return c.Type.Kind == rows.Time && plainWord.MatchString(c.Name) })
	return sourceKey.ReplaceAllStringFunc(source, func(line string) string {
		parts := sourceKey.FindStringSubmatch(line)
		off, key, value, comment := parts[1], parts[2], parts[3], parts[4]
		switch {
		case s.Keys[key] != "":
			off, value = "", scalar(s.Keys[key])
		case key == "group":
			value = scalar(s.Name)
		case key == "columns" && s.Columns != nil:
			return "    columns:" + comment + columnLines(s.Columns)
		case key == "event_time" && timed >= 0:
			value = strings.Replace(value, "field: ts", "field: "+s.Columns[timed].Name, 1)
		}
		if key == "event_time" && len(s.Steps) > 0 && (s.Columns == nil || timed >= 0) {
			off = ""
		}
		return "    " + off + key + ": " + value + comment
	})
}

func columnLines(columns []rows.Column) string {
	var text strings.Builder
	for _, column := range columns {
		name, written := column.Name, column.Type.String()
		if !plainWord.MatchString(name) || strings.EqualFold(name, "null") {
			name = string(rows.OfText(name).AppendJSON(nil))
		}
		if strings.ContainsAny(written, "`$") {
			written = scalar(written)
		}
		fmt.Fprintf(&text, "\n      %s: %s", name, written)
	}
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// scalar writes any text as a value that stays that text.
func scalar(text string) string {
	return strings.ReplaceAll(string(rows.OfText(text).AppendJSON(nil)), "${", "$${")
}

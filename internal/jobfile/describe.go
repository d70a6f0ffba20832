package jobfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
)

// Schema is the JSON Schema of job files.
func (f Format) Schema() ([]byte, error) { return settings.Schema[jobKeys](f.catalog) }

// Reference is the page that lists every key.
func (f Format) Reference() string {
	return "# Job file reference\n\n`sluice schema --markdown` writes this page. [Job files](job-files.md) explains the kinds of value.\n" +
		settings.Reference[jobKeys](f.catalog)
}

// Starter writes a commented job file.
func (f Format) Starter(name, source string, steps []string, sink string) (string, error) {
	var text strings.Builder
	var errs []error
	add := func(role, part string, err error) {
		text.WriteString(part)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", role, err))
		}
	}
	fmt.Fprintf(&text, "# Check it with sluice lint. sluice schema --markdown lists every key.\nname: %q\nsource:\n", name)
	part, err := settings.Starter[build.Source](f.catalog, source, "  ")
	waitsForTime := slices.ContainsFunc(steps, func(step string) bool { return step == "aggregate" || step == "top" || step == "join" })
	if len(steps) > 0 {
		part = strings.Replace(part, "# event_time:", "event_time:", 1)
	}
	add("source", strings.Replace(part, "group: my-job", fmt.Sprintf("group: %q", name), 1), err)
	lead := "  - "
	if len(steps) == 0 {
		steps, lead = []string{"filter", "aggregate"}, "#  - "
		text.WriteString("#")
	}
	text.WriteString("steps:\n")
	for _, step := range steps {
		part, err = settings.Starter[build.Step](f.catalog, step, lead)
		add("step", part, err)
	}
	part, err = settings.Starter[build.Sink](f.catalog, sink, "  ")
	add("sink", "sink:\n"+part, err)
	if waitsForTime {
		text.WriteString(starterPolicy)
	}
	return text.String(), errors.Join(errs...)
}

const starterPolicy = `late_records: # Those that are further out of order than max_delay, and miss their result
  action: fail # Stops the job at the first. Or say drop, or give a sink for them in place of the action
`

// Kinds names what a file may use.
func (f Format) Kinds() (sources, steps, sinks []string) {
	return settings.Kinds[build.Source](f.catalog), settings.Kinds[build.Step](f.catalog), settings.Kinds[build.Sink](f.catalog)
}

package jobfile

import (
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/sql"
)

// Schema is the JSON Schema of job files.
func (f Format) Schema() ([]byte, error) { return settings.Schema[jobKeys](f.catalog) }

// Reference is the page that lists every key.
func (f Format) Reference() string {
	return "# Job file reference\n\n`sluice schema --markdown` writes this page. [Job files](job-files.md) explains the kinds of value.\n" +
		settings.Reference[jobKeys](f.catalog)
}

// FunctionReference is the page that lists every function.
func (f Format) FunctionReference() string { return sql.Reference(f.functions) }

// Kinds names what a file may use.
func (f Format) Kinds() (sources, steps, sinks []string) {
	return settings.Kinds[build.Source](f.catalog), settings.Kinds[build.Step](f.catalog), settings.Kinds[build.Sink](f.catalog)
}

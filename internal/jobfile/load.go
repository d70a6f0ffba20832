// Package jobfile puts a job file's parts together.
package jobfile

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/lookups"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/jobfile/sinks"
	"github.com/sluice/sluice/internal/jobfile/sources"
	"github.com/sluice/sluice/internal/jobfile/steps"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/sql"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/pipelines"
)

// A Format is the job files that one binary takes.
type Format struct {
	catalog settings.Catalog
	// functions are its own.
	functions []plan.Function
}

// NewFormat adds components to those that every binary has.
func NewFormat(components []build.Component) (Format, error) {
	catalog, err := build.NewCatalog(slices.Concat(sources.All(), steps.All(), sinks.All(), lookups.All(), components), "name", "when", "otherwise", "steps")
	own, functionErr := build.Functions(components, sql.FunctionNames())
	return Format{catalog, own}, cmp.Or(err, functionErr)
}

// Functions has by name all that queries and steps may call. The zone may be nil.
func (f Format) Functions(zone *time.Location) map[string]plan.Function {
	return functions.Library(zone, f.functions)
}

// A File is a job file that has no faults.
type File struct {
	// Pipeline is the job.
	Pipeline *pipelines.Pipeline
	keys     *jobKeys
	builder  *build.Builder
}

// Load connects to nothing. Its error is a [settings.Report].
func (f Format) Load(path string, around build.Surroundings, fresh bool) (*File, error) {
	if around.LookupEnv == nil {
		around.LookupEnv = os.LookupEnv
	}
	around.Logger, around.Stdout = cmp.Or(around.Logger, slog.Default()), build.Shared(cmp.Or(around.Stdout, io.Writer(os.Stdout)))
	keys := new(jobKeys)
	faults, readable := settings.Read(path, keys, f.catalog, around.LookupEnv)
	if !readable {
		return nil, faults.Err()
	}
	b := &build.Builder{Faults: faults, Surroundings: around, Blobs: build.BlobsIn(f.catalog)}
	if keys.build(b, f.Functions(keys.Zone.Location), fresh) {
		b.Validate(&keys.Checkpoint.Store, &keys.Checkpoint.Interval, &keys.Checkpoint.Lease, &keys.Shuffle, &keys.Delivery, &keys.Name)
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	file := &File{b.Pipeline, keys, b}
	file.annotate()
	return file, nil
}

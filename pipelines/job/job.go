// Package job turns a YAML job file into a pipeline. It is a thin layer over the library: whatever a
// file can say, a Go program can say with the packages pipelines and operators.
package job

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/pipelines"
)

// Options are what a job takes from its surroundings and not from its file.
type Options struct {
	// Fresh and Logger are those of [pipelines.Config].
	Fresh  bool
	Logger *slog.Logger
	// Stdout is where the stdout sink writes, [os.Stdout] by default.
	Stdout io.Writer
	// LookupEnv finds the variables that the file names, [os.LookupEnv] by default.
	LookupEnv func(name string) (string, bool)
}

// Load reads a job file and builds its pipeline, without connecting to anything. The error lists
// the file's faults, each as path:line:column and a message.
func Load(path string, options Options) (*pipelines.Pipeline, error) {
	if options.LookupEnv == nil {
		options.LookupEnv = os.LookupEnv
	}
	options.Stdout = cmp.Or(options.Stdout, io.Writer(os.Stdout))
	b := &builder{faults: &faults{path: path}, options: options}
	root, err := parse(b.faults)
	if err != nil {
		return nil, err
	}
	var spec jobSpec
	if bind(root, &spec, b.faults, options.LookupEnv); b.err() != nil {
		return nil, b.err()
	}
	p := b.pipeline(&spec)
	if b.err() != nil {
		return nil, b.err()
	}
	if err := p.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// A builder goes on after a fault, so that one run reports them all.
type builder struct {
	*faults
	options Options
	// used collects the message's fields that expressions name, until a step replaces the record.
	used *usedFields
	// atLeastOnce says that the job does not commit exactly once, so its sink needs no marker.
	atLeastOnce bool
}

func (b *builder) pipeline(spec *jobSpec) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{
		Name:     spec.Name.value,
		Store:    b.store(spec.Checkpoint.Store),
		Interval: b.positiveDuration(spec.Checkpoint.Interval),
		Lease:    b.positiveDuration(spec.Checkpoint.Lease),
		Delivery: pipelines.Delivery(b.choice(spec.Delivery, string(pipelines.ExactlyOnce), string(pipelines.AtLeastOnce))),
		Shuffle:  pipelines.Shuffle(b.choice(spec.Shuffle, string(pipelines.InMemory), string(pipelines.ViaTopic))),
		Fresh:    b.options.Fresh,
		Logger:   b.options.Logger,
	})
	stream := b.source(p, &spec.Source, spec.Sink.forwards())
	for i := range spec.Steps {
		stream = b.step(stream, i+1, &spec.Steps[i])
	}
	b.atLeastOnce = spec.Delivery.value == string(pipelines.AtLeastOnce) || spec.Source.Push != nil || spec.Source.Simple != nil
	b.sink(stream, &spec.Sink)
	return p
}

var hostAndPort = regexp.MustCompile(`^[^/\\]+:\d+(/\d*)?$`)

func (b *builder) store(s setting) checkpoint.Store {
	switch place := s.value; {
	case place == "":
		return nil
	case strings.Contains(place, "://"):
		return redis.New(place)
	case hostAndPort.MatchString(place):
		b.add(s.at, "store looks like an address; put redis:// before it, or ./ if it is a file")
		return nil
	default:
		return file.New(b.path(s))
	}
}

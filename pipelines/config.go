package pipelines

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/shuffle"
	"github.com/sluice/sluice/internal/observe"
)

// Config is a job's settings. Only the name is required. A job on push or simple sources has no
// checkpoints, and refuses Store, Interval, Lease, Shuffle, ShufflePartitions, Fresh, DropState, IdleAfter, Retries, SkipBadRecords and [ExactlyOnce].
type Config struct {
	// Name is made of letters, digits, '-', '_' and '.'.
	Name string
	// Store keeps the checkpoints. The default is the file state/NAME.db, or memory for a job on standard input.
	Store checkpoint.Store
	// Interval is the time between checkpoints. By default one begins as soon as output waits, and at least
	// each second, unless a sink asks for an interval.
	Interval time.Duration
	// Lease is how long a silent worker keeps its tasks, 5 s by default.
	Lease time.Duration
	// Delivery defaults to the strongest guarantee that each sink allows.
	Delivery Delivery
	// Shuffle is how records with equal keys meet. The default is [InMemory].
	Shuffle Shuffle
	// ShufflePartitions is how many tasks, and so workers, each keyed stage is spread over with [ViaTopic]: from 1 to 128,
	// and 16 by default. It has no effect on [InMemory]. Changing it takes a [Pipeline.Savepoint] and a [Pipeline.Restore].
	ShufflePartitions int
	// StateMemory is how many bytes of keyed state a worker keeps in memory. The rest goes to the folder StatePath, which
	// is state/spill by default, and is only a cache of the checkpoints. With no StateMemory, all state stays in memory.
	StateMemory int64
	StatePath   string
	// Fresh lets a job with no checkpoints start although its group has offsets on the broker, which
	// otherwise suggests that the store was lost. It discards nothing.
	Fresh bool
	// DropState names the stages whose saved state, or offsets, may be given up if this pipeline has no
	// use for them or would misread them. It does nothing to a stage that can take what is saved.
	DropState []string
	// PartialTotals lets a stage whose state is dropped write totals that lack what came before, in place of whole ones.
	// Without it such windows are not written, and such running totals are refused.
	PartialTotals bool
	// IdleAfter is how long a queue must have nothing to read before windows stop waiting for it, 10 s by default.
	// The option [IdleAfter] sets it for one source.
	IdleAfter time.Duration
	// Retries is how many more times a function that fails is called before its record counts as
	// bad, apart from a codec and [EventTime]. The pauses grow from 50 ms to 2 s, and hold up the record's queue.
	Retries int
	// SkipBadRecords counts bad records and warns of them, in place of stopping. [DeadLetters] keeps them too.
	SkipBadRecords bool
	// DropLateRecords counts the records that come too late for a stage, and warns of them. Otherwise they are
	// bad records, unless the stage makes them a stream.
	DropLateRecords bool
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// MeterProvider gets the job's metrics, from the start of Run until the first collection after it.
	// Without one, or a handler from package status, the stages are not measured at all.
	MeterProvider metric.MeterProvider
	// TracerProvider gets the job's spans. Without one there are none, whatever the global provider is.
	TracerProvider trace.TracerProvider
}

// Delivery says how often a record may reach a sink.
type Delivery string

const (
	// ExactlyOnce writes output only once a checkpoint holds it, and refuses a sink that could repeat it.
	ExactlyOnce Delivery = "exactly_once"
	// AtLeastOnce writes output at once, so a crash repeats what came after the last checkpoint.
	AtLeastOnce Delivery = "at_least_once"
)

// A Shuffle is a way to bring records with equal keys together. A job keeps it for life.
type Shuffle string

const (
	// InMemory runs a job with keyed stages on all the cores of one worker. Others stand by.
	InMemory Shuffle = "memory"
	// ViaTopic spreads keyed stages over all workers, through a RocketMQ topic for each stage.
	ViaTopic Shuffle = "topic"
)

const (
	minInterval = time.Millisecond
	minLease    = 500 * time.Millisecond
)

// The length is checked apart, since a counted repeat of these classes takes 3 MiB to compile.
var jobName = regexp.MustCompile(`^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]*$`)

func (c Config) validate(graph *flow.Graph) error {
	var errs []error
	if !jobName.MatchString(c.Name) || utf8.RuneCountInString(c.Name) > 80 {
		errs = append(errs, fmt.Errorf("the job's name is %q; give it one of up to 80 letters, digits, '-', '_' and '.', with no spaces", c.Name))
	}
	if c.Interval != 0 && c.Interval < minInterval {
		errs = append(errs, fmt.Errorf("the checkpoint interval is %v; make it at least %v", c.Interval, minInterval))
	}
	if c.Lease != 0 && c.Lease < minLease {
		errs = append(errs, fmt.Errorf("the lease is %v; make it at least %v", c.Lease, minLease))
	}
	if c.IdleAfter < 0 {
		errs = append(errs, fmt.Errorf("the idle timeout is %v; it cannot be negative", c.IdleAfter))
	}
	if c.StateMemory < 0 {
		errs = append(errs, fmt.Errorf("the memory for state is %d bytes; it cannot be negative", c.StateMemory))
	}
	if strings.Contains(c.StatePath, "://") {
		errs = append(errs, fmt.Errorf("the path for state is %q; give a folder on a local disk", observe.Redact(c.StatePath)))
	}
	if c.Retries < 0 {
		errs = append(errs, fmt.Errorf("the number of retries is %d; it cannot be negative", c.Retries))
	}
	if c.Delivery != "" && c.Delivery != ExactlyOnce && c.Delivery != AtLeastOnce {
		errs = append(errs, fmt.Errorf("delivery is %q; use %s or %s", c.Delivery, ExactlyOnce, AtLeastOnce))
	}
	if c.Shuffle != "" && c.Shuffle != InMemory && c.Shuffle != ViaTopic {
		errs = append(errs, fmt.Errorf("shuffle is %q; use %s or %s", c.Shuffle, InMemory, ViaTopic))
	}
	if c.ShufflePartitions < 0 || c.ShufflePartitions > shuffle.MaxPartitions {
		errs = append(errs, fmt.Errorf("the number of shuffle partitions is %d; give one from 1 to %d", c.ShufflePartitions, shuffle.MaxPartitions))
	}
	if graph.Acked() {
		return errors.Join(append(errs, c.validateAcked())...)
	}
	if i := slices.IndexFunc(graph.Sources, isTransient); i >= 0 {
		errs = append(errs, c.validateTransient(graph.Sources[i], len(graph.Sources)))
	}
	for _, stage := range graph.Sinks {
		if c.Delivery == ExactlyOnce && !stage.Info.ExactlyOnce {
			errs = append(errs, fmt.Errorf("stage %q: this sink may repeat output after a crash, so delivery cannot be %s; leave delivery unset or use another sink", stage.Name, ExactlyOnce))
		}
	}
	return errors.Join(errs...)
}

func isTransient(stage *flow.Source) bool { return stage.Info.Transient }

func (c Config) validateTransient(stage *flow.Source, sources int) error {
	var clash string
	switch {
	case c.Store != nil:
		clash = "a checkpoint store"
	case c.Delivery == ExactlyOnce:
		clash = "delivery " + string(ExactlyOnce)
	case sources > 1:
		clash = "another source"
	default:
		return nil
	}
	return fmt.Errorf("stage %q: %s cannot be read again, so the job cannot resume and cannot have %s; leave that out, or read from a file", stage.Name, stage.Info.Input, clash)
}

func (c Config) validateAcked() error {
	var errs []error
	for _, setting := range []struct {
		name  string
		given bool
	}{
		{"the checkpoint store", c.Store != nil}, {"the checkpoint interval", c.Interval != 0}, {"the lease", c.Lease != 0},
		{"shuffle", c.Shuffle != ""}, {"the number of shuffle partitions", c.ShufflePartitions != 0},
		{"a fresh start", c.Fresh}, {"dropping state", len(c.DropState) > 0}, {"the idle timeout", c.IdleAfter != 0},
		{"delivery " + string(ExactlyOnce), c.Delivery == ExactlyOnce},
	} {
		if setting.given {
			errs = append(errs, fmt.Errorf("%s does not apply to a source that acknowledges each message, such as push or simple; leave it out, or use the pull source", setting.name))
		}
	}
	return errors.Join(errs...)
}

func (p *Pipeline) spec() job.Spec {
	c, graph := p.config, p.graph
	var (
		asked       time.Duration
		showsAtOnce bool
	)
	for _, stage := range graph.Sinks {
		asked = max(asked, stage.Info.Interval)
		showsAtOnce = showsAtOnce || !stage.Info.Rolls && stage.Name != graph.DeadLetterSink()
	}
	if store, asks := c.Store.(interface{ Interval() time.Duration }); asks {
		asked = max(asked, store.Interval())
	}
	if slices.ContainsFunc(graph.Sources, isTransient) {
		c.Store = memory.New()
	} else if c.Store == nil {
		c.Store = file.New(filepath.Join("state", c.Name+".db"))
	}
	return job.Spec{
		Name: c.Name, Graph: graph, Store: c.Store, Lease: cmp.Or(c.Lease, 5*time.Second),
		Interval: cmp.Or(c.Interval, max(asked, time.Second)), GroupCommit: c.Interval == 0 && asked <= 0 && showsAtOnce,
		StateMemory: c.StateMemory, StatePath: cmp.Or(c.StatePath, filepath.Join("state", "spill")),
		Reads: &engine.CoreOf(p).Reads, Partitions: c.ShufflePartitions, AtLeastOnce: c.Delivery == AtLeastOnce, Fresh: c.Fresh, DropState: c.DropState, PartialTotals: c.PartialTotals, Log: cmp.Or(c.Logger, slog.Default()).With("job", c.Name),
	}
}

package jobfile

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/engine/reads"
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/pipelines"
)

type jobKeys struct {
	Name        string                      `key:"name,required" doc:"Up to 80 letters, digits, '-', '_' and '.'"`
	Source      *build.SourceKeys           `key:"source,alternative" doc:"Where records come from"`
	Steps       []build.StepKeys            `key:"steps" doc:"Applied in order"`
	Sources     settings.Named[querySource] `key:"sources,alternative" doc:"In place of source, the tables that a query reads"`
	Query       queryText                   `key:"query" unset:"required with sources" doc:"In place of steps: a SELECT, or an INSERT INTO for each sink, after any views"`
	Sinks       []route                     `key:"sink,required" doc:"Where they go: one sink, or several"`
	BadRecords  *badRecords                 `key:"bad_records" unset:"action: stop" doc:"For a message that cannot be read, on which a step fails, or that a sink refuses for good"`
	LateRecords *lateRecords                `key:"late_records" unset:"it is a bad record" doc:"For a record that comes after a result that needed it"`
	Zone        settings.Zone               `key:"zone" example:"Asia/Shanghai" unset:"text with no zone is bad, and times are shown in UTC" doc:"Where times are read and shown, and windows and folders are cut, unless a setting has its own"`
	Retries     int                         `key:"retries,zero" default:"0" doc:"How many more tries a failing step gets before its record is bad"`
	IdleAfter   time.Duration               `key:"idle_after" unset:"10s" doc:"How long a queue must have nothing to read before windows stop waiting for it, unless its source says"`
	Delivery    pipelines.Delivery          `key:"delivery" oneof:"exactly_once at_least_once" unset:"the strongest that each sink allows" doc:"at_least_once writes at once, without waiting for a checkpoint"`
	Shuffle     pipelines.Shuffle           `key:"shuffle" oneof:"memory topic" unset:"memory" doc:"topic lets several workers share the steps that have state"`
	Partitions  int                         `key:"shuffle_partitions" max:"128" unset:"16" doc:"With shuffle: topic, the most workers that share each step with state. A change takes a savepoint"`
	Checkpoint  checkpointKeys              `key:"checkpoint" doc:"Not for push and simple sources"`
	State       stateKeys                   `key:"state" doc:"Where steps keep what they remember"`
	Reads       *Reads                      `key:"reads" unset:"off" doc:"Lets sluice get and HTTP clients read rows by key, from workers that run with --listen"`
}

// Reads are the keys of reads by key over the network.
type Reads struct {
	Token   string `key:"token,required" example:"${READ_TOKEN}" doc:"What clients and other workers must show, of at least 16 characters"`
	Address string `key:"address" example:"http://${POD_IP}:9464" unset:"the address of --listen, or the host's name if that has none" doc:"The URL at which the others reach this worker"`
}

// SectionTitle implements [settings.Section].
func (Reads) SectionTitle() string { return "Reads by key" }

// Reads is nil unless the job takes them.
func (f *File) Reads() *Reads { return f.keys.Reads }

type stateKeys struct {
	Memory settings.Size `key:"memory" example:"512MiB" unset:"a third of the container's or the machine's" doc:"For the state of all the steps on one worker. The rest goes to disk"`
	Path   settings.Path `key:"path" unset:"state/spill" doc:"A folder on a local disk. It is only a cache of the checkpoints"`
}

func (stateKeys) SectionTitle() string { return "State" }

func (jobKeys) SectionTitle() string { return "Job" }

func (jobKeys) Advice(key string) string {
	const twice = settings.Twice
	return map[string]string{
		twice + "source": build.SeveralSources, twice + "pull": build.SeveralSources, twice + "topic": "to read both, write topic: [a, b]",
		"sql": "write query", "sinks": "write sink, with a list of them", twice + "sink": "write it once, with a list of sinks",
		"columns": "columns belongs inside the source", "timezone": "write zone", "time_zone": "write zone",
	}[key]
}

// build says whether there is a whole pipeline to check.
func (j *jobKeys) build(b *build.Builder, functions map[string]plan.Function, fresh bool) bool {
	config := pipelines.Config{
		Name: j.Name, Store: j.Checkpoint.build(b), Interval: j.Checkpoint.Interval, Lease: j.Checkpoint.Lease, Delivery: j.Delivery, Shuffle: j.Shuffle,
		ShufflePartitions: j.Partitions, Retries: j.Retries, IdleAfter: j.IdleAfter, SkipBadRecords: j.BadRecords != nil && j.BadRecords.Action == "skip", DropLateRecords: j.LateRecords.drops(),
		StateMemory: cmp.Or(int64(j.State.Memory), b.StateMemory), StatePath: string(j.State.Path),
		Fresh: fresh, DropState: b.DropState, PartialTotals: b.PartialTotals, Logger: b.Logger, MeterProvider: b.MeterProvider, TracerProvider: b.TracerProvider,
	}
	if b.Trial != nil {
		config = forTrial(config, b.Trial)
	}
	if j.Reads != nil {
		if err := reads.CheckToken(j.Reads.Token); err != nil {
			b.Add(&j.Reads.Token, "%v", err)
		} else if err := reads.CheckAddress(j.Reads.Address); err != nil {
			b.Add(&j.Reads.Address, "%v", err)
		}
	}
	b.Pipeline = pipelines.New(config)
	b.GoesOn, b.Plan = j.BadRecords.goesOn(), &plan.Plan{Zone: j.Zone.Location, Functions: functions, KeepLate: j.LateRecords.keeps(), FailLate: j.LateRecords.fails()}
	switch {
	case !j.checkForm(b), j.Query != "" && !j.buildQuery(b):
		return false
	case j.Query == "":
		if j.Source == nil {
			b.Owns(j, "source") // That is already a fault of the whole job.
		}
		sendTo(j.Sinks, b.From(cmp.Or(j.Source, new(build.SourceKeys)), "source", "", false).Through(j.Steps, ""), j.Name)
	}
	j.LateRecords.build(b)
	b.Plan.Lower(b.Pipeline)
	j.BadRecords.build(b)
	return true
}

package observe

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// An instrument is one metric, and how to read it off a snapshot.
type instrument struct {
	name, unit, description string
	counter                 bool
	read                    func(*Snapshot, report)
}

// A report takes one value of an instrument.
type report func(value float64, attributes ...attribute.KeyValue)

func counter(name, unit, description string, read func(*Snapshot, report)) instrument {
	return instrument{name, unit, description, true, read}
}

func gauge(name, unit, description string, read func(*Snapshot, report)) instrument {
	return instrument{name, unit, description, false, read}
}

// The attributes that spans and metrics share.
const (
	JobKey   = attribute.Key("sluice.job")
	stageKey = attribute.Key("sluice.stage")
)

var instruments = []instrument{
	counter("messaging.client.consumed.messages", "{message}", "Messages that a source has passed on from a topic", eachStage(func(stage Stage, report report) {
		if topic, ok := strings.CutPrefix(stage.Input, "topic "); ok && stage.Group != "" {
			report(float64(stage.Out), attribute.String("messaging.system", "rocketmq"), attribute.String("messaging.operation.name", "receive"),
				attribute.String("messaging.destination.name", topic), attribute.String("messaging.consumer.group.name", stage.Group))
		}
	})),
	counter("messaging.client.sent.messages", "{message}", "Messages that a sink has committed to a broker", eachStage(func(stage Stage, report report) {
		if system, _, _ := strings.Cut(stage.Kind, " "); system == "rocketmq" || system == "kafka" {
			report(float64(stage.Out), attribute.String("messaging.system", system), attribute.String("messaging.operation.name", "send"))
		}
	})),

	counter("sluice.stage.records.in", "{record}", "Records handed to a stage", eachStage(func(stage Stage, report report) { report(float64(stage.In)) })),
	counter("sluice.stage.records.out", "{record}", "Records that a stage has passed on, or a sink has committed", eachStage(func(stage Stage, report report) { report(float64(stage.Out)) })),
	counter("sluice.stage.records.late", "{record}", "Records that came too late for a stage", eachStage(func(stage Stage, report report) {
		if stage.Role == "stateful" {
			report(float64(stage.Late))
		}
	})),
	counter("sluice.stage.records.failed", "{record}", "Bad records, by what became of them", func(s *Snapshot, report report) {
		for _, stage := range s.Stages {
			report(float64(stage.Failed), stageKey.String(stage.Name), attribute.String("sluice.outcome", s.BadRecords))
		}
	}),
	counter("sluice.stage.retries", "{retry}", "Repeated calls of a stage's function", eachStage(func(stage Stage, report report) { report(float64(stage.Retries)) })),
	counter("sluice.stage.busy.time", "s", "Time during which a stage was at work, apart from the stages after it", eachStage(func(stage Stage, report report) {
		if stage.Role != "source" {
			report(float64(stage.Busy))
		}
	})),
	gauge("sluice.stage.watermark.delay", "s", "How far a stage's event time is behind the clock", func(s *Snapshot, report report) {
		for _, stage := range s.Stages {
			if !stage.Watermark.IsZero() {
				report(s.Time.Sub(stage.Watermark).Seconds(), stageKey.String(stage.Name))
			}
		}
	}),

	gauge("sluice.stage.state.keys", "{key}", "Keys that a stage holds on this worker, once for each window, and records that wait for their turn", eachStage(func(stage Stage, report report) {
		if stage.State != nil {
			report(float64(stage.State.Keys))
		}
	})),
	gauge("sluice.stage.state.size", "By", "What a stage's state takes in memory, on disk and in the store", eachStage(func(stage Stage, report report) {
		if s := stage.State; s != nil {
			for place, size := range map[string]int{"memory": s.Memory, "disk": s.Disk, "store": s.Stored} {
				report(float64(size), attribute.String("sluice.place", place))
			}
		}
	})),

	gauge("sluice.queue.lag.messages", "{message}", "Unread messages in a queue that this worker reads", eachQueue(func(p *Progress) float64 { return float64(p.Lag) })),
	gauge("sluice.queue.lag.time", "s", "Age of the oldest message that may be unread", eachQueue(func(p *Progress) float64 { return float64(p.Behind) })),
	counter("sluice.blocked.time", "s", "Time during which the reading of some queue was held up", func(s *Snapshot, report report) {
		for reason, blocked := range s.Blocked {
			report(float64(blocked), attribute.String("sluice.reason", reason))
		}
	}),

	counter("sluice.checkpoints", "{checkpoint}", "Checkpoints saved and committed", ofCheckpoints(func(c *Checkpoints) float64 { return float64(c.Count) })),
	counter("sluice.checkpoint.time", "s", "Time that all those checkpoints took", ofCheckpoints(func(c *Checkpoints) float64 { return float64(c.Took) })),
	gauge("sluice.checkpoint.age", "s", "Time since the task that is furthest behind had all its work saved", ofCheckpoints(func(c *Checkpoints) float64 { return float64(c.Age) })),
	gauge("sluice.checkpoint.duration", "s", "Time that the latest checkpoint took, with its commit", ofLatest(func(c Checkpoint) float64 { return float64(c.Took) })),
	gauge("sluice.checkpoint.size", "By", "Bytes that the latest checkpoint wrote to the store", ofLatest(func(c Checkpoint) float64 { return float64(c.Bytes) })),
	gauge("sluice.state.size", "By", "Size of this worker's keyed state in the store", ofCheckpoints(func(c *Checkpoints) float64 { return float64(c.StateBytes) })),
	gauge("sluice.tasks", "{task}", "Tasks that this worker runs", ofCheckpoints(func(c *Checkpoints) float64 { return float64(c.Tasks) })),
	counter("sluice.rebalances", "{rebalance}", "Times that this worker took tasks or gave some up", func(s *Snapshot, report report) {
		if s.Checkpoints != nil {
			report(float64(s.Rebalances))
		}
	}),

	counter("sluice.retries", "{retry}", "Failed calls to a broker, a proxy, a store or a sink, and restarts of a task", func(s *Snapshot, report report) {
		for subject, retries := range s.Retries {
			report(float64(retries), attribute.String("sluice.subject", subject))
		}
	}),
	gauge("sluice.guard.violations", "{violation}", "Sources whose consumer group has an intruder", func(s *Snapshot, report report) { report(float64(s.GuardViolations)) }),
	gauge("sluice.ready", "", "1 while the worker runs or stands by with no trouble, and otherwise 0", func(s *Snapshot, report report) {
		report(map[bool]float64{true: 1}[s.Ready])
	}),
}

func eachStage(read func(Stage, report)) func(*Snapshot, report) {
	return func(s *Snapshot, report report) {
		for _, stage := range s.Stages {
			read(stage, func(value float64, attributes ...attribute.KeyValue) {
				report(value, append(attributes, stageKey.String(stage.Name))...)
			})
		}
	}
}

func eachQueue(read func(*Progress) float64) func(*Snapshot, report) {
	return func(s *Snapshot, report report) {
		for _, q := range s.Queues {
			if q.Progress != nil {
				report(read(q.Progress), stageKey.String(q.Stage), attribute.String("messaging.destination.partition.id", q.ID))
			}
		}
	}
}

func ofCheckpoints(read func(*Checkpoints) float64) func(*Snapshot, report) {
	return func(s *Snapshot, report report) {
		if s.Checkpoints != nil {
			report(read(s.Checkpoints))
		}
	}
}

func ofLatest(read func(Checkpoint) float64) func(*Snapshot, report) {
	return func(s *Snapshot, report report) {
		if s.Checkpoints != nil && len(s.Checkpoints.Recent) > 0 {
			report(read(s.Checkpoints.Recent[0]))
		}
	}
}

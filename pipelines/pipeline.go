// Package pipelines wires sources, operators and sinks into a job, and runs it.
//
//	p := pipelines.New(pipelines.Config{Name: "totals"})
//	orders := pipelines.From(p, "orders", source)
//	paid := operators.Filter(orders, "paid", isPaid)
//	pipelines.To(paid, "out", sink)
//	err := p.Run(ctx)
//
// Nothing runs until [Pipeline.Run], which first reports every fault in the wiring. Each stage has a
// name that identifies it in errors and checkpoints.
//
// Offsets, state and unfinished output are saved together in a checkpoint store. A job that is
// killed resumes from there and gives the answer that it would have given anyway. The records since
// the last checkpoint pass through the stages again, so only sinks should have effects.
package pipelines

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
)

// A Pipeline is a graph of stages and the settings to run it with. Build it from one goroutine.
type Pipeline struct {
	handle  //nolint:unused // engine.CoreOf reaches it through its method
	config  Config
	graph   *flow.Graph
	metrics *observe.Publication // of the latest run
	running atomic.Bool
}

// handle lets Sluice's other packages reach the pipeline's core.
type handle = engine.Handle //nolint:unused // as above

// New returns a pipeline with no stages.
func New(config Config) *Pipeline {
	p := &Pipeline{config: config}
	core := engine.CoreOf(p)
	core.Spec, core.Monitor.Job, core.Observer.Snapshot = p.checkpointed, config.Name, core.Monitor.Snapshot
	p.graph, core.Graph.Get = &core.Graph, core.Reads.Get
	p.graph.ViaTopics, p.graph.IdleAfter = config.Shuffle == ViaTopic, config.IdleAfter
	p.graph.Policy = flow.Policy{Retries: config.Retries, Skip: config.SkipBadRecords, DropLate: config.DropLateRecords}
	if config.TracerProvider != nil {
		p.graph.Tracer = config.TracerProvider.Tracer(observe.Scope)
	}
	return p
}

// Validate reports every fault in the settings and the wiring, without connecting to anything.
func (p *Pipeline) Validate() error {
	return errors.Join(p.config.validate(p.graph), p.graph.Validate())
}

// Run works on the job until its input ends, a record or setting turns out to be bad, or the
// context is cancelled. Outages are retried, and show in [Pipeline.Health] and the log.
//
// Cancelling the context is a clean stop: Run checkpoints, publishes its output and returns nil. It
// returns within 30 s even so, with an error, if a server keeps it from doing that. A bad record
// gives a *[github.com/sluice/sluice/source.RecordError].
func (p *Pipeline) Run(ctx context.Context) error {
	if err := p.Validate(); err != nil {
		return err
	}
	if !p.running.CompareAndSwap(false, true) {
		return errors.New("the pipeline is already running; build another for a second worker")
	}
	defer p.running.Store(false)
	spec := p.spec()
	end, err := p.observe(spec)
	if err != nil {
		return err
	}
	defer end()
	return engine.Run(ctx, spec, &engine.CoreOf(p).Monitor)
}

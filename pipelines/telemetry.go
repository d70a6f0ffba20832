package pipelines

import (
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/observe"
)

// observe has a run measured, if a provider or a handler is there to see it.
func (p *Pipeline) observe(spec job.Spec) (end func(), err error) {
	core := engine.CoreOf(p)
	wanted, endSampling := core.Observer.Begin(&core.Monitor.Verdict)
	setup := setupOf(spec)
	if wanted || p.config.MeterProvider != nil {
		setup.Gauges = spec.Graph.Measure()
	}
	core.Monitor.Measure(setup)
	if p.config.MeterProvider == nil {
		return endSampling, nil
	}
	if p.metrics != nil {
		p.metrics.Withdraw() // or an earlier run's last collection would count everything twice
	}
	if p.metrics, err = observe.Publish(p.config.MeterProvider, core.Monitor.Snapshot); err != nil {
		endSampling()
		return nil, err
	}
	return func() {
		endSampling()
		p.metrics.End()
	}, nil
}

func setupOf(spec job.Spec) observe.Setup {
	setup := observe.Setup{Delivery: spec.Delivery(), Store: spec.Store.String(), Plan: spec.Graph.Plan, Version: spec.Graph.Digest()}
	switch {
	case spec.Graph.Acked():
		setup.Store, setup.BadRecords = "", "redelivered"
	case spec.Graph.Policy.Skip:
		setup.BadRecords = "skipped"
	case spec.Graph.SurvivesBadRecords():
		setup.BadRecords = "dead_letter"
	}
	return setup
}

package pipelines

import (
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/observe"
)

// observed lets package status reach the observer.
type observed = observe.Owner

// observe has a run measured, if a provider or a handler is there to see it.
func (p *Pipeline) observe(config engine.Config) (end func(), err error) {
	wanted, endSampling := observe.ObserverOf(&p.observed).Begin()
	if wanted || p.config.MeterProvider != nil {
		p.monitor.Measure(p.graph, config)
	}
	if p.config.MeterProvider == nil {
		return endSampling, nil
	}
	if p.metrics != nil {
		p.metrics.Withdraw() // or an earlier run's last collection would count everything twice
	}
	if p.metrics, err = observe.Publish(p.config.MeterProvider, p.monitor.Snapshot); err != nil {
		endSampling()
		return nil, err
	}
	return func() {
		endSampling()
		p.metrics.End()
	}, nil
}

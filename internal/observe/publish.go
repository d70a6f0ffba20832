package observe

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Scope names the instrumentation that spans and metrics come from.
const Scope = "github.com/sluice/sluice"

// A Publication gives a provider a worker's metrics, from one snapshot for each collection.
type Publication struct {
	snapshot     func() Snapshot
	observables  []metric.Float64Observable
	registration metric.Registration
	// ending and ended come before and after the last collection.
	ending, ended atomic.Bool
}

// Publish makes the instruments.
func Publish(provider metric.MeterProvider, snapshot func() Snapshot) (_ *Publication, err error) {
	p, meter := &Publication{snapshot: snapshot}, provider.Meter(Scope)
	var all []metric.Observable
	for _, i := range instruments {
		var observable metric.Float64Observable
		if unit, description := metric.WithUnit(i.unit), metric.WithDescription(i.description); i.counter {
			observable, err = meter.Float64ObservableCounter(i.name, unit, description)
		} else {
			observable, err = meter.Float64ObservableGauge(i.name, unit, description)
		}
		if err != nil {
			return nil, fmt.Errorf("the meter provider refuses %s: %w", i.name, err)
		}
		p.observables, all = append(p.observables, observable), append(all, observable)
	}
	if p.registration, err = meter.RegisterCallback(p.collect, all...); err != nil {
		return nil, fmt.Errorf("the meter provider refuses the job's metrics: %w", err)
	}
	return p, nil
}

func (p *Publication) collect(_ context.Context, observer metric.Observer) error {
	if p.ending.Load() {
		if p.ended.Swap(true) {
			return nil
		}
		go p.Withdraw() // which waits for this collection
	}
	s := p.snapshot()
	for n, i := range instruments {
		i.read(&s, func(value float64, attributes ...attribute.KeyValue) {
			observer.ObserveFloat64(p.observables[n], value, metric.WithAttributes(append(attributes, JobKey.String(s.Job))...))
		})
	}
	return nil
}

// End makes the next collection the last, so that a provider which is shut down after a run exports its totals.
func (p *Publication) End() { p.ending.Store(true) }

// Withdraw ends the publication at once.
func (p *Publication) Withdraw() {
	p.ending.Store(true)
	p.ended.Store(true)
	_ = p.registration.Unregister() // at worst the callback stays, and reports nothing
}

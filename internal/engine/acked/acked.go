// Package acked runs a job whose sources acknowledge each message, as Push and Simple do. Their servers
// keep the progress, so the job has no store: a message is acknowledged once its output is visible.
package acked

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/engine/job"
	"github.com/sluice/sluice/internal/engine/output"
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/observe"
)

// lastFlush is how long the sinks get for what is left once the sources have ended.
const lastFlush = 2 * time.Second

// Run works until the sources end or fail, or the context is cancelled, which is a clean stop.
func Run(ctx context.Context, spec job.Spec, monitor *observe.Monitor) (finished bool, err error) {
	flushing, stopFlushing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFlushing()
	out := &sinks{flushers: map[string]*flusher{}, stopped: flushing.Done()}
	for _, stage := range spec.Graph.Sinks {
		target := spec.SinkJob(jobID(spec), stage)
		target.New = true
		if err := output.Check(ctx, spec.Graph, stage, target); ctx.Err() != nil {
			return false, nil
		} else if err != nil {
			return false, err
		}
		out.flushers[stage.Name] = newFlusher(spec, monitor, stage, target)
	}
	spec.Log.Info("starting", "delivery", spec.Delivery())

	receiving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var flushers sync.WaitGroup
	sourcesEnded, errs := make(chan struct{}), make([]error, len(spec.Graph.Sinks))
	for i, stage := range spec.Graph.Sinks {
		flushers.Go(func() {
			errs[i] = out.flushers[stage.Name].run(flushing, sourcesEnded)
			if errs[i] != nil {
				stop(acked.ErrAbort)
			}
		})
	}
	err = receive(receiving, stop, spec, monitor, out)
	close(sourcesEnded)
	defer time.AfterFunc(lastFlush, stopFlushing).Stop()
	flushers.Wait()
	return receiving.Err() == nil, errors.Join(append(errs, err)...)
}

// jobID is the same for all workers and runs, as there is no store to keep a random one.
func jobID(spec job.Spec) string {
	hash := sha256.Sum256([]byte(spec.Name + "\x00" + spec.Graph.Sources[0].Info.Group))
	return fmt.Sprintf("%x", hash[:8])
}

// receive runs the sources to their ends. One that fails stops the rest.
func receive(ctx context.Context, stop context.CancelCauseFunc, spec job.Spec, monitor *observe.Monitor, out *sinks) error {
	defer context.AfterFunc(ctx, func() { monitor.SetPhase(observe.Stopping, observe.Starting, observe.Running) })()
	var (
		sources   sync.WaitGroup
		connected atomic.Int64
		errs      = make([]error, len(spec.Graph.Sources))
	)
	for i, stage := range spec.Graph.Sources {
		h := &host{spec: spec, monitor: monitor, out: out, stage: stage.Name, log: spec.Log.With("stage", stage.Name), trackers: observe.Trackers{Monitor: monitor}}
		h.started = sync.OnceFunc(func() {
			if connected.Add(1) == int64(len(errs)) {
				monitor.SetPhase(observe.Running, observe.Starting)
			}
		})
		sources.Go(func() {
			errs[i] = flow.InStage(stage.Name, stage.Receive(ctx, h))
			if errs[i] != nil {
				stop(nil)
			}
		})
	}
	sources.Wait()
	return errors.Join(errs...)
}

// A host is the job as one source sees it.
type host struct {
	spec     job.Spec
	monitor  *observe.Monitor
	out      *sinks
	stage    string
	log      *slog.Logger
	started  func()
	trackers observe.Trackers
}

func (h *host) Log() *slog.Logger         { return h.log }
func (h *host) Monitor() *observe.Monitor { return h.monitor }
func (h *host) Started()                  { h.started() }

func (h *host) Trouble(subject string, err error) { h.trackers.Trouble(subject, err) }

func (h *host) Failed(err error, message ...slog.Attr) {
	h.monitor.Failed.Add(1)
	stage := h.stage
	if bad, ok := errors.AsType[*flow.BadRecord](err); ok {
		stage = bad.Stage
	}
	if gauge := h.spec.Graph.Gauge(stage); gauge != nil {
		h.monitor.NoteFailed(gauge, err)
	}
	// The error names the stage that failed.
	h.spec.Log.LogAttrs(context.Background(), slog.LevelWarn, "a message failed", append([]slog.Attr{slog.Any("error", err)}, message...)...)
}

func (h *host) Hold(made []flow.SinkRecords) acked.Output {
	h.monitor.Read.Add(1)
	return &message{sinks: h.out, made: made}
}

type sinks struct {
	flushers map[string]*flusher
	// stopped is closed when no more output will be written.
	stopped <-chan struct{}
}

// A message is the output that the stages made of one.
type message struct {
	sinks  *sinks
	made   []flow.SinkRecords
	shares []share
}

func (m *message) Write() <-chan struct{} {
	for _, made := range m.made {
		m.shares = append(m.shares, m.sinks.flushers[made.Sink].add(made.Records))
	}
	if len(m.shares) == 1 {
		return m.shares[0].done
	}
	if len(m.shares) == 0 {
		return acked.NoOutput{}.Write()
	}
	all := make(chan struct{})
	go func() {
		for _, s := range m.shares {
			select {
			case <-s.done:
			case <-m.sinks.stopped:
				return
			}
		}
		close(all)
	}()
	return all
}

func (m *message) Refused() error {
	for i, s := range m.shares {
		for index := s.from; index < s.to; index++ {
			if err := s.refusals[index]; err != nil {
				return &flow.BadRecord{Stage: m.made[i].Sink, Err: err}
			}
		}
	}
	return nil
}

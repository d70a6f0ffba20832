package engine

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
	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/sink"
)

// lastFlush is how long the sinks get for what is left once the sources have ended.
const lastFlush = 2 * time.Second

// An ackedJob runs sources that acknowledge each message. Their servers keep the progress, so it has no store.
type ackedJob struct {
	log      *slog.Logger
	graph    *flow.Graph
	monitor  *Monitor
	flushers map[string]*flusher
	// flushing ends when no more output will be written.
	flushing   context.Context
	connecting atomic.Int64
}

func runAcked(ctx context.Context, graph *flow.Graph, config Config, monitor *Monitor) (err error) {
	monitor.begin(config.Log)
	finished := false
	defer func() { monitor.end(finished, err) }()

	flushing, stopFlushing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFlushing()
	j := &ackedJob{log: config.Log, graph: graph, monitor: monitor, flushers: map[string]*flusher{}, flushing: flushing}
	for _, stage := range graph.Sinks {
		job := sink.Job{ID: ackedJobID(config.Name, graph), Sink: stage.Name, New: true, AtLeastOnce: true, Logger: config.Log.With("stage", stage.Name)}
		if j.flushers[stage.Name], err = newFlusher(ctx, stage, job, monitor); err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return inStage(stage.Name, err)
		}
		j.flushers[stage.Name].counted = stage.Name != graph.DeadLetterSink()
		j.flushers[stage.Name].gauge = graph.Gauge(stage.Name)
	}
	j.log.Info("starting", "delivery", "at least once")

	receiving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var sinks sync.WaitGroup
	sourcesEnded := make(chan struct{})
	faults := make([]error, len(graph.Sinks))
	for i, stage := range graph.Sinks {
		sinks.Go(func() {
			if faults[i] = inStage(stage.Name, j.flushers[stage.Name].run(flushing, sourcesEnded)); faults[i] != nil {
				stop(acked.ErrAbort)
			}
		})
	}
	err = j.receive(receiving, stop, graph.Sources)
	close(sourcesEnded)
	defer time.AfterFunc(lastFlush, stopFlushing).Stop()
	sinks.Wait()
	finished = receiving.Err() == nil
	return errors.Join(append(faults, err)...)
}

// ackedJobID is the same for all workers and runs, as there is no store to keep a random one.
func ackedJobID(name string, graph *flow.Graph) string {
	hash := sha256.Sum256([]byte(name + "\x00" + graph.Sources[0].Info.Group))
	return fmt.Sprintf("%x", hash[:8])
}

// receive runs the sources to their ends. One that fails stops the rest.
func (j *ackedJob) receive(ctx context.Context, stop context.CancelCauseFunc, stages []*flow.Source) error {
	var sources sync.WaitGroup
	defer context.AfterFunc(ctx, func() { j.monitor.shift(Stopping, Starting, Running) })()
	j.connecting.Store(int64(len(stages)))
	faults := make([]error, len(stages))
	for i, stage := range stages {
		sources.Go(func() {
			h := &host{ackedJob: j, stage: stage.Name, stageLog: j.log.With("stage", stage.Name), troubles: map[string]*trouble{}}
			if faults[i] = inStage(stage.Name, stage.Receive(ctx, h)); faults[i] != nil {
				stop(nil)
			}
		})
	}
	sources.Wait()
	return errors.Join(faults...)
}

// A host is the job as one source sees it.
type host struct {
	*ackedJob
	stage    string
	stageLog *slog.Logger
	started  sync.Once

	mu       sync.Mutex
	troubles map[string]*trouble
}

func (h *host) Log() *slog.Logger { return h.stageLog }

func (h *host) Started() {
	h.started.Do(func() {
		if h.connecting.Add(-1) == 0 {
			h.monitor.shift(Running, Starting)
		}
	})
}

func (h *host) Trouble(subject string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.troubles[subject]
	switch {
	case err != nil && t == nil:
		t = new(h.monitor.trouble(subject))
		h.troubles[subject] = t
		fallthrough
	case err != nil:
		t.set(err)
	case t != nil:
		t.clear()
		delete(h.troubles, subject)
	}
}

func (h *host) Failed(err error, message ...slog.Attr) {
	h.monitor.failed.Add(1)
	stage := h.stage
	if fault, ok := errors.AsType[*flow.BadRecord](err); ok {
		stage = fault.Stage
	} else if refusal, ok := errors.AsType[refusedBy](err); ok {
		stage = refusal.sink
	}
	if gauge := h.graph.Gauge(stage); gauge != nil {
		h.monitor.noteFailed(gauge, err)
	}
	// The error names the stage that failed.
	h.log.LogAttrs(context.Background(), slog.LevelWarn, "a message failed", append([]slog.Attr{slog.Any("error", err)}, message...)...)
}

func (h *host) Retry(ctx context.Context, subject string, final func(error) bool, call func(context.Context) error) error {
	return h.monitor.retry(ctx, subject, final, call)
}

func (h *host) Hold(made []flow.SinkRecords) acked.Output {
	h.monitor.read.Add(1)
	return &held{ackedJob: h.ackedJob, made: made}
}

// held is the output of one message.
type held struct {
	*ackedJob
	made   []flow.SinkRecords
	shares []share
}

// refusedBy is the failure of a message whose output a sink will never take.
type refusedBy struct {
	error
	sink string
}

func (r refusedBy) Unwrap() error { return r.error }

func (h *held) Refused() error {
	for i, s := range h.shares {
		if err := s.refused(); err != nil {
			return refusedBy{inStage(h.made[i].Sink, err), h.made[i].Sink}
		}
	}
	return nil
}

func (h *held) Write() <-chan struct{} {
	for _, made := range h.made {
		h.shares = append(h.shares, h.flushers[made.Sink].add(made.Records))
	}
	if len(h.shares) == 1 {
		return h.shares[0].done
	}
	all := make(chan struct{})
	if len(h.made) == 0 {
		close(all)
		return all
	}
	go func() {
		for _, s := range h.shares {
			select {
			case <-s.done:
			case <-h.flushing.Done():
				return
			}
		}
		close(all)
	}()
	return all
}

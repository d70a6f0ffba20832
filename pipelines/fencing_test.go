package pipelines_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A slowAcquirer is a store that holds back its answers to Acquire until release is closed.
type slowAcquirer struct {
	checkpoint.Store
	checkpoint.Session
	release chan struct{}
}

func (s slowAcquirer) Open(ctx context.Context, job checkpoint.Job) (_ checkpoint.Session, err error) {
	s.Session, err = s.Store.Open(ctx, job)
	return s, err
}

func (s slowAcquirer) Acquire(ctx context.Context, member checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	lease, saved, err := s.Session.Acquire(ctx, member, task)
	<-s.release
	return lease, saved, err
}

// An epochSink notes the last epoch that it was opened with.
type epochSink struct {
	sink.Sink[event]
	last *atomic.Int64
}

func (s epochSink) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	s.last.Store(task.Epoch)
	return s.Sink.Open(ctx, task, saved)
}

func TestAnOwnerThatHearsOfItsLeaseTooLateDoesNotTouchTheSink(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var epoch atomic.Int64
		var wire fakes.Wire
		release := make(chan struct{})
		config := f.config
		config.Store, config.Lease = slowAcquirer{Store: wire.Store(config.Store), release: release}, time.Second
		p := pipelines.New(config)
		pipelines.To(pipelines.From(p, "in", f.topic.Via(nil)), "out", sink.Sink[event](epochSink{f.events.Via(nil), &epoch}))
		testkit.Start(t, p.Run)
		elapse(2 * time.Second)

		wire.Cut()
		elapse(2 * time.Second)
		rival, session := checkpoint.Member{ID: "rival", Token: "rival", TTL: time.Hour}, f.session()
		view, err := session.Renew(t.Context(), rival)
		testkit.Must(t, err)
		if len(view.Tasks) != 1 {
			t.Fatalf("the worker has acquired %v, want its one task", view.Tasks)
		}
		for task := range view.Tasks {
			_, _, err := session.Acquire(t.Context(), rival, task)
			testkit.Must(t, err)
		}
		wire.Mend()
		elapse(300 * time.Millisecond) // The worker is present again.
		close(release)
		elapse(time.Second)
		if got := epoch.Load(); got != 0 {
			t.Errorf("the sink was opened at epoch %d, after the task had passed to another worker", got)
		}
	})
}

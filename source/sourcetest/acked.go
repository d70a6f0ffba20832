package sourcetest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/observe/tracing"
)

// An ackedJob fails the first try at some records, and stops once all have succeeded.
type ackedJob struct {
	want, failBelow int
	stop            context.CancelFunc

	mu     sync.Mutex
	failed map[Record]bool
	got    []Record
}

// receiveAll wants the first n records, of which some come again after a failure.
func (s *suite) receiveAll(n, failures int) error {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	job := &ackedJob{want: n, failBelow: failures, stop: stop, failed: map[Record]bool{}}
	err := s.receiver.Receive(ctx, job)
	job.mu.Lock()
	defer job.mu.Unlock()
	return errors.Join(err, wantNumbers(job.got, 0, n))
}

func (j *ackedJob) Process(_ context.Context, record Record, _ tracing.Arrival) (acked.Output, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if record.Number < j.failBelow && !j.failed[record] {
		j.failed[record] = true
		return nil, errors.New("the suite fails this record once")
	}
	j.got = append(j.got, record)
	if len(j.got) == j.want {
		j.stop()
	}
	return acked.NoOutput{}, nil
}

func (*ackedJob) CallTime() time.Duration    { return 0 }
func (*ackedJob) Log() *slog.Logger          { return slog.New(slog.DiscardHandler) }
func (*ackedJob) Started()                   {}
func (*ackedJob) Trouble(string, error)      {}
func (*ackedJob) Failed(error, ...slog.Attr) {}

package file_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/source/subscriber"
)

type oneMessage struct{}

func (oneMessage) Close() error { return nil }

func (oneMessage) Subscribe(context.Context, string) (<-chan *message.Message, error) {
	messages := make(chan *message.Message, 1)
	messages <- message.NewMessage("id", []byte("1"))
	return messages, nil
}

// runAcknowledging runs a job that has no checkpoints until it has written its one message.
func runAcknowledging(t *testing.T, to sink.Sink[int], wait func(done func() bool)) {
	p := pipelines.New(pipelines.Config{Name: "copy", Logger: new(testkit.Log).Logger()})
	pipelines.To(pipelines.From(p, "in", subscriber.New(subscriber.Config{Subscriber: oneMessage{}, Topic: "numbers"}, codec.JSON[int]())), "out", to)
	run := testkit.Start(t, p.Run)
	wait(func() bool { return p.Health().Written == 1 })
	testkit.Must(t, run.Stop())
}

func namesIn(t *testing.T, folder, prefix string) (names []string) {
	entries, err := os.ReadDir(folder)
	testkit.Must(t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestAJobWithNoCheckpointsRemovesWhatKilledRunsLeft(t *testing.T) {
	folder := t.TempDir()
	run := func() {
		runAcknowledging(t, file.JSONLines[int](file.Config{Path: folder}), func(done func() bool) { testkit.Await(t, "the file is written", done) })
	}
	run()
	marker := namesIn(t, folder, ".sluice-job-")[0]
	own := ".sluice-" + strings.TrimPrefix(marker, ".sluice-job-") + "-"
	running, otherJobs := own+"running-1-1.staged", ".sluice-other-killed-1-1.staged"
	for _, name := range []string{own + "killed-1-1.staged", own + "killed-1-2.drafts/.0", own + "killed-1-1.published", otherJobs, running} {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	for _, name := range slices.DeleteFunc(namesIn(t, folder, ""), func(name string) bool { return name == running }) {
		testkit.Must(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, time.Now().Add(-25*time.Hour)))
	}
	run()
	if got, want := namesIn(t, folder, ".sluice-"), slices.Sorted(slices.Values([]string{marker, running, otherJobs})); !slices.Equal(got, want) {
		t.Errorf("got the hidden files %v, want %v", got, want)
	}
	if got := namesIn(t, folder, "part-"); len(got) != 2 {
		t.Errorf("got the files %v, want one of each run", got)
	}
}

// A frozenSink stands still for over half a day before its first commit, and meanwhile its staged file is swept away.
type frozenSink struct {
	sink.Sink[int]
	frozen *bool
}

type frozenWriter struct {
	sink.Stager
	acked.Sweeper
	frozen *bool
}

func (s frozenSink) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	writer, err := s.Sink.Open(ctx, task, saved)
	if err != nil {
		return nil, err
	}
	return frozenWriter{writer.(sink.Stager), writer.(acked.Sweeper), s.frozen}, nil
}

func (w frozenWriter) Commit(ctx context.Context, output sink.Output) error {
	if !*w.frozen {
		*w.frozen = true
		<-time.After(12*time.Hour + time.Minute)
		// Files have real times, which are far ahead of the bubble's.
		if err := w.Sweep(ctx, time.Now().AddDate(1000, 0, 0)); err != nil {
			return err
		}
	}
	return w.Stager.Commit(ctx, output)
}

func TestAFileThatWasSweptFromUnderAFrozenWorkerIsWrittenAgain(t *testing.T) {
	folder := t.TempDir()
	bubble.Test(t, func(t *testing.T) {
		runAcknowledging(t, frozenSink{file.JSONLines[int](file.Config{Path: folder}), new(bool)}, func(done func() bool) {
			<-time.After(12*time.Hour + 2*time.Minute)
			testkit.Await(t, "the file is written", done)
		})
	})
	if got := namesIn(t, folder, "part-"); len(got) != 1 {
		t.Errorf("got the files %v, want one", got)
	}
}

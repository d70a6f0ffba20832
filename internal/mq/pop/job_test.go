package pop_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

type message = codec.Message[string]

var (
	messages     = codec.WithMetadata(codec.String())
	errOnPurpose = errors.New("on purpose")
)

func TestMain(m *testing.M) {
	testkit.RunAtOnce(8)
	os.Exit(lab.Run(m))
}

// A job copies texts to a table, and notes every attempt as "text#attempt".
type job struct {
	t    *testing.T
	out  fakes.Table[string]
	wire fakes.Wire
	log  testkit.Log
	// step may hold or fail a message.
	step func(message) error

	mu       sync.Mutex
	attempts []string
}

func newJob(t *testing.T) *job {
	j := &job{t: t, step: func(message) error { return nil }}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%.5000s", j.log.String())
		}
	})
	return j
}

type worker struct {
	*pipelines.Pipeline
	*testkit.Run
}

func (j *job) start(from source.Source[message]) worker {
	p := pipelines.New(pipelines.Config{Name: "copy", Logger: j.log.Logger()})
	texts := operators.Map(pipelines.From(p, "in", from), "step", func(m message) (string, error) {
		j.note(m)
		return m.Value, j.step(m)
	})
	pipelines.To(texts, "out", j.out.Via(&j.wire))
	return worker{p, testkit.Start(j.t, p.Run)}
}

func (j *job) note(m message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.attempts = append(j.attempts, fmt.Sprint(m.Value, "#", m.Attempt))
}

func (j *job) tried() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.attempts)
}

func (j *job) awaitAttempt(attempt string) {
	j.t.Helper()
	testkit.Await(j.t, "the job tries "+attempt, func() bool { return slices.Contains(j.tried(), attempt) })
}

// awaitRows allows repeats.
func (j *job) awaitRows(want ...string) {
	j.t.Helper()
	testkit.Await(j.t, fmt.Sprintf("the job has written %.200s", fmt.Sprint(want)), func() bool {
		rows := sorted(j.out.Rows())
		return !slices.ContainsFunc(want, func(row string) bool {
			_, found := slices.BinarySearch(rows, row)
			return !found
		})
	})
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

func numbers(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, fmt.Sprintf("%05d", n))
	}
	return texts
}

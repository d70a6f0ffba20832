// Package exampletest runs the examples on the embedded broker, and checks the files that they publish.
package exampletest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A Demo runs an example inside the test, in an empty folder and on an embedded broker.
type Demo struct {
	t       *testing.T
	cluster *rocketmqtest.Cluster
}

// NewDemo starts the broker and points NAMESRV at it.
func NewDemo(t *testing.T) *Demo {
	cluster := testkit.Open(t, rocketmqtest.Start, rocketmqtest.Config{})
	t.Setenv("NAMESRV", cluster.NameServers()[0])
	t.Chdir(t.TempDir())
	return &Demo{t, cluster}
}

// Topic creates a topic with one queue for each list of messages.
func (d *Demo) Topic(name string, queues ...[]string) {
	d.t.Helper()
	d.cluster.CreateTopic(name, len(queues))
	for queue, bodies := range queues {
		for _, body := range bodies {
			d.t.Logf("%s/%d <- %s", name, queue, body)
			d.cluster.Brokers()[0].Append(name, queue, rocketmqtest.Message{Body: []byte(body)})
		}
	}
}

// Expect runs the example until out/ has as many rows as are wanted, stops it, and compares them in any order.
func (d *Demo) Expect(run func(context.Context) error, want ...string) {
	d.t.Helper()
	job := testkit.Start(d.t, run)
	testkit.Await(d.t, "the rows are published", func() bool { return job.Ended() || len(Lines(d.t, "out")) >= len(want) })
	testkit.Must(d.t, job.Stop())
	got := Lines(d.t, "out")
	for _, line := range got {
		d.t.Logf("out -> %s", line)
	}
	WantSame(d.t, got, want)
}

// Lines returns the lines of a folder's published files.
func Lines(t *testing.T, folder string) (lines []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "part-*.jsonl"))
	testkit.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		for line := range strings.Lines(string(text)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// A Letter is a dead letter without its error, whose words are the decoder's.
type Letter struct {
	Stage, Source, Queue string
	Offset               int64
	Body                 string
}

// Letters returns the dead letters in a folder's published files. Each must give a reason.
func Letters(t *testing.T, folder string) (letters []Letter) {
	t.Helper()
	for _, line := range Lines(t, folder) {
		var l pipelines.DeadLetter
		if err := json.Unmarshal([]byte(line), &l); err != nil || l.Error == "" {
			t.Fatalf("got %v from %s, want a letter with an error", err, line)
		}
		letters = append(letters, Letter{l.Stage, l.Source, l.Queue, l.Offset, string(l.Body)})
	}
	return letters
}

// WantSame fails the test unless both lists hold the same values equally often.
func WantSame[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if missing, extra := without(want, got), without(got, want); len(missing)+len(extra) > 0 {
		t.Errorf("got %d, want %d\n%d are missing, such as %+v\n%d are extra, such as %+v",
			len(got), len(want), len(missing), missing[:min(len(missing), 5)], len(extra), extra[:min(len(extra), 5)])
	}
}

func without[T comparable](values, others []T) []T {
	counts := map[T]int{}
	for _, value := range others {
		counts[value]++
	}
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool {
		counts[value]--
		return counts[value] >= 0
	})
}

package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

var newFormat = flag.String("new-format", "", "a folder in testdata, holding a job.yaml, to write the stored files of a new format version to")

// storedJob gives a test the files of one format version, and topics that hold the first half of the job's input.
func storedJob(t *testing.T, folder string) (addSecondHalf func()) {
	broker := embedded(t, rocketmqtest.Config{}, 1)
	broker.CreateTopic("payments", 1)
	testkit.Must(t, os.CopyFS(".", os.DirFS(folder)))
	add := func(topic string, id, second int) {
		body := fmt.Appendf(nil, `{"id":"o%d","shop":"店%d","cents":%d,"ts":%d}`, id, id%2, id*id*37%101, 1700000040000+second*1000)
		if strings.HasSuffix(folder, "fractions") {
			body = fmt.Appendf(nil, `%s,"price":%s,"deep":{"p":19.90}}`, body[:len(body)-1], []string{"19.91", "0.11", "5.57", "1234567.89", "0.07"}[id%5])
		}
		// A saved offset holds the store time of the message before it.
		broker.Brokers()[0].Append(topic, 0, rocketmqtest.Message{Body: body, Stored: time.Unix(1_710_000_000, 0)})
	}
	for id := range 6 {
		add("orders", id, 3*id)
	}
	add("payments", 1, 14)
	return func() {
		for id := 4; id < 11; id++ {
			add("orders", id, 12+id)
		}
		add("payments", 3, 30)
		add("orders", 11, 600)
		add("payments", 12, 600)
	}
}

// runUntilRead runs the job until its checkpoints hold all the input, and lets a savepoint empty its shuffles.
func runUntilRead(t *testing.T, savepoint string) (rows []string) {
	run := start(t, "run", "job.yaml").await("tasks=")
	testkit.Await(t, "the job has read everything", func() bool {
		return !slices.ContainsFunc(decodeLines[admin.Status](start(t, "status", "job.yaml", "--json"))[0].Queues,
			func(q admin.QueueStatus) bool { return q.Lag == nil || *q.Lag > 0 })
	})
	rows = run.interrupt().want(0).lines()
	return slices.Sorted(slices.Values(append(rows, start(t, "savepoint", "job.yaml", savepoint).want(0).lines()...)))
}

func TestWhatEveryFormatVersionStoredStillOpens(t *testing.T) {
	folders, _ := filepath.Glob("testdata/format*")
	for _, folder := range folders {
		folder, _ := filepath.Abs(folder)
		for _, from := range []string{"store", "memory", "topic"} {
			t.Run(filepath.Base(folder)+" "+from, func(t *testing.T) {
				storedJob(t, folder)()
				if from != "store" {
					t.Setenv("SHUFFLE", from)
					testkit.Must(t, os.Remove("job.db"))
					start(t, "restore", "job.yaml", "job.savepoint").want(0)
				}
				want, err := os.ReadFile("rows.jsonl")
				if got := strings.Join(runUntilRead(t, "end.savepoint"), "\n") + "\n"; err != nil || got != string(want) {
					t.Errorf("got %v and\n%s", err, got)
				}
			})
		}
	}
	if len(folders) == 0 {
		t.Error("there are no stored files")
	}
}

// The rows are those of an unbroken run, less those of the first half.
func TestWriteTheFilesOfANewFormatVersion(t *testing.T) {
	if *newFormat == "" {
		t.Skip("it runs only with -new-format")
	}
	folder, _ := filepath.Abs(*newFormat)
	var early []string
	t.Run("first half", func(t *testing.T) {
		storedJob(t, folder)
		early = runUntilRead(t, "job.savepoint")
		testkit.Must(t, os.Remove("job.yaml"))
		testkit.Must(t, os.CopyFS(folder, os.DirFS(".")))
	})
	t.Run("unbroken", func(t *testing.T) {
		storedJob(t, folder)()
		testkit.Must(t, os.Remove("job.db"))
		rows := runUntilRead(t, "end.savepoint")
		for _, row := range early {
			at := slices.Index(rows, row)
			rows = slices.Delete(rows, at, at+1)
		}
		writeFile(t, filepath.Join(folder, "rows.jsonl"), strings.Join(rows, "\n")+"\n")
	})
}

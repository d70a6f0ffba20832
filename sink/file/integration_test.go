//go:build integration

package file_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/sinktest"
)

// The address is a link to the output, and is named after its layout.
func TestMain(m *testing.M) {
	crashes.Main(func(link string) sink.Sink[sinktest.Record] {
		config := file.Config{Path: link, RollAfter: 120 * time.Millisecond, RollBytes: 40 << 10}
		return witness{newSink(config, filepath.Base(link)), link + ".failed"}
	})
	m.Run()
}

// A witness leaves a file when the sink cannot be opened or cannot commit.
type witness struct {
	sink.Sink[sinktest.Record]
	path string
}

func (w witness) tell(err error) error {
	if err != nil {
		_ = os.WriteFile(w.path, nil, 0o600)
	}
	return err
}

func (w witness) Open(ctx context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	writer, err := w.Sink.Open(ctx, task, saved)
	if err != nil {
		return nil, w.tell(err)
	}
	return witnessWriter{writer.(sink.Stager), w}, nil
}

type witnessWriter struct {
	sink.Stager
	witness witness
}

func (w witnessWriter) Commit(ctx context.Context, output sink.Output) error {
	return w.witness.tell(w.Stager.Commit(ctx, output))
}

// A folder has no server to restart. Instead its link points at itself until the sink has noticed, so
// that every use of the path fails as on a share that is down.
func TestCrashes(t *testing.T) {
	for _, layout := range []string{"jsonl", "parquet"} {
		t.Run(layout, func(t *testing.T) {
			folder, link := t.TempDir(), filepath.Join(t.TempDir(), layout)
			point := func(at string) {
				testkit.Must(t, os.Symlink(at, link+".next"))
				testkit.Must(t, os.Rename(link+".next", link))
			}
			point(folder)
			crashes.Run(t, crashes.Target{Address: link, Visible: func() []sinktest.Record { return visible(t, folder) }, Restart: func() {
				testkit.Must(t, os.RemoveAll(link+".failed"))
				point(link)
				testkit.Await(t, "the sink has failed, or had nothing left to write", func() bool {
					_, err := os.Stat(link + ".failed")
					return err == nil || len(visible(t, folder)) == crashes.Messages()
				})
				point(folder)
			}})
		})
	}
}

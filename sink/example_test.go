package sink_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/source/file"
)

// A ledger is exactly once, because it keeps the number of each task's last commit beside its entries.
// A real target would change both in one transaction.
type ledger struct {
	mu        sync.Mutex
	entries   []string
	committed map[string]int64
}

func (*ledger) Describe() (sink.Info, error) {
	return sink.Info{Kind: "ledger", ExactlyOnce: true}, nil
}

func (*ledger) Encode(dst []byte, entry string) ([]byte, error) { return append(dst, entry...), nil }

func (*ledger) Check(context.Context, sink.Job) error { return nil }

func (l *ledger) Open(_ context.Context, task sink.Task, _ []byte) (sink.Writer, error) {
	return clerk{l, task.Job.ID + "/" + task.Job.Sink + "/" + task.Name}, nil
}

type clerk struct {
	ledger *ledger
	marker string
}

func (clerk) Prepare(context.Context, bool) (sink.Prepared, error) { return sink.Prepared{}, nil }

func (c clerk) Commit(_ context.Context, output sink.Output) error {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	// Records that are written at once, under at-least-once delivery, have no number.
	if output.Checkpoint > 0 {
		if output.Checkpoint <= c.ledger.committed[c.marker] {
			return nil
		}
		c.ledger.committed[c.marker] = output.Checkpoint
	}
	for _, record := range output.Records {
		c.ledger.entries = append(c.ledger.entries, string(record))
	}
	return nil
}

func (clerk) Close() error { return nil }

func Example() {
	folder, err := os.MkdirTemp("", "entries")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	input := filepath.Join(folder, "entries.txt")
	if err := os.WriteFile(input, []byte("rent\nwages\n"), 0o600); err != nil {
		panic(err)
	}

	book := &ledger{committed: map[string]int64{}}
	p := pipelines.New(pipelines.Config{Name: "books", Store: memory.New(), Delivery: pipelines.ExactlyOnce})
	pipelines.To(pipelines.From(p, "entries", file.Lines(file.Config{Path: input}, codec.String())), "ledger", book)
	if err := p.Run(context.Background()); err != nil {
		panic(err)
	}
	fmt.Println(book.entries)
	// Output: [rent wages]
}

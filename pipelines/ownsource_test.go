package pipelines_test

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
)

// These wrap a source so that its reader leaves out the store times.
type (
	undatedSource struct{ source.Source[event] }
	undatedConn   struct{ source.Conn[event] }
	undatedReader struct{ source.Reader[event] }
)

func (s undatedSource) Open(ctx context.Context, job source.Job) (source.Conn[event], error) {
	conn, err := s.Source.Open(ctx, job)
	return undatedConn{conn}, err
}

func (c undatedConn) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[event], error) {
	reader, err := c.Conn.Read(ctx, split, offset)
	return undatedReader{reader}, err
}

func (r undatedReader) Next(ctx context.Context, batch *source.Batch[event]) error {
	err := r.Reader.Next(ctx, batch)
	batch.Stored = nil
	return err
}

func TestAReaderThatLeavesOutAColumnIsNamedAndLosesNothing(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 3)...)
		p := pipelines.New(f.config)
		f.copying(pipelines.From(p, "in", undatedSource{f.topic}), nil)
		testkit.WantError(t, testkit.Start(t, p.Run).Wait(), `source "in" gave a malformed batch`, "3 values with 3 offsets, 0 store times")

		p = pipelines.New(f.config)
		f.copying(pipelines.From(p, "in", f.topic), nil)
		testkit.Start(t, p.Run)
		testkit.Await(t, "the records are written", func() bool { return len(f.events.Rows()) == 3 })
		f.wantNumbers(3)
	})
}

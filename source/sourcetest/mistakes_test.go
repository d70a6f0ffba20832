package sourcetest

import (
	"context"
	"testing"

	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/source"
)

// A spoilt source makes one mistake in how it starts, or in what it puts into a batch.
type spoilt struct {
	source.Source[Record]
	source.Conn[Record]
	start func(int64) int64
	after func(*source.Batch[Record])
}

type spoiltReader struct {
	source.Reader[Record]
	after func(*source.Batch[Record])
}

func (s spoilt) Open(ctx context.Context, job source.Job) (_ source.Conn[Record], err error) {
	s.Conn, err = s.Source.Open(ctx, job)
	return s, err
}

func (s spoilt) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[Record], error) {
	if s.start != nil {
		offset = s.start(offset)
	}
	reader, err := s.Conn.Read(ctx, split, offset)
	return spoiltReader{reader, s.after}, err
}

func (r spoiltReader) Next(ctx context.Context, batch *source.Batch[Record]) error {
	err := r.Reader.Next(ctx, batch)
	if r.after != nil {
		r.after(batch)
	}
	return err
}

func TestTheSuiteFindsMistakes(t *testing.T) {
	for want, s := range map[string]spoilt{
		"set Batch.Next past":  {after: func(b *source.Batch[Record]) { b.Next-- }},
		"must begin at":        {start: func(int64) int64 { return 0 }},
		"want the last 299":    {start: func(offset int64) int64 { return offset + min(offset, 1) }},
		"want 0 to 299 once":   {after: func(b *source.Batch[Record]) { b.Values[0].Number++ }},
		"must add one of each": {after: func(b *source.Batch[Record]) { b.Stored = nil }},
	} {
		topic := fakes.NewTopic[Record](1)
		topic.Bounded, s.Source = true, topic
		topic.Append(0, numbered(0, records)...)
		err := test(t.Context(), Target{Source: s}, (*suite).givesEveryRecord)
		if err == nil {
			err = test(t.Context(), Target{Source: s}, (*suite).goesOn)
		}
		testkit.WantError(t, err, want)
	}
}

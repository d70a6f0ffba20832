package build

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/source"
)

// A topicSample reads a file in the place of a topic. The lines of sluice tail --json keep their queues and
// store times, so that a trial judges time as a run does.
type topicSample struct {
	source.Source[rows.Row]
	// now is the store time of a line that gives none, in Unix milliseconds.
	now int64
}

func (s topicSample) Describe() (source.Info, error) {
	info, err := s.Source.Describe()
	info.Undated = false
	return info, err
}

func (s topicSample) Locate(split source.Split, offset int64) (file string, line int64) {
	return s.Source.(source.Locator).Locate(split, offset)
}

func (s topicSample) Open(ctx context.Context, job source.Job) (source.Conn[rows.Row], error) {
	conn, err := s.Source.Open(ctx, job)
	return sampleConn{conn, s.now}, err
}

type sampleConn struct {
	source.Conn[rows.Row]
	now int64
}

func (c sampleConn) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[rows.Row], error) {
	lines, err := c.Conn.Read(ctx, split, offset)
	r := &sampleReader{Reader: lines, now: c.now}
	if verifier, ok := lines.(source.Verifier); ok {
		return struct {
			*sampleReader
			source.Verifier
		}{r, verifier}, err
	}
	return r, err
}

// A sampleReader passes its lines on in runs that share a queue. Each queue is a part of the split.
type sampleReader struct {
	source.Reader[rows.Row]
	now int64
	// rest is what has been read and not passed on, and err what follows it.
	rest source.Batch[rows.Row]
	err  error

	queues []queue
	part   int
}

// A queue is zero for a line with no metadata.
type queue struct {
	topic, broker string
	id            int
}

func queueOf(r rows.Row) queue {
	if r.Metadata == nil {
		return queue{}
	}
	return queue{r.Metadata.Topic, r.Metadata.Broker, r.Metadata.Queue}
}

func (r *sampleReader) Part() int { return r.part }

// Firsts holds time back until the sample's end, if any line may yet bring another queue.
func (r *sampleReader) Firsts(context.Context) iter.Seq2[int, *rows.Row] {
	return func(yield func(int, *rows.Row) bool) {
		if len(r.queues) == 0 || r.queues[0] != (queue{}) {
			yield(math.MaxInt, nil)
		}
	}
}

func (r *sampleReader) Next(ctx context.Context, batch *source.Batch[rows.Row]) error {
	rest := &r.rest
	if len(rest.Values) == 0 {
		*rest = source.Batch[rows.Row]{Next: batch.Next}
		r.err = r.Reader.Next(ctx, rest)
		rest.Bad = slices.DeleteFunc(rest.Bad, func(bad source.BadMessage) bool { return errors.Is(bad.Err, errFilteredOut) })
	}
	n := 0
	for ; n < len(rest.Values) && queueOf(rest.Values[n]) == queueOf(rest.Values[0]); n++ {
		batch.Stored = append(batch.Stored, r.storeTime(rest.Values[n]))
	}
	if n > 0 {
		r.enter(queueOf(rest.Values[0]))
	}
	bodies := min(n, len(rest.Bodies))
	batch.Values, batch.Offsets, batch.Bodies = append(batch.Values, rest.Values[:n]...), append(batch.Offsets, rest.Offsets[:n]...), rest.Bodies[:bodies]
	rest.Values, rest.Offsets, rest.Bodies = rest.Values[n:], rest.Offsets[n:], rest.Bodies[bodies:]
	if len(rest.Values) == 0 {
		batch.Bad, batch.Next, batch.Drained = rest.Bad, rest.Next, rest.Drained
		return r.err
	}
	batch.Next = rest.Offsets[0]
	bad := sort.Search(len(rest.Bad), func(i int) bool { return rest.Bad[i].Offset > batch.Next })
	batch.Bad, rest.Bad = slices.Clip(rest.Bad[:bad]), rest.Bad[bad:]
	return nil
}

func (r *sampleReader) storeTime(line rows.Row) int64 {
	if line.Metadata == nil || line.Metadata.Stored.IsZero() {
		return r.now
	}
	return line.Metadata.Stored.UnixMilli()
}

func (r *sampleReader) enter(q queue) {
	if !slices.Contains(r.queues, q) {
		r.queues = append(r.queues, q)
	}
	r.part = slices.Index(r.queues, q)
}

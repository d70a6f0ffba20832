package pipelines_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/sinktest"
	"github.com/sluice/sluice/source"
)

// A fuse panics in the one method that it is named after.
type fuse string

func (f fuse) at(method string) {
	if string(f) == method {
		panic("blown in " + method)
	}
}

// These pass each call on, past the fuse.
type (
	fusedSource struct {
		fuse
		inner source.Source[event]
	}
	fusedConn struct {
		fuse
		inner source.Conn[event]
	}
	fusedReader struct {
		fuse
		inner source.Reader[event]
		after func(*source.Batch[event])
	}
	fusedSink   struct{ fuse }
	fusedStager struct{ fusedSink }
)

func (s fusedSource) Describe() (source.Info, error) {
	s.at("Source.Describe")
	return s.inner.Describe()
}

func (s fusedSource) Open(ctx context.Context, job source.Job) (source.Conn[event], error) {
	s.at("Source.Open")
	conn, err := s.inner.Open(ctx, job)
	return fusedConn{s.fuse, conn}, err
}

func (c fusedConn) Plan(ctx context.Context, fresh bool) ([]source.Split, error) {
	c.at("Conn.Plan")
	return c.inner.Plan(ctx, fresh)
}

func (c fusedConn) Discover(ctx context.Context, known func(string) bool) ([]source.Split, error) {
	c.at("Conn.Discover")
	return c.inner.Discover(ctx, known)
}

func (c fusedConn) Read(ctx context.Context, split source.Split, offset int64) (source.Reader[event], error) {
	c.at("Conn.Read")
	reader, err := c.inner.Read(ctx, split, offset)
	after := func(*source.Batch[event]) { c.at("Reader.Next") }
	if c.fuse == "Next is left behind" {
		after = func(batch *source.Batch[event]) { batch.Next = offset }
	}
	return fusedReader{c.fuse, reader, after}, err
}

func (c fusedConn) Err() error   { c.at("Conn.Err"); return nil }
func (c fusedConn) Close() error { c.at("Conn.Close"); return nil }

func (r fusedReader) Next(ctx context.Context, batch *source.Batch[event]) error {
	defer r.after(batch)
	return r.inner.Next(ctx, batch)
}

func (r fusedReader) Status() source.Status                { r.at("Reader.Status"); return r.inner.Status() }
func (r fusedReader) Commit(int64)                         { r.at("Reader.Commit") }
func (r fusedReader) Close(context.Context) error          { r.at("Reader.Close"); return nil }
func (r fusedReader) Digest(int64) uint64                  { r.at("Reader.Digest"); return 0 }
func (r fusedReader) Verify(context.Context, uint64) error { r.at("Reader.Verify"); return nil }

func (s fusedSink) Describe() (sink.Info, error) {
	s.at("Sink.Describe")
	return sink.Info{Kind: "fused"}, nil
}
func (s fusedSink) Encode(dst []byte, _ event) ([]byte, error) {
	s.at("Sink.Encode")
	return append(dst, 1), nil
}
func (s fusedSink) Check(context.Context, sink.Job) error     { s.at("Sink.Check"); return nil }
func (s fusedSink) Commit(context.Context, sink.Output) error { s.at("Writer.Commit"); return nil }
func (s fusedSink) Close() error                              { s.at("Writer.Close"); return nil }
func (s fusedStager) Stage(context.Context, [][]byte) error   { s.at("Writer.Stage"); return nil }

func (s fusedSink) Open(context.Context, sink.Task, []byte) (sink.Writer, error) {
	s.at("Sink.Open")
	if s.fuse == "Writer.Stage" {
		return fusedStager{s}, nil
	}
	return s, nil
}

func (s fusedSink) Prepare(context.Context, bool) (sink.Prepared, error) {
	s.at("Writer.Prepare")
	return sink.Prepared{
		Sync: func(context.Context) error { s.at("Prepared.Sync"); return nil },
		Plan: func(context.Context, [][]byte) ([]byte, error) { s.at("Prepared.Plan"); return nil, nil },
	}, nil
}

func TestAPanicInASourceOrASinkComesBackFromRunAndLosesNothing(t *testing.T) {
	for method := range strings.FieldsSeq(`Source.Describe Source.Open Conn.Plan Conn.Discover Conn.Read Conn.Err Conn.Close
		Reader.Next Reader.Status Reader.Commit Reader.Close Reader.Digest Reader.Verify
		Sink.Describe Sink.Encode Sink.Check Sink.Open Writer.Prepare Writer.Stage Writer.Commit Writer.Close Prepared.Sync Prepared.Plan`) {
		t.Run(method, func(t *testing.T) {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.topic.Append(0, numbered(0, 3)...)
				run := func(blow fuse) error {
					p := pipelines.New(f.config)
					events := pipelines.From(p, "in", fusedSource{blow, f.topic})
					pipelines.To(events, "fused", fusedSink{blow})
					f.copying(events, nil)
					running := testkit.Start(t, p.Run)
					elapse(time.Minute)
					p.Health()
					elapse(time.Minute)
					if blow != "" && !running.Ended() && !strings.HasSuffix(method, ".Close") {
						t.Error("the job went on")
					}
					return running.Stop()
				}
				testkit.WantError(t, run(fuse(method)), "blown in "+method, "usercode_test.go", "stage ")
				testkit.Must(t, run(""))
				f.wantNumbers(3)
			})
		})
	}
}

func TestAReaderThatLeavesNextBehindIsAnErrorAndCountsNothingTwice(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 3)...)
		p := pipelines.New(f.config)
		f.copying(pipelines.From(p, "in", fusedSource{"Next is left behind", f.topic}), nil)
		testkit.WantError(t, testkit.Start(t, p.Run).Wait(), `source "in"`, "offset 2 but its Next is 0", "set Batch.Next past")
		f.runFor(time.Second, f.copying)
		f.wantNumbers(3)
	})
}

func TestAFuncSinkPassesTheSuite(t *testing.T) {
	sinktest.Run(t, func(*testing.T) sinktest.Target {
		var mu sync.Mutex
		var written []sinktest.Record
		write := func(_ context.Context, r sinktest.Record) error {
			mu.Lock()
			defer mu.Unlock()
			if r.Bad {
				return sink.Refuse(errors.New("it is bad"))
			}
			written = append(written, r)
			return nil
		}
		return sinktest.Target{Sink: sink.Func(codec.JSON[sinktest.Record](), write), Refuses: true, Visible: func() []sinktest.Record {
			mu.Lock()
			defer mu.Unlock()
			return slices.Clone(written)
		}}
	})
}

func TestAPollFeedsAFuncThroughOutagesAndRefusals(t *testing.T) {
	for _, delivery := range []pipelines.Delivery{"", pipelines.AtLeastOnce} {
		inBubble(t, 0, func(t *testing.T, f *fixture) {
			var polls, calls int
			var written []string
			var letters fakes.Table[pipelines.DeadLetter]
			texts := []string{"a", "", "bad", "flaky", "z"}
			f.config.Delivery = delivery
			p := pipelines.New(f.config)
			pipelines.DeadLetters(p, "dead", letters.Via(nil))
			in := pipelines.From(p, "in", source.Poll(source.PollConfig{Input: "a list", Bounded: true}, func(_ context.Context, from int64) (found []source.Record[string], _ error) {
				polls++
				if polls == 1 {
					return nil, errors.New("away")
				}
				for i, text := range texts[from:] {
					found = append(found, source.Record[string]{Offset: from + int64(i), Value: text})
				}
				return found, nil
			}))
			pipelines.To(in, "nowhere", sink.Discard[string]())
			pipelines.To(in, "out", sink.Func(codec.String(), func(_ context.Context, text string) error {
				calls++
				if text == "bad" {
					return fmt.Errorf("checking: %w", sink.Refuse(errors.New("no good")))
				} else if text == "flaky" && calls == 4 {
					return errors.New("away")
				}
				written = append(written, text)
				return nil
			}))
			testkit.Must(t, p.Run(t.Context()))
			dead := letters.Rows()
			if !slices.Equal(written, []string{"a", "", "flaky", "z"}) || len(dead) != 1 || dead[0].Offset != 2 || !strings.Contains(dead[0].Error, "no good") || p.Health().Written != 9 {
				t.Errorf("got %q, the letters %+v and %d written", written, dead, p.Health().Written)
			}
		})
	}
}

func TestAPollThatCannotGoOnStopsTheJob(t *testing.T) {
	for want, fetch := range map[string]func(context.Context, int64) ([]source.Record[int], error){
		"no such table": func(context.Context, int64) ([]source.Record[int], error) {
			return nil, fmt.Errorf("%w: no such table", source.ErrPermanent)
		},
		"count a record twice": func(context.Context, int64) ([]source.Record[int], error) {
			return []source.Record[int]{{Offset: 5}}, nil
		},
	} {
		inBubble(t, 0, func(t *testing.T, f *fixture) {
			p := pipelines.New(f.config)
			pipelines.To(pipelines.From(p, "in", source.Poll(source.PollConfig{Input: "table t"}, fetch)), "out", sink.Discard[int]())
			testkit.WantError(t, p.Run(t.Context()), want, "table t")
		})
	}
}

type unreadable struct{ codec.Codec[event] }

func (unreadable) Decode([]byte, *event) error { panic("on purpose") }

func TestACodecThatPanicsInAFuncSinkMakesABadRecord(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Bounded, f.config.SkipBadRecords = true, true
		f.topic.Append(0, event{})
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) {
			pipelines.To(events, "out", sink.Func[event](unreadable{codec.JSON[event]()}, func(context.Context, event) error { return nil }))
		})
		testkit.Must(t, w.run.Wait())
		if w.Health().Failed != 1 {
			t.Error("the record was not counted as bad")
		}
	})
}

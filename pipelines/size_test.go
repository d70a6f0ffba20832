package pipelines_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A slowStore moves blobs at 4 Mbit/s, so that a call's deadline allows for two of the largest.
type slowStore struct {
	checkpoint.Store
	checkpoint.Session
	largest *atomic.Int64
}

func (s slowStore) Open(ctx context.Context, job checkpoint.Job) (_ checkpoint.Session, err error) {
	s.Session, err = s.Store.Open(ctx, job)
	return s, err
}

func (s slowStore) carry(ctx context.Context, data []byte) error {
	s.largest.Store(max(s.largest.Load(), int64(len(data))))
	return backoff.Sleep(ctx, time.Duration(len(data))*2*time.Microsecond)
}

func (s slowStore) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	if err := s.carry(ctx, data); err != nil {
		return err
	}
	return s.Session.PutBlob(ctx, lease, name, data)
}

func (s slowStore) Blob(ctx context.Context, task, name string) ([]byte, error) {
	data, err := s.Session.Blob(ctx, task, name)
	return data, errors.Join(err, s.carry(ctx, data))
}

// oneEach gives each of so many keys one event in the first window.
func oneEach(keys int) (events []event) {
	for n := range keys {
		events = append(events, event{Key: strconv.Itoa(n), N: n})
	}
	return events
}

func noise(seed int) string {
	var data [2000]byte
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data[:])
	return hex.EncodeToString(data[:])
}

func TestNoStepNeedsAllOfALargeWindowAtOnce(t *testing.T) {
	const keys = 6000
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		var (
			largest atomic.Int64
			out     fakes.Table[operators.Windowed[string, string]]
		)
		wide := func(events pipelines.Stream[event], wire *fakes.Wire) {
			texts := operators.Fold(func(_ string, e event) (string, error) { return noise(e.N), nil })
			pipelines.To(operators.Aggregate(operators.KeyBy(events, keyOf), "wide", operators.Tumbling(time.Hour), texts), "out", out.Via(wire))
		}
		f.config.Store, f.config.StateMemory, f.config.StatePath = slowStore{Store: f.config.Store, largest: &largest}, 8<<20, t.TempDir()
		f.topic.Append(0, oneEach(keys)...)
		f.runFor(5*time.Minute, wide)

		// Each of these moves more than one deadline allows for.
		spec, err := engine.CoreOf(f.build(wide).Pipeline).Spec()
		testkit.Must(t, err)
		var done, total int64
		contents, err := admin.InspectStore(admin.WithProgress(t.Context(), func(n, of int64) { done, total = n, of }), spec)
		testkit.Must(t, err)
		if size := *contents.Stages[0].Size; size.Keys != keys || size.Memory > 9<<20 || size.Disk < 12<<20 || size.Stored < keys*4000 || done != total || done != int64(size.Stored) {
			t.Errorf("the state is %+v, and the progress ended at %d of %d", size, done, total)
		}
		var file bytes.Buffer
		testkit.Must(t, f.build(wide).WriteSavepoint(t.Context(), &file))
		f.config.Store = slowStore{Store: memory.New(), largest: &largest}
		testkit.Must(t, f.build(wide).RestoreFrom(t.Context(), &file, pipelines.RestoreOptions{}))
		_, err = f.build(wide).Reset(t.Context(), pipelines.Reset{Earliest: true, State: pipelines.KeepAll})
		testkit.Must(t, err)

		// With no budget, one outbox takes all the rows.
		elapse(2 * time.Hour)
		f.config.StateMemory = 0
		f.topic.Append(0, event{Key: "later", At: time.Now().UnixMilli()})
		w := f.start(wide)
		for minutes := 0; len(out.Rows()) < keys && minutes < 20; minutes++ {
			elapse(time.Minute)
		}
		testkit.Must(t, w.run.Stop())
		for _, row := range out.Rows() {
			if n, _ := strconv.Atoi(row.Key); row.Value != noise(n) {
				t.Fatalf("key %s has a wrong value", row.Key)
			}
		}
		if len(out.Rows()) != keys || largest.Load() > state.MaxBlob+16 {
			t.Errorf("got %d rows, and a blob of %d bytes", len(out.Rows()), largest.Load())
		}
	})
}

func TestADamagedStreamRestoresNothing(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, oneEach(20_000)...)
		f.runFor(2*time.Second, f.summing)
		saved, err := f.build(f.summing).Savepoint(t.Context())
		testkit.Must(t, err)
		f.config.Store = memory.New()
		stream := io.MultiReader(bytes.NewReader(saved[:len(saved)-1])) // which cannot be read twice
		testkit.WantError(t, f.build(f.summing).RestoreFrom(t.Context(), stream, pipelines.RestoreOptions{}), "cut short")
		if record, _ := f.session().Job(t.Context()); record.Number != 0 {
			t.Error("the store holds a job")
		}
	})
}

// inRealTime is for a job whose stages wait while a checkpoint wants to begin. A bubble's clock would stand still.
func inRealTime(t *testing.T) *fixture {
	f := &fixture{t: t, topic: fakes.NewTopic[event](1)}
	f.config = pipelines.Config{Name: "test", Store: memory.New(), Logger: f.log.Logger(), Interval: 20 * time.Millisecond, Lease: 500 * time.Millisecond, StatePath: t.TempDir()}
	return f
}

func keysOf[V any](results pipelines.Stream[operators.Windowed[string, V]]) pipelines.Stream[string] {
	return operators.Map(results, "keys", func(w operators.Windowed[string, V]) (string, error) { return w.Key, nil })
}

// bursts each give so many rows for every key when the input ends.
var bursts = map[string]struct {
	rows  int
	build func(operators.Keyed[string, event]) pipelines.Stream[string]
}{
	"tumbling": {1, func(in operators.Keyed[string, event]) pipelines.Stream[string] {
		return keysOf(operators.Aggregate(in, "burst", operators.Tumbling(time.Minute), mergingSum))
	}},
	"sliding": {2, func(in operators.Keyed[string, event]) pipelines.Stream[string] {
		return keysOf(operators.Aggregate(in, "burst", operators.Sliding(time.Minute, 30*time.Second), mergingSum))
	}},
	"sessions": {1, func(in operators.Keyed[string, event]) pipelines.Stream[string] {
		return keysOf(operators.Aggregate(in, "burst", operators.Sessions(time.Minute), mergingSum))
	}},
	"held records and their timers": {2, func(in operators.Keyed[string, event]) pipelines.Stream[string] {
		emit := func(c *operators.Context[string, string]) error { c.Emit(c.Key()); return nil }
		return operators.Process(in.InTimeOrder(), "burst", operators.Handler[string, event, string]{OnTimer: emit,
			OnRecord: func(c *operators.Context[string, string], _ event) error { c.SetTimer(c.Time()); return emit(c) }})
	}},
	"clock timers": {1, func(in operators.Keyed[string, event]) pipelines.Stream[string] {
		return operators.Map(operators.Batch(in, "burst", 2, time.Hour), "keys", func(batch []event) (string, error) { return batch[0].Key, nil })
	}},
}

func TestABurstFlowsThroughARateLimitAndGoesOnAfterAKill(t *testing.T) {
	for name, burst := range bursts {
		// The first stays in the cache, the second is encoded, and the third is on disk.
		for _, size := range []struct{ keys, memory int }{{5000, 0}, {20_000, 0}, {5000, 32 << 10}} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				t.Parallel()
				var (
					f    = inRealTime(t)
					out  fakes.Table[string]
					made atomic.Int64
				)
				limited := func(rate float64, made *atomic.Int64) wiring {
					return func(events pipelines.Stream[event], wire *fakes.Wire) {
						rows := operators.Map(burst.build(operators.KeyBy(events, keyOf)), "count", func(key string) (string, error) { made.Add(1); return key, nil })
						pipelines.To(operators.RateLimit(rows, "limit", rate), "out", out.Via(wire))
					}
				}
				f.config.StateMemory, f.topic.Bounded = int64(size.memory), true
				f.topic.Append(0, oneEach(size.keys)...)
				w := f.start(limited(500, new(atomic.Int64)))
				testkit.Await(t, "rows flow", func() bool { return len(out.Rows()) >= 100 })
				w.crash()
				written, want := len(out.Rows()), burst.rows*size.keys
				if written > 2000 {
					t.Fatalf("%d rows came at once", written)
				}
				testkit.Must(t, f.start(limited(1e9, &made)).run.Wait())
				rows := slices.Sorted(slices.Values(out.Rows()))
				if len(rows) != want || len(slices.Compact(rows)) != size.keys || int(made.Load()) > want-written {
					t.Errorf("got %d rows, want %d; the restart made %d after %d", len(out.Rows()), want, made.Load(), written)
				}
			})
		}
	}
}

func TestASavepointFinishesAWindowThatWasClosing(t *testing.T) {
	const keys = 5000
	f := inRealTime(t)
	limited := func(rate float64) wiring {
		return func(events pipelines.Stream[event], wire *fakes.Wire) {
			pipelines.To(operators.RateLimit(sums(events), "limit", rate), "out", f.totals.Via(wire))
		}
	}
	f.topic.Bounded = true
	f.topic.Append(0, oneEach(keys)...)
	w := f.start(limited(500))
	testkit.Await(t, "rows flow", func() bool { return len(f.totals.Rows()) > 0 })
	testkit.Must(t, w.run.Stop())
	if len(f.totals.Rows()) == keys {
		t.Fatal("the stop waited for all the rows")
	}
	_, err := f.build(limited(1e9)).Savepoint(t.Context())
	testkit.Must(t, err)
	if len(f.totals.Rows()) != keys {
		t.Errorf("got %d rows, want %d", len(f.totals.Rows()), keys)
	}
}

func TestADiskThatTakesNothingIsAnOutage(t *testing.T) {
	const keys = 20_000
	f := inRealTime(t)
	obstacle := filepath.Join(f.config.StatePath, "file")
	testkit.Must(t, os.WriteFile(obstacle, nil, 0o600))
	f.config.StateMemory, f.config.StatePath, f.topic.Bounded = 64<<10, filepath.Join(obstacle, "state"), true
	f.topic.Append(0, oneEach(keys)...)
	w := f.start(f.summing)
	testkit.Await(t, "health says so", func() bool {
		return strings.Contains(fmt.Sprint(w.Health().Err), "cannot be written to "+f.config.StatePath)
	})
	testkit.Must(t, os.Remove(obstacle))
	testkit.Must(t, w.run.Wait())
	if len(f.totals.Rows()) != keys {
		t.Errorf("got %d rows, want %d", len(f.totals.Rows()), keys)
	}
}

func TestAStopDuringAnOutageOfTheDiskIsAnError(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.config.StateMemory, f.config.StatePath, f.config.Interval = 1, os.DevNull, time.Hour
		f.topic.Append(0, oneEach(1)...)
		w := f.start(f.summing)
		elapse(time.Second)
		testkit.WantError(t, w.run.Stop(), "cannot be written to "+os.DevNull)
	})
}

func TestResultsThatAFilterHidAreStillPaced(t *testing.T) {
	f := inRealTime(t)
	f.topic.Bounded = true
	f.topic.Append(0, oneEach(40_000)...)
	var passed atomic.Int64
	w := f.start(func(events pipelines.Stream[event], wire *fakes.Wire) {
		last := operators.Filter(sums(events), "last", func(total) (bool, error) { return passed.Add(1) > 20_000, nil })
		pipelines.To(operators.RateLimit(last, "limit", 100), "out", f.totals.Via(wire))
	})
	testkit.Await(t, "rows flow", func() bool { return len(f.totals.Rows()) > 0 })
	testkit.Must(t, w.run.Stop())
	if len(f.totals.Rows()) > 500 {
		t.Errorf("%d rows had to pass before the stop", len(f.totals.Rows()))
	}
}

func TestASlowCommitIsAliveWhileItGetsOn(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 1000)...)
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) {
			pipelines.To(events, "out", sink.Func(codec.JSON[event](), func(ctx context.Context, e event) error {
				return backoff.Sleep(ctx, map[bool]time.Duration{false: time.Second, true: time.Hour}[e.N == 900])
			}))
		})
		monitor := &engine.CoreOf(w.Pipeline).Monitor
		elapse(14 * time.Minute)
		if !monitor.Snapshot().Live || !monitor.Snapshot().Ready {
			t.Errorf("a commit that gets on gives %v", monitor.Snapshot().Troubles)
		}
		elapse(7 * time.Minute)
		if monitor.Snapshot().Live {
			t.Error("one that hangs is still alive")
		}
		w.crash()
	})
}

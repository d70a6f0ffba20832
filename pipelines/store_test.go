package pipelines_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	filestore "github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/file"
)

// altered is a store whose sessions are wrapped.
type altered struct {
	checkpoint.Store
	wrap func(checkpoint.Session) checkpoint.Session
}

func (s altered) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := s.Store.Open(ctx, job)
	return s.wrap(session), err
}

func TestNothingIsCommittedWhileTheStoreIsAway(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		w := f.start(func(events pipelines.Stream[event], _ *fakes.Wire) { f.copying(events, nil) })
		elapse(time.Second)
		w.wire.Cut()
		f.topic.Append(0, numbered(0, 10)...)
		elapse(time.Minute)
		f.wantNumbers(0)
		testkit.WantError(t, w.Health().Err, "checkpoint store memory: the wire is cut")
		w.wire.Mend()
		elapse(5 * time.Second)
		f.wantNumbers(10)
		if w.Health().Err != nil || !f.log.Has("has recovered") {
			t.Errorf("got %+v, want a job that has recovered and says so", w.Health())
		}
	})
}

type slowLookups struct {
	checkpoint.Session
	failures *atomic.Int32
}

func (s slowLookups) Job(ctx context.Context) (checkpoint.Record, error) {
	if s.failures.Add(-1) >= 0 {
		return checkpoint.Record{}, context.DeadlineExceeded
	}
	return s.Session.Job(ctx)
}

func TestAFailedLookupIsNotAnEmptyStore(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.topic.Append(0, numbered(0, 500)...)
		w := f.start(f.copying)
		elapse(time.Second)
		testkit.Must(t, w.run.Stop())

		var failures atomic.Int32
		f.config.Store = altered{f.config.Store, func(s checkpoint.Session) checkpoint.Session { return slowLookups{s, &failures} }}
		failures.Store(1000)
		began := time.Now()
		testkit.WantError(t, f.start(f.copying).run.Wait(), "checkpoint store memory", "deadline")
		if took := time.Since(began); took > 15*time.Second {
			t.Errorf("giving up took %v", took)
		}
		failures.Store(1)
		f.topic.Append(0, numbered(500, 510)...)
		f.start(f.copying)
		elapse(3 * time.Second)
		f.wantNumbers(510)
	})
}

// swapped answers renewals and lookups from another session once it has one.
type swapped struct {
	checkpoint.Session
	other *atomic.Pointer[checkpoint.Session]
}

func (s swapped) now() checkpoint.Session {
	if other := s.other.Load(); other != nil {
		return *other
	}
	return s.Session
}

func (s swapped) Job(ctx context.Context) (checkpoint.Record, error) { return s.now().Job(ctx) }

func (s swapped) Renew(ctx context.Context, m checkpoint.Member) (checkpoint.View, error) {
	return s.now().Renew(ctx, m)
}

func TestAStoreThatGoesBackStopsTheJob(t *testing.T) {
	for _, keepsJobRecord := range []bool{false, true} {
		inBubble(t, 1, func(t *testing.T, f *fixture) {
			var other atomic.Pointer[checkpoint.Session]
			f.config.Store = altered{f.config.Store, func(s checkpoint.Session) checkpoint.Session { return swapped{s, &other} }}
			f.topic.Append(0, numbered(0, 10)...)
			w := f.start(f.copying)
			elapse(3 * time.Second)

			older, err := memory.New().Open(t.Context(), checkpoint.Job{Key: "test", Logger: f.config.Logger})
			testkit.Must(t, err)
			record, err := f.session().Job(t.Context())
			testkit.Must(t, err)
			for n := int64(1); keepsJobRecord && n <= record.Number; n++ {
				testkit.Must(t, older.SaveJob(t.Context(), checkpoint.Record{Number: n, Data: record.Data}))
			}
			other.Store(&older)
			if err := w.run.Wait(); !errors.Is(err, checkpoint.ErrBehind) {
				t.Errorf("got %v, want ErrBehind", err)
			}
			f.wantNumbers(10)
		})
	}
}

// spoilt changes what is read back, and counts the writes that would touch a checkpoint.
type spoilt struct {
	checkpoint.Session
	part   string
	spoil  func([]byte) []byte
	writes *atomic.Int32
}

func (s spoilt) apply(part string, data []byte) []byte {
	if part != s.part {
		return data
	}
	return s.spoil(bytes.Clone(data))
}

func (s spoilt) Job(ctx context.Context) (checkpoint.Record, error) {
	record, err := s.Session.Job(ctx)
	record.Data = s.apply("job record", record.Data)
	return record, err
}

func (s spoilt) Acquire(ctx context.Context, m checkpoint.Member, task string) (checkpoint.Lease, checkpoint.Checkpoint, error) {
	lease, saved, err := s.Session.Acquire(ctx, m, task)
	saved.Data = s.apply("task all", saved.Data)
	return lease, saved, err
}

func (s spoilt) Blob(ctx context.Context, task, name string) ([]byte, error) {
	data, err := s.Session.Blob(ctx, task, name)
	return s.apply("blob", data), err
}

func (s spoilt) Commit(context.Context, checkpoint.Lease, checkpoint.Checkpoint) error {
	s.writes.Add(1)
	return nil
}

func (s spoilt) DeleteBlobs(_ context.Context, _ checkpoint.Lease, names []string) error {
	s.writes.Add(int32(len(names)))
	return nil
}

func manyKeys(n int, at int64) []event {
	events := make([]event, n)
	for i := range events {
		events[i] = event{Key: fmt.Sprint(strings.Repeat("k", 100), i), At: at, N: 1}
	}
	return events
}

func TestADamagedOrNewerCheckpointIsRefusedUntouched(t *testing.T) {
	spoilers := []struct {
		reason string
		spoil  func([]byte) []byte
	}{
		{"checksum", func(data []byte) []byte { data[len(data)/2] ^= 1; return data }},
		{"checksum", func(data []byte) []byte { return data[:3] }},
		{"format version 99", func(data []byte) []byte {
			data[5], data = 99, data[:len(data)-4]
			return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
		}},
	}
	for _, part := range []string{"job record", "task all", "blob"} {
		for _, spoiler := range spoilers {
			inBubble(t, 1, func(t *testing.T, f *fixture) {
				f.topic.Append(0, manyKeys(500, 0)...)
				w := f.start(f.summing)
				elapse(time.Second)
				testkit.Must(t, w.run.Stop())

				var writes atomic.Int32
				f.config.Store = altered{f.config.Store, func(s checkpoint.Session) checkpoint.Session { return spoilt{s, part, spoiler.spoil, &writes} }}
				err := f.start(f.summing).run.Wait()
				testkit.WantError(t, err, part, spoiler.reason)
				if !errors.Is(err, checkpoint.ErrDamaged) || writes.Load() > 0 {
					t.Errorf("got %v and %d writes, want ErrDamaged and none", err, writes.Load())
				}
			})
		}
	}
}

func TestClosedWindowsLeaveTheStoreAndAnIdleJobSavesNothing(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.start(f.summing)
		for window := range int64(20) {
			f.topic.Append(0, manyKeys(500, window*10_000)...)
			elapse(time.Second)
		}
		f.topic.Append(0, event{"a", 1_000_000, 1})
		elapse(5 * time.Second)
		before, _ := f.session().Load(t.Context(), "all")
		elapse(time.Minute)
		after, _ := f.session().Load(t.Context(), "all")
		blobs, _ := f.session().Blobs(t.Context(), "all")
		if len(f.totals.Rows()) != 20*500 || len(blobs) > 0 || len(after.Data) > 4<<10 || after.Number != before.Number {
			t.Errorf("got %d rows, blobs %v, %d bytes, checkpoint %d after %d", len(f.totals.Rows()), blobs, len(after.Data), after.Number, before.Number)
		}
	})
}

func TestARestartOnAnOlderStoreIsRefused(t *testing.T) {
	withEachShuffle(t, 1, func(t *testing.T, f *fixture) {
		folder := t.TempDir()
		path := filepath.Join(folder, "state.db")
		f.config.Store = filestore.New(path)
		stages := f.summing
		if f.config.Shuffle == pipelines.InMemory { // where only the files can tell
			stages = func(events pipelines.Stream[event], _ *fakes.Wire) {
				pipelines.To(sums(events), "out", file.JSONLines[total](file.Config{Path: folder, RollAfter: time.Second}))
			}
		}
		w := f.start(stages)
		var backup []byte
		for window := range int64(6) {
			f.topic.Append(0, event{"a", window * 20_000, 1})
			elapse(4 * time.Second)
			if window == 1 {
				backup, _ = os.ReadFile(path)
			}
		}
		testkit.Must(t, w.run.Stop())
		testkit.Must(t, os.WriteFile(path, backup, 0o600))
		w = f.start(stages)
		testkit.Await(t, "the job stops", w.run.Ended)
		testkit.WantError(t, w.run.Wait(), "the store's latest data")
	})
}

func TestStateThatIsCompactedBetweenCheckpointsStaysExactAndBounded(t *testing.T) {
	const keys, rounds = 5000, 150
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		stored := func() (size int) {
			session := f.session()
			names, err := session.Blobs(t.Context(), "all")
			testkit.Must(t, err)
			for _, name := range names {
				data, err := session.Blob(t.Context(), "all", name)
				testkit.Must(t, err)
				size += len(data)
			}
			return size
		}
		want := make([]row, keys)
		add := func(n int) {
			want[n] = row{fmt.Sprintf("%060d", n), 0, want[n].sum + 1}
			f.topic.Append(0, event{want[n].key, 0, 1})
		}
		for n := range keys {
			add(n)
		}
		w := f.start(f.summing)
		elapse(1500 * time.Millisecond)
		full := stored()
		for round := range rounds {
			for i := range keys / 10 {
				add((round*613 + i*7) % keys)
			}
			elapse(time.Second)
			if round%40 == 39 {
				w.crash()
				w = f.start(f.summing)
				elapse(7 * time.Second)
			}
		}
		if size := stored(); size > 4*full {
			t.Errorf("the store holds %d bytes for a state of %d", size, full)
		}
		f.topic.Append(0, event{"z", 60_000, 0})
		elapse(2 * time.Second)
		f.wantTotals(want...)
	})
}

package pipelines_test

import (
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// The checksum would refuse any mutation, so these tests put it right to reach the parsers behind it.
// Whatever is stored, a job must run or fail with an error, and neither panic nor hang.

const sealHead, sealTail = 6, 4

func unsealed(data []byte) []byte { return data[sealHead : len(data)-sealTail] }

func sealed(payload []byte) []byte {
	data := append([]byte("SLCE\x00\x01"), payload...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

const storedEvents = 4

var quiet = slog.New(slog.DiscardHandler)

// everyState builds a job with each way of keeping state, on a topic of so many events.
func everyState(store checkpoint.Store, count int) *pipelines.Pipeline {
	topic, wire := fakes.NewTopic[event](2), new(fakes.Wire)
	for n := range count {
		topic.Append(n%2, event{Key: "ab"[n/2%2:], At: int64(n*n*n) * 100, N: n})
	}
	last, all, byNumber := operators.NewValue[event]("last"), operators.NewList[int]("all").Expiring(time.Minute), operators.NewMap[int, string]("by number")
	keep := operators.Handler[string, event, total]{
		State: []operators.State{last, all, byNumber},
		OnRecord: func(c *operators.Context[string, total], e event) error {
			last.Set(c, e)
			all.Append(c, e.N)
			byNumber.Set(c, e.N, e.Key)
			c.SetTimer(c.Time().Add(10 * time.Second))
			return nil
		},
		OnTimer: func(c *operators.Context[string, total]) error {
			c.Emit(total{Value: all.Len(c) + byNumber.Len(c)})
			return nil
		},
	}
	p := pipelines.New(pipelines.Config{Name: "test", Store: store, Logger: quiet})
	byKey := operators.KeyBy(pipelines.From(p, "in", topic.Via(wire), pipelines.EventTime(timeOf, time.Second)), keyOf)
	pipelines.To(operators.Union("all",
		operators.Aggregate(byKey, "sliding", operators.Sliding(10*time.Second, 5*time.Second), mergingSum),
		operators.Aggregate(byKey, "sessions", operators.Sessions(10*time.Second), mergingSum),
		operators.Process(byKey.InTimeOrder(), "keep", keep),
	), "out", new(fakes.Table[total]).Via(wire))
	return p
}

func storeOfAStoppedJob(f *testing.F) checkpoint.Store {
	store := memory.New()
	p := everyState(store, storedEvents)
	run := testkit.Start(f, p.Run)
	testkit.Await(f, "the job has read its topic", func() bool { return p.Health().Read == storedEvents })
	testkit.Must(f, run.Stop())
	return store
}

// resume must be called in a bubble.
func resume(t *testing.T, store checkpoint.Store) {
	p := everyState(store, 3*storedEvents)
	run := testkit.Start(t, p.Run)
	elapse(2 * time.Second)
	if err := run.Stop(); err != nil && p.Health().Err == nil {
		t.Errorf("the job failed with %v, and looks healthy", err)
	}
}

func FuzzSavepoint(f *testing.F) {
	saved, err := everyState(storeOfAStoppedJob(f), storedEvents).Savepoint(f.Context())
	testkit.Must(f, err)
	f.Add(unsealed(saved))
	f.Fuzz(func(t *testing.T, payload []byte) {
		bubble.Test(t, func(t *testing.T) {
			store := memory.New()
			if everyState(store, storedEvents).Restore(t.Context(), sealed(payload), pipelines.RestoreOptions{}) == nil {
				resume(t, store)
			} else if string(payload) == string(unsealed(saved)) {
				t.Error("a sound savepoint is refused")
			}
		})
	})
}

func FuzzCheckpoint(f *testing.F) {
	member := checkpoint.Member{ID: "test", Token: "test", TTL: time.Minute}
	join := func(t testing.TB, store checkpoint.Store) (checkpoint.Session, checkpoint.View) {
		session, err := store.Open(t.Context(), checkpoint.Job{Key: "test", Logger: quiet})
		testkit.Must(t, err)
		view, err := session.Renew(t.Context(), member)
		testkit.Must(t, err)
		return session, view
	}
	session, view := join(f, storeOfAStoppedJob(f))
	record, err := session.Job(f.Context())
	testkit.Must(f, err)
	var task string
	for task = range view.Tasks {
		saved, err := session.Load(f.Context(), task)
		testkit.Must(f, err)
		f.Add(unsealed(record.Data), unsealed(saved.Data))
	}
	f.Fuzz(func(t *testing.T, job, saved []byte) {
		bubble.Test(t, func(t *testing.T) {
			store := memory.New()
			session, _ := join(t, store)
			for number := range record.Number {
				testkit.Must(t, session.SaveJob(t.Context(), checkpoint.Record{Number: number + 1, Data: sealed(job)}))
			}
			lease, _, err := session.Acquire(t.Context(), member, task)
			testkit.Must(t, err)
			testkit.Must(t, session.Commit(t.Context(), lease, checkpoint.Checkpoint{Number: 1, Data: sealed(saved)}))
			testkit.Must(t, session.Leave(t.Context(), member))
			resume(t, store)
		})
	})
}

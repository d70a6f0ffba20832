package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
)

// A config is all that must make no difference to the results.
type config struct {
	shuffle   pipelines.Shuffle
	batchSize int
	interval  time.Duration
	// checkpoints is about how many intervals the slowest queue takes. With none, the queues race each other.
	checkpoints      int
	workers, crashes int
	// memory is the budget for state. With one byte, all of it spills, and every result fills an outbox.
	memory int64
	// seed decides the queues' paces, each worker's cores and the crash points.
	seed int
}

func (c config) String() string {
	return fmt.Sprintf("shuffle %s, batches of %d, %d checkpoints %v apart, %d workers, %d crashes, %d bytes for state", c.shuffle, c.batchSize, c.checkpoints, c.interval, c.workers, c.crashes, c.memory)
}

func randomConfig(d dice, shuffle pipelines.Shuffle, crashes int) config {
	c := config{
		shuffle: shuffle, batchSize: pick(d, 1, 2, 5, 16, 1000), interval: pick(d, 50*time.Millisecond, 300*time.Millisecond, time.Second),
		checkpoints: pick(d, 0, 3, 20), workers: pick(d, 1, 1, 2, 3), crashes: crashes, seed: d.Int(),
	}
	c.memory = []int64{0, 1, 1, 8 << 10}[uint(c.seed)%4]
	if crashes > 0 {
		c.batchSize, c.checkpoints = pick(d, 1, 3, 8), pick(d, 8, 20)
	}
	return c
}

// A run is the servers of one job. It mostly lives in a synctest bubble.
type run struct {
	*plan
	config
	t      *testing.T
	dice   dice
	store  checkpoint.Store
	topics map[string]*fakes.Topic[record]
	tables map[*stream]*fakes.Table[record]
	dead   fakes.Table[pipelines.DeadLetter]
	log    testkit.Log
	// folder is where state spills, and key is the job's in the store.
	folder, key string
	fetched     sync.Map // the notes of the records that any worker has read
}

func newRun(t *testing.T, p *plan, c config) *run {
	r := &run{plan: p, config: c, t: t, dice: newDice(c.seed, 0), store: memory.New(), folder: filepath.Join(t.TempDir(), "state"),
		topics: map[string]*fakes.Topic[record]{}, tables: map[*stream]*fakes.Table[record]{}}
	for _, in := range p.inputs {
		topic, paces := fakes.NewTopic[record](len(in.queues)), make([]time.Duration, len(in.queues))
		topic.Name, topic.Bounded, topic.BatchSize = in.name, true, c.batchSize
		topic.StoredAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() // as in a bubble
		for q, records := range in.queues {
			topic.Append(q, records...)
			paces[q] = r.duration() / time.Duration((1+len(records)/c.batchSize)*pick(r.dice, 1, 1, 2, 10))
		}
		topic.Pace = func(q int) time.Duration { return paces[q] }
		r.topics[in.name] = topic
	}
	for _, s := range p.streams {
		if s.sunk {
			r.tables[s] = new(fakes.Table[record])
		}
	}
	return r
}

func (r *run) duration() time.Duration { return r.interval * time.Duration(r.checkpoints) }

type worker struct {
	*testkit.Run
	wire *fakes.Wire
}

func (r *run) start() worker {
	bubble.SetCores(pick(r.dice, 1, 2, 3, 8)) // which sets the number of partitions
	wire := new(fakes.Wire)
	p := pipelines.New(pipelines.Config{Name: "model", Store: wire.Store(r.store), Interval: r.interval, Lease: time.Second,
		StateMemory: r.memory, StatePath: r.folder, Shuffle: r.shuffle, SkipBadRecords: r.policy == skipping, DropLateRecords: r.dropsLate, Logger: r.log.Logger()})
	if r.policy == deadLetters {
		pipelines.DeadLetters(p, "dead", r.dead.Via(wire))
	}
	w := wiring{}
	for _, in := range r.inputs {
		w[in.stream] = pipelines.From(p, in.name, r.topics[in.name].Via(wire), pipelines.EventTime(r.timeOf, in.maxDelay))
	}
	for _, add := range r.stages {
		add(w)
	}
	for _, s := range r.streams {
		if s.sunk {
			pipelines.To(w[s], s.name+".out", r.tables[s].Via(wire))
		}
	}
	spec, err := engine.CoreOf(p).Spec()
	testkit.Must(r.t, err)
	r.key = store.Keys(spec)[0]
	return worker{testkit.Start(r.t, p.Run), wire}
}

func (r *run) timeOf(rec record) (time.Time, error) {
	r.fetched.Store(rec.Note, true)
	return time.UnixMilli(rec.At), nil
}

// finish runs the job to its end, and replaces each worker that it crashes on the way.
func (r *run) finish() {
	var workers []worker
	for range r.workers {
		workers = append(workers, r.start())
	}
	for range r.crashes {
		// Waiting for progress keeps the crashes from all falling within one takeover.
		before, after := r.saved(), time.Now().Add(time.Duration(r.dice.Int64N(int64(r.duration())/int64(r.crashes))))
		victim := &workers[r.dice.IntN(len(workers))]
		testkit.Await(r.t, "the job moves on", func() bool {
			return victim.Ended() || time.Now().After(after) && (r.saved() > before || r.allSaved())
		})
		victim.wire.CutAfter(1 + r.dice.IntN(12))
		testkit.Await(r.t, "the worker ends or crashes", func() bool { return victim.Ended() || victim.wire.IsCut() })
		if !victim.wire.IsCut() {
			victim.wire.Mend()
			break
		}
		victim.Cancel()
		r.t.Cleanup(victim.wire.Mend) // or its stop would take the whole of its grace
		// In memory, one of several workers may have been only a standby.
		if (r.workers == 1 || r.shuffle == pipelines.ViaTopic) && r.holdsState() {
			r.coverage["crash with saved state, shuffle "+string(r.shuffle)] = 1
		}
		if r.isBehind() {
			r.coverage["crash in a burst of results, shuffle "+string(r.shuffle)] = 1
		}
		if _, err := os.Stat(r.folder); err == nil {
			r.coverage["crash with state on disk"] = 1
		}
		*victim = r.start()
	}
	for _, w := range workers {
		testkit.Await(r.t, "the job ends", w.Ended)
		testkit.Must(r.t, w.Wait())
	}
}

// isBehind says that a checkpoint was taken while a stage had paused.
func (r *run) isBehind() bool {
	session, err := r.store.Open(r.t.Context(), checkpoint.Job{Key: r.key})
	testkit.Must(r.t, err)
	defer session.Close()
	saved, err := (&store.Store{Session: session}).Snapshot(r.t.Context())
	testkit.Must(r.t, err)
	return saved != nil && saved.IsBehind()
}

// saved counts the records that checkpoints are known to have passed.
func (r *run) saved() (n int) {
	for _, in := range r.inputs {
		for q := range in.queues {
			n += int(r.topics[in.name].Committed(q))
		}
	}
	return n
}

func (r *run) allSaved() bool {
	n := 0
	for _, in := range r.inputs {
		n += len(in.items)
	}
	return r.saved() == n
}

// holdsState says that some result needs both a record that will not be read again and one that is yet to be read.
func (r *run) holdsState() bool {
	isSaved := func(i item) bool { return i.source != "" && int64(i.offset) < r.topics[i.source].Committed(i.queue) }
	isUnread := func(i item) bool {
		_, read := r.fetched.Load(i.label())
		return i.source != "" && !read
	}
	return slices.ContainsFunc(r.joint, func(items []item) bool {
		return slices.ContainsFunc(items, isSaved) && slices.ContainsFunc(items, isUnread)
	})
}

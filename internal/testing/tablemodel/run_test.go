package tablemodel

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A config is all that must make no difference to the tables.
type config struct {
	Shuffle                                  pipelines.Shuffle
	BatchSize, Checkpoints, Workers, Crashes int
	Partitions                               int
	// Memory is the budget for state. With one byte, all of it spills.
	Memory int64
	Seed   int
}

const interval = 100 * time.Millisecond

func randomConfig(d dice, shuffle pipelines.Shuffle) config {
	return config{
		Shuffle: shuffle, BatchSize: pick(d, 1, 3, 16, 1000), Checkpoints: pick(d, 0, 4, 12), Workers: pick(d, 1, 2, 3), Crashes: pick(d, 0, 2, 5),
		Partitions: pick(d, 1, 2, 3), Memory: pick[int64](d, 0, 1, 1, 8<<10), Seed: d.Int(),
	}
}

// A run is the servers of one job, in a synctest bubble.
type run struct {
	*graph
	config
	t       *testing.T
	dice    dice
	covered func(what string)
	store   checkpoint.Store
	folder  string
	topics  map[string]*fakes.Topic[message]
	upserts map[*node]*fakes.Table[codec.Upsert[int, row]]
	changes map[*node]*fakes.Table[codec.Change[int, row]]

	mu sync.Mutex
	// saved is what had been read at each checkpoint of a job that is one task, by its number.
	saved map[int64]prefix
	// ambushes is how many workers are still to crash at a checkpoint that falls while a table settles.
	ambushes int
	hasSaved bool
}

func newRun(t *testing.T, g *graph, c config, covered func(string)) *run {
	r := &run{
		graph: g, config: c, t: t, dice: newDice(c.Seed, 0), covered: covered, folder: filepath.Join(t.TempDir(), "state"), topics: map[string]*fakes.Topic[message]{},
		upserts: map[*node]*fakes.Table[codec.Upsert[int, row]]{}, changes: map[*node]*fakes.Table[codec.Change[int, row]]{}, saved: map[int64]prefix{}, ambushes: c.Crashes, store: memory.New(),
	}
	for _, n := range g.nodes {
		r.upserts[n], r.changes[n] = new(fakes.Table[codec.Upsert[int, row]]), new(fakes.Table[codec.Change[int, row]])
		if n.input == nil {
			continue
		}
		topic, paces := fakes.NewTopic[message](len(n.input.queues)), []time.Duration{}
		topic.Name, topic.Bounded, topic.BatchSize, topic.StoredAt = n.name, true, c.BatchSize, time.Now().UnixMilli()
		for q, messages := range n.input.queues {
			topic.Append(q, messages...)
			paces = append(paces, interval*time.Duration(c.Checkpoints)/time.Duration((1+len(messages)/c.BatchSize)*pick(r.dice, 1, 1, 3)))
		}
		topic.Pace, r.topics[n.name] = func(q int) time.Duration { return paces[q] }, topic
	}
	return r
}

// watchedStore shows the run each checkpoint that is saved.
type watchedStore struct {
	checkpoint.Store
	run  *run
	wire *fakes.Wire
}

func (s watchedStore) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := s.Store.Open(ctx, job)
	return watchedSession{session, s.run, s.wire}, err
}

type watchedSession struct {
	checkpoint.Session
	run  *run
	wire *fakes.Wire
}

func (s watchedSession) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	if err := s.Session.Commit(ctx, lease, next); err != nil {
		return err
	}
	record, err := store.ReadJob(ctx, s.Session)
	if err != nil {
		return err
	}
	saved, err := record.DecodeCheckpoint(next)
	if err == nil && s.run.note(record, next.Number, saved) {
		s.wire.Cut()
	}
	return err
}

func (r *run) note(record *format.Job, number int64, saved *format.Checkpoint) (crashes bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasSaved = true
	if crashes = saved.Behind && r.ambushes > 0; crashes {
		r.ambushes--
		r.covered("crash while a table settles")
	}
	if record.IsOneTask() {
		r.saved[number] = prefix{}
		for i, split := range record.Splits {
			r.saved[number][split.Stage] = append(r.saved[number][split.Stage], int(saved.Position(i, split).Offset))
		}
	}
	return crashes
}

type worker struct {
	*testkit.Run
	wire *fakes.Wire
}

func (r *run) start() worker {
	bubble.SetCores(pick(r.dice, 1, 2, 3)) // which sets the number of partitions
	wire, built := new(fakes.Wire), map[*node]table{}
	p := pipelines.New(pipelines.Config{
		Name: "model", Store: wire.Store(watchedStore{r.store, r, wire}), Interval: interval, Lease: 500 * time.Millisecond, Shuffle: r.Shuffle, ShufflePartitions: r.Partitions,
		StateMemory: r.Memory, StatePath: r.folder, SkipBadRecords: true, Logger: new(testkit.Log).Logger(),
	})
	for _, n := range r.nodes {
		var from []table
		for _, other := range n.from {
			from = append(from, built[other])
		}
		if n.input != nil {
			built[n] = n.input.build(p, r.topics[n.name], wire)
		} else {
			built[n] = n.build(from...)
		}
		switch n.output {
		case "upserts":
			tables.To(built[n], n.name+".out", r.upserts[n].Via(wire))
		case "changes":
			pipelines.To(tables.Changes(built[n], n.name+".changes"), n.name+".out", r.changes[n].Via(wire))
		}
	}
	return worker{testkit.Start(r.t, p.Run), wire}
}

// finish runs the job to its end, and replaces each worker that it crashes on the way.
func (r *run) finish() {
	var workers []worker
	for range r.Workers {
		workers = append(workers, r.start())
	}
	// The condition replaces whichever workers have crashed.
	await := func(what string, condition func() bool) {
		testkit.Await(r.t, what, func() bool {
			for i, w := range workers {
				if w.wire.IsCut() {
					w.Cancel()
					r.t.Cleanup(w.wire.Mend) // or its stop would take the whole of its grace
					r.noteCrash()
					workers[i] = r.start()
				}
			}
			return condition()
		})
	}
	haveEnded := func() bool { return !slices.ContainsFunc(workers, func(w worker) bool { return !w.Ended() }) }
	for range r.Crashes {
		after, i := time.Now().Add(time.Duration(r.dice.Int64N(int64(8*interval)))), r.dice.IntN(len(workers))
		await("it is time for a crash", func() bool { return haveEnded() || time.Now().After(after) })
		victim := workers[i]
		victim.wire.CutAfter(1 + r.dice.IntN(30))
		await("the worker ends or crashes", func() bool { return victim.Ended() || workers[i] != victim })
	}
	await("the job ends", haveEnded)
	for _, w := range workers {
		testkit.Must(r.t, w.Wait())
	}
}

func (r *run) noteCrash() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasSaved {
		r.covered("crash, shuffle " + string(r.Shuffle))
	}
	if _, err := os.Stat(r.folder); err == nil {
		r.covered("crash with state on disk")
	}
}

// A write is what a sink was told of one key, in one commit.
type write struct {
	commit int64
	key    int
	row    *row
}

// writes also checks that each change begins where the key's last one ended.
func (r *run) writes(n *node) (all []write) {
	commits := r.upserts[n].Commits()
	for i, u := range r.upserts[n].Rows() {
		if all = append(all, write{commits[i], u.Key, &u.Row}); u.Deletes {
			all[i].row = nil
		}
	}
	last := map[int]codec.Change[int, row]{}
	commits = r.changes[n].Commits()
	for i, c := range r.changes[n].Rows() {
		if before := last[c.Key]; show(before.After) != show(c.Before) || show(c.Before) == show(c.After) || c.Sequence <= before.Sequence {
			r.t.Errorf("%s: the key %d went from %s to %s as change %d, after becoming %s as change %d", n.name, c.Key, show(c.Before), show(c.After), c.Sequence, show(before.After), before.Sequence)
		}
		last[c.Key], all = c, append(all, write{commits[i], c.Key, c.After})
	}
	return all
}

func show(r *row) string {
	if r == nil {
		return "none"
	}
	return fmt.Sprint(*r)
}

func (w write) applyTo(table rows) {
	delete(table, w.key)
	if w.row != nil {
		table[w.key] = *w.row
	}
}

func (r *run) compare() {
	whole := prefix{}
	for _, n := range r.nodes {
		for q := 0; n.input != nil && q < len(n.input.queues); q++ {
			whole[n.name] = append(whole[n.name], len(n.input.queues[q]))
		}
	}
	final, writes := r.tablesAt(whole), map[*node][]write{}
	for _, n := range r.nodes {
		if n.output == "" {
			continue
		}
		got := rows{}
		writes[n] = r.writes(n)
		for _, w := range writes[n] {
			w.applyTo(got)
		}
		r.wantSame(n.name+" at the end", got, final[n])
		if len(got) > 0 {
			r.covered(n.kind)
		}
	}
	r.compareCommits(writes)
}

// compareCommits wants each to be the answer for the offsets that it saved, and to have each key once.
func (r *run) compareCommits(writes map[*node][]write) {
	got := map[*node]rows{}
	for _, number := range slices.Sorted(maps.Keys(r.saved)) {
		want := r.tablesAt(r.saved[number])
		for n := range writes {
			if got[n] == nil {
				got[n] = rows{}
			}
			for seen := map[int]bool{}; len(writes[n]) > 0 && writes[n][0].commit == number; writes[n] = writes[n][1:] {
				w := writes[n][0]
				if seen[w.key] {
					r.t.Errorf("%s: commit %d has the key %d twice", n.name, number, w.key)
				}
				seen[w.key] = true
				w.applyTo(got[n])
			}
			r.wantSame(fmt.Sprintf("%s at commit %d, of %v", n.name, number, r.saved[number]), got[n], want[n])
		}
	}
	if len(r.saved) > 5 {
		r.covered("many commits")
	}
}

func (r *run) wantSame(what string, got, want rows) {
	for key := range maps.Keys(got) {
		if _, isWanted := want[key]; !isWanted {
			r.t.Fatalf("%s: the key %d has %v, want no row", what, key, got[key])
		}
	}
	for key, wanted := range want {
		if found, isThere := got[key]; !isThere || found != wanted {
			r.t.Fatalf("%s: the key %d has %v (%v), want %v", what, key, found, isThere, wanted)
		}
	}
}

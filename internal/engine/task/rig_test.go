package task_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/engine"
	"github.com/sluice/sluice/internal/engine/format"
	"github.com/sluice/sluice/internal/engine/input"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/engine/task"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

const (
	interval = time.Second
	lease    = 5 * time.Second
	// words is enough to put both a round's output and its state into blobs.
	words = 600
)

// A rig is the servers of a job that counts words into two sinks: a table, which takes an outbox, and a folder, which stages.
type rig struct {
	*testing.T
	store  checkpoint.Store
	topic  *fakes.Topic[string]
	table  fakes.Table[string]
	folder folder
	// counts is the right output for what has been sent.
	counts []string
}

func withRig(t *testing.T, test func(*rig)) {
	bubble.Test(t, func(t *testing.T) {
		test(&rig{T: t, store: memory.New(), topic: fakes.NewTopic[string](1), folder: folder{staged: map[string][]string{}}})
	})
}

// elapse moves the bubble's clock.
func elapse(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

// round sends each word once more, and waits for the next checkpoint.
func (r *rig) round() {
	random, round := rand.NewChaCha8([32]byte{}), len(r.counts)/words+1
	for range words {
		var noise [48]byte // which does not compress
		_, _ = random.Read(noise[:])
		r.topic.Append(0, fmt.Sprintf("%x", noise))
		r.counts = append(r.counts, fmt.Sprintf("%x %d", noise, round))
	}
	elapse(interval)
}

// wantRounds checks that each sink shows the output of that many rounds, once.
func (r *rig) wantRounds(table, folder int) {
	r.Helper()
	check := func(sink string, got []string, rounds int) {
		r.Helper()
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(slices.Values(r.counts[:rounds*words]))) {
			r.Errorf("the %s has %d rows, want the counts of %d rounds of %d words", sink, len(got), rounds, words)
		}
	}
	check("table", r.table.Rows(), table)
	check("folder", slices.Clone(r.folder.visible), folder)
}

// An owner is one process that runs the job's task. Nothing renews its lease.
type owner struct {
	tableEnded chan struct{}
	*testkit.Run
	store *store.Store
	name  string
	// fed counts the records that have reached its stage.
	fed atomic.Int64

	mu    sync.Mutex
	steps []string
	// onPoint is called before and after each step, and says whether the process dies there.
	onPoint func(point string) (dies bool)
	dead    bool
}

var errDead = errors.New("the process has died")

// step runs something that the task does to a server.
func (o *owner) step(name string, do func() error) error {
	if o.diesAt("before " + name) {
		return errDead
	}
	err := do()
	o.mu.Lock()
	o.steps = append(o.steps, name)
	o.mu.Unlock()
	if o.diesAt("after " + name) {
		return errDead
	}
	return err
}

func (o *owner) diesAt(point string) bool {
	o.mu.Lock()
	dead, onPoint := o.dead, o.onPoint
	o.mu.Unlock()
	if dead || onPoint == nil || !onPoint(point) {
		return dead
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dead = true
	o.Cancel()
	return true
}

// follow forgets the steps so far, and sets what happens at later ones.
func (o *owner) follow(onPoint func(point string) (dies bool)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.steps, o.onPoint = nil, onPoint
}

func crashAt(point string) func(string) bool { return func(at string) bool { return at == point } }

// start returns when the task has gone as far as it can without the clock.
func (r *rig) start(onPoint func(string) bool) *owner {
	ctx, o := r.Context(), &owner{onPoint: onPoint, tableEnded: make(chan struct{}, 8)}
	core := engine.CoreOf(r.build(o))
	spec, err := core.Spec()
	testkit.Must(r, err)
	core.Monitor.Begin(spec.Log)

	o.store, err = store.Open(ctx, spec)
	testkit.Must(r, err)
	testkit.Must(r, o.store.Refresh(ctx))
	if o.store.Job() == nil {
		testkit.Must(r, input.Plan(ctx, spec, o.store.Declared, func(planned *format.Job) error { return o.store.Create(ctx, planned) }))
	}
	env := task.Env{Budget: state.NewBudget(0, ""), Spec: spec, Store: o.store, Member: store.NewMember(lease), Aligner: input.NewAligner(spec.Graph),
		Preloader: input.NewPreloader(spec, o.store, false), Monitor: &core.Monitor, Rounds: new(task.Rounds), Held: context.Cause}
	env.Sources, err = input.Open(ctx, spec, o.store.Job().ID)
	testkit.Must(r, err)
	_, err = o.store.Session.Renew(ctx, env.Member)
	testkit.Must(r, err)

	o.name = o.store.Job().Tasks()[0].Name
	o.mu.Lock()
	o.Run = testkit.Start(r, func(ctx context.Context) error {
		_, err := task.New(ctx, env, o.name, func() {}).Run(ctx)
		return err
	})
	o.mu.Unlock()
	synctest.Wait()
	return o
}

func (r *rig) build(o *owner) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "words", Store: steppedStore{Store: r.store, owner: o}, Interval: interval, Logger: new(testkit.Log).Logger()})
	count := operators.NewValue[int]("count")
	timeless := pipelines.EventTime(func(string) (time.Time, error) { return time.Unix(0, 0), nil }, 0)
	keyed := operators.KeyBy(pipelines.From(p, "in", r.topic.Via(nil), timeless), func(word string) string { return word })
	counts := operators.Process(keyed, "count", operators.Handler[string, string, string]{
		State: []operators.State{count},
		OnRecord: func(c *operators.Context[string, string], word string) error {
			o.fed.Add(1)
			n, _ := count.Get(c)
			count.Set(c, n+1)
			c.Emit(fmt.Sprint(word, " ", n+1))
			return nil
		},
	})
	pipelines.To(counts, "table", sink.Sink[string](&steppedTable{Sink: r.table.Via(nil), owner: o}))
	pipelines.To(counts, "folder", sink.Sink[string](&folderSink{folder: &r.folder, owner: o}))
	return p
}

// wantNoLeftovers checks that all that is stored or staged belongs to the saved checkpoint.
func (r *rig) wantNoLeftovers(o *owner) {
	r.Helper()
	stored, err := o.store.Session.Load(r.Context(), o.name)
	testkit.Must(r, err)
	saved, err := o.store.Job().DecodeCheckpoint(stored)
	testkit.Must(r, err)
	blobs, err := o.store.Session.Blobs(r.Context(), o.name)
	testkit.Must(r, err)
	slices.Sort(blobs)
	if want := slices.Sorted(slices.Values(saved.Blobs())); !slices.Equal(blobs, want) {
		r.Errorf("the store has the blobs %v, want %v", blobs, want)
	}
	if len(r.folder.staged) > 0 {
		r.Errorf("the files %v are still staged", slices.Collect(maps.Keys(r.folder.staged)))
	}
}

type steppedStore struct {
	checkpoint.Store
	checkpoint.Session
	owner *owner
}

func (s steppedStore) Open(ctx context.Context, job checkpoint.Job) (_ checkpoint.Session, err error) {
	s.Session, err = s.Store.Open(ctx, job)
	return s, err
}

func (s steppedStore) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	return s.owner.step("put blob", func() error { return s.Session.PutBlob(ctx, lease, name, data) })
}

func (s steppedStore) Commit(ctx context.Context, lease checkpoint.Lease, next checkpoint.Checkpoint) error {
	return s.owner.step("save", func() error { return s.Session.Commit(ctx, lease, next) })
}

func (s steppedStore) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	return s.owner.step("delete blobs", func() error { return s.Session.DeleteBlobs(ctx, lease, names) })
}

type steppedTable struct {
	sink.Sink[string]
	sink.Writer
	owner *owner
}

func (s *steppedTable) Open(ctx context.Context, task sink.Task, saved []byte) (_ sink.Writer, err error) {
	s.Writer, err = s.Sink.Open(ctx, task, saved)
	return s, err
}

func (s *steppedTable) Commit(ctx context.Context, output sink.Output) error {
	defer func() { s.owner.tableEnded <- struct{}{} }()
	return s.owner.step("commit to the table", func() error { return s.Writer.Commit(ctx, output) })
}

// A folder holds hidden files until a commit names them.
type folder struct {
	mu      sync.Mutex
	staged  map[string][]string
	visible []string
}

type folderSink struct {
	*folder
	owner *owner
	epoch int64
	files int
	lines []string
}

func (*folderSink) Describe() (sink.Info, error) {
	return sink.Info{Kind: "folder", ExactlyOnce: true}, nil
}
func (*folderSink) Encode(dst []byte, line string) ([]byte, error) { return append(dst, line...), nil }
func (*folderSink) Check(context.Context, sink.Job) error          { return nil }
func (*folderSink) Close() error                                   { return nil }

func (s *folderSink) Open(_ context.Context, task sink.Task, saved []byte) (sink.Writer, error) {
	s.epoch = task.Epoch
	maps.DeleteFunc(s.staged, func(name string, _ []string) bool { return name != string(saved) })
	return s, nil
}

func (s *folderSink) Stage(_ context.Context, records [][]byte) error {
	for _, record := range records {
		s.lines = append(s.lines, string(record))
	}
	return nil
}

func (s *folderSink) Prepare(context.Context, bool) (prepared sink.Prepared, err error) {
	if len(s.lines) == 0 {
		return prepared, nil
	}
	s.files++
	name, lines := fmt.Sprint(s.epoch, "-", s.files), s.lines
	s.lines = nil
	prepared.State = []byte(name)
	prepared.Sync = func(context.Context) error {
		return s.owner.step("sync", func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.staged[name] = lines
			return nil
		})
	}
	return prepared, s.owner.step("cut", func() error { return nil })
}

// Sinks commit side by side. The folder is the slower, so that a crash can fall between the two.
func (s *folderSink) Commit(ctx context.Context, output sink.Output) error {
	select {
	case <-s.owner.tableEnded:
	case <-ctx.Done():
	}
	return s.owner.step("commit to the folder", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.visible = append(s.visible, s.staged[string(output.State)]...)
		delete(s.staged, string(output.State))
		return nil
	})
}

package tables_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/tables"
	"github.com/sluice/sluice/pipelines"
)

// A site is the servers of a job that runs on the engine.
type site struct {
	t      *testing.T
	config pipelines.Config
	store  checkpoint.Store
	orders *fakes.Topic[order]
	people *fakes.Topic[user]
}

// onBothShuffles runs a test in a bubble, where waiting takes no time.
func onBothShuffles(t *testing.T, test func(*testing.T, *site)) {
	for _, shuffle := range []pipelines.Shuffle{pipelines.InMemory, pipelines.ViaTopic} {
		t.Run(string(shuffle), func(t *testing.T) { bubble.Test(t, func(t *testing.T) { test(t, newSite(t, shuffle)) }) })
	}
}

func newSite(t *testing.T, shuffle pipelines.Shuffle) *site {
	s := &site{t: t, store: memory.New(), orders: fakes.NewTopic[order](2), people: fakes.NewTopic[user](2)}
	s.orders.Name, s.people.Name = "orders", "people"
	s.config = pipelines.Config{Name: "test", Shuffle: shuffle, ShufflePartitions: 3, Interval: 100 * time.Millisecond, Lease: time.Second, Logger: new(testkit.Log).Logger()}
	return s
}

// A worker is a pipeline that has yet to be given its stages.
type worker struct {
	*site
	*pipelines.Pipeline
	wire *fakes.Wire
}

func (s *site) worker() worker {
	wire, config := new(fakes.Wire), s.config
	config.Store = wire.Store(s.store)
	return worker{s, pipelines.New(config), wire}
}

func (w worker) stream() pipelines.Stream[order] {
	return pipelines.From(w.Pipeline, "messages", w.orders.Via(w.wire))
}

func (w worker) users() tables.Table[int64, user] {
	return tables.From(pipelines.From(w.Pipeline, "people", w.people.Via(w.wire)), "users", userRows)
}

func (w worker) start() *testkit.Run { return testkit.Start(w.t, w.Run) }

// crash ends a worker at one of its next few calls to a server.
func (w worker) crash(run *testkit.Run, after int) {
	w.wire.CutAfter(after)
	testkit.Await(w.t, "the worker crashes", func() bool { return w.wire.IsCut() || run.Ended() })
	run.Cancel()
	w.t.Cleanup(w.wire.Mend)
}

func rowsOf[K comparable, V any](sink *fakes.Table[codec.Upsert[K, V]]) map[K]V {
	rows := map[K]V{}
	for _, u := range sink.Rows() {
		delete(rows, u.Key)
		if !u.Deletes {
			rows[u.Key] = u.Row
		}
	}
	return rows
}

func TestEverySumOfAllBalancesIsZero(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, random, transfers := newSite(t, pipelines.InMemory), rand.New(rand.NewPCG(1, 2)), allTransfers
		s.orders.Bounded, s.orders.BatchSize, s.orders.Pace = true, transfers/500, func(int) time.Duration { return 30 * time.Millisecond }
		for range transfers {
			s.orders.Append(random.IntN(2), order{ID: random.Int64N(5000), User: random.Int64N(5000), Cents: 1 + random.Int64N(9999)})
		}
		type (
			total = operators.Update[int64, int64]
			books struct{ Sum, Accounts, Moved int64 }
		)
		var out fakes.Table[codec.Upsert[bool, books]]
		build := func() worker {
			w := s.worker()
			all := w.stream()
			totalled := func(name string, account func(order) int64) tables.Table[int64, total] {
				totals := operators.Running(operators.KeyBy(all, account), name, operators.Sum(cents))
				return tables.From(totals, name+" by account", tables.Rows[int64, total]{Key: func(t total) int64 { return t.Key }, InOrder: true})
			}
			type pair = tables.Pair[total, total]
			accounts := tables.Join(totalled("credits", func(o order) int64 { return o.ID }), totalled("debits", func(o order) int64 { return o.User }), "accounts", operators.Full)
			tables.To(tables.Aggregate(accounts, "books", func(pair) bool { return true }, operators.Several(
				operators.Into(operators.Sum(func(p pair) int64 { return p.Left.Value - p.Right.Value }), func(b *books, n int64) { b.Sum = n }),
				operators.Into(operators.Sum(func(p pair) int64 { return p.Left.Value }), func(b *books, n int64) { b.Moved = n }),
				operators.Into(operators.Count[pair](), func(b *books, n int64) { b.Accounts = n }),
			)), "out", out.Via(w.wire))
			return w
		}
		for range 10 {
			w, before := build(), len(out.Rows())
			run := w.start()
			testkit.Await(t, "the books move", func() bool { return len(out.Rows()) > before+1 })
			w.crash(run, 1+random.IntN(12))
		}
		testkit.Must(t, build().Run(t.Context()))
		written := out.Rows()
		if i := slices.IndexFunc(written, func(u codec.Upsert[bool, books]) bool { return u.Row.Sum != 0 || u.Deletes }); i >= 0 || len(written) < 50 || written[len(written)-1].Row.Accounts != 5000 {
			t.Fatalf("the sum is wrong in row %d of %d, and the last is %+v", i, len(written), written[len(written)-1])
		}
		t.Logf("%d sums over %d transfers", len(written), transfers)
	})
}

// The name is so long that the rows of one change fill several commits, and more state than a cut may hold.
func TestAChangeWithManyDependantsGoesOnThroughCrashes(t *testing.T) {
	onBothShuffles(t, func(t *testing.T, s *site) {
		const dependants, nameSize = 5000, 8 << 10
		s.config.StateMemory, s.config.StatePath, s.orders.BatchSize = 16<<20, t.TempDir(), 1000
		for id := range int64(dependants) {
			s.orders.Append(0, order{ID: id, User: 7})
		}
		s.people.Append(0, user{ID: 7, Name: "Ann"})
		var names fakes.Table[codec.Upsert[int64, string]]
		var counts fakes.Table[codec.Upsert[string, int64]]
		build := func() worker {
			w := s.worker()
			pairs := tables.JoinOn(tables.From(w.stream(), "orders", orderRows), w.users(), "wide", operators.Inner, func(o order) (int64, bool) { return o.User, true })
			wide := tables.Map(pairs, "name", func(_ int64, p tables.Pair[order, user]) (string, error) { return p.Right.Name, nil })
			tables.To(wide, "names", names.Via(w.wire))
			tables.To(tables.Aggregate(wide, "count", func(name string) string { return name[:1] }, operators.Count[string]()), "counts", counts.Via(w.wire))
			return w
		}
		w := build()
		run := w.start()
		testkit.Await(t, "every order has its name", func() bool { return len(names.Rows()) == dependants && rowsOf(&counts)["A"] == dependants })
		counted := len(counts.Rows())
		s.people.Append(0, user{ID: 7, Name: strings.Repeat("B", nameSize)})
		for _, after := range []int{9, 40} {
			w.crash(run, after)
			w = build()
			run = w.start()
		}
		testkit.Await(t, "every order has the new name", func() bool { return len(names.Commits()) >= 2*dependants && rowsOf(&counts)["B"] == dependants })
		testkit.Must(t, run.Stop())
		if commits := slices.Compact(names.Commits()[dependants:]); len(names.Commits()) != 2*dependants || len(commits) < 2 {
			t.Errorf("got %d rows in %d commits, want each of the %d once, in several", len(names.Commits())-dependants, len(commits), dependants)
		}
		if after := len(counts.Rows()) - counted; s.config.Shuffle == pipelines.InMemory && after != 2 {
			t.Errorf("the counts were written %d times, want one deletion and one row, with no half of the answer", after)
		}
	})
}

func TestATableIsLoadedBeforeTheRecordsThatNeedIt(t *testing.T) {
	for name, join := range map[string]func(worker) pipelines.Stream[string]{
		"broadcast": func(w worker) pipelines.Stream[string] {
			everyone := tables.Broadcast(w.users(), "everyone")
			return operators.Map(w.stream(), "name", func(o order) (string, error) {
				u, _ := everyone.Get(o.User)
				return u.Name, nil
			})
		},
		"by key": func(w worker) pipelines.Stream[string] {
			joined := tables.JoinStream(w.stream(), w.users(), "buyer", operators.Left, func(o order) int64 { return o.User })
			return operators.Map(joined, "name", func(j operators.Joined[order, user]) (string, error) { return j.Right.Name, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothShuffles(t, func(t *testing.T, s *site) {
				const users = 40
				s.people.BatchSize, s.people.Pace = 1, func(int) time.Duration { return 70 * time.Millisecond }
				for id := range int64(users) {
					s.people.Append(0, user{ID: id, Name: "Ann"}) // The other queue stays empty.
					s.orders.Append(int(id%2), order{User: users - 1 - id})
				}
				var out fakes.Table[string]
				start := func() (worker, *testkit.Run) {
					w := s.worker()
					pipelines.To(join(w), "out", out.Via(w.wire))
					return w, w.start()
				}
				first, run := start()
				_, other := start()
				testkit.Await(t, "every order has passed", func() bool { return len(out.Rows()) == users })
				want(t, slices.Compact(out.Rows()), []string{"Ann"})

				s.people.Append(1, user{ID: 0, Name: "Bo"})
				awaitName := func(name string) {
					testkit.Await(t, "both queues give the name "+name, func() bool {
						s.orders.Append(0, order{})
						s.orders.Append(1, order{})
						rows := out.Rows()
						return !slices.ContainsFunc(rows[len(rows)-users:], func(got string) bool { return got != name })
					})
				}
				awaitName("Bo")
				first.crash(run, 1)
				before := len(out.Rows())
				_, run = start()
				s.people.Append(1, user{ID: 0, Name: "Cy"})
				awaitName("Cy")
				if slices.Contains(out.Rows()[before:], "") {
					t.Error("a record found no row after the crash")
				}
				testkit.Must(t, other.Stop())
				testkit.Must(t, run.Stop())
			})
		})
	}
}

func TestAReadShowsOnlyWhatIsSaved(t *testing.T) {
	onBothShuffles(t, func(t *testing.T, s *site) {
		w := s.worker()
		view := tables.Serve(tables.Aggregate(tables.From(w.stream(), "orders", orderRows), "revenue", province, operators.Sum(cents)), "revenue")
		get := func(patience time.Duration) string {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			total, found, err := view.Get(ctx, "a")
			return fmt.Sprint(total, found, err != nil)
		}
		want(t, get(time.Minute), "0 false true")
		s.orders.Append(0, order{ID: 1, Province: "a", Cents: 5})
		run := w.start()
		testkit.Await(t, "the row can be read", func() bool { return get(time.Minute) == "5 true false" })

		w.wire.Freeze()
		s.orders.Append(0, order{ID: 2, Province: "a", Cents: 7})
		for range 20 {
			if got := get(50 * time.Millisecond); strings.HasPrefix(got, "12") {
				t.Fatal("a read shows a total that the store does not have")
			}
			<-time.After(10 * time.Millisecond)
		}
		w.wire.Mend()
		testkit.Await(t, "the new total can be read", func() bool { return get(time.Minute) == "12 true false" })
		testkit.Must(t, run.Stop())
	})
}

func TestAJobThatWouldHaveHalfATableIsRefused(t *testing.T) {
	onBothShuffles(t, func(t *testing.T, s *site) {
		s.orders.Append(0, order{ID: 1, Province: "a", Cents: 5})
		var out fakes.Table[codec.Upsert[string, int64]]
		build := func(version string, more func(worker, tables.Table[int64, order])) worker {
			w := s.worker()
			orders := tables.From(w.stream(), "orders", orderRows).WithVersion(version)
			tables.To(tables.Aggregate(orders, "revenue", province, operators.Sum(cents)), "out", out.Via(w.wire))
			more(w, orders)
			return w
		}
		nothing := func(worker, tables.Table[int64, order]) {}
		runUntil := func(w worker, total int64) {
			run := w.start()
			testkit.Await(t, "the total is written", func() bool { return rowsOf(&out)["a"] == total || run.Ended() })
			testkit.Must(t, run.Stop())
		}
		runUntil(build("1", nothing), 5)
		s.config.DropState = []string{"revenue (rows)", "served"}
		testkit.WantError(t, build("2", nothing).Run(t.Context()), "is now made in another way", "reset the job and drop its state")
		testkit.WantError(t, build("1", func(_ worker, orders tables.Table[int64, order]) { tables.Serve(orders, "served") }).Run(t.Context()), `"served" is new, and would lack the rows`)

		var saved strings.Builder
		testkit.Must(t, build("1", nothing).WriteSavepoint(t.Context(), &saved))
		s.store, s.config.Shuffle, s.config.Fresh = memory.New(), pipelines.InMemory, true
		withUsers := func(w worker, _ tables.Table[int64, order]) { tables.Serve(w.users(), "served") }
		testkit.Must(t, build("1", withUsers).RestoreFrom(t.Context(), strings.NewReader(saved.String()), pipelines.RestoreOptions{}))
		s.orders.Append(1, order{ID: 1, Rev: 1, Province: "a", Cents: 6})
		runUntil(build("1", withUsers), 6)
	})
}

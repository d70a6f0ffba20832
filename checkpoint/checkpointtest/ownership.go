package checkpointtest

import (
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/checkpoint"
)

func members(f *fixture) {
	a, b := f.join("a"), f.join("b")
	a.Note = []byte("first")
	f.renew(a)
	f.expectMembers(b, map[string]string{"a": "first", "b": ""})

	twin := checkpoint.Member{ID: "a", Token: "another", TTL: time.Hour, Note: []byte("twin")}
	_, err := f.session.Renew(f.Context(), twin)
	f.fails(err, checkpoint.ErrConflict)
	f.ok(f.session.Leave(f.Context(), twin))
	f.expectMembers(b, map[string]string{"a": "first", "b": ""})

	f.ok(f.session.Leave(f.Context(), a))
	f.ok(f.session.Leave(f.Context(), a))
	f.expectMembers(b, map[string]string{"b": ""})
	f.expectMembers(twin, map[string]string{"a": "twin", "b": ""})
}

func ownership(f *fixture) {
	a, b := f.join("a"), f.join("b")
	f.cannotAcquire(checkpoint.Member{ID: "absent"}, "t")
	f.cannotAcquire(checkpoint.Member{ID: "a", Token: "another"}, "t")
	f.expectCheckpoint("t", none)
	if tasks := f.renew(a).Tasks; len(tasks) > 0 {
		f.Fatalf("the view shows %v before any task was acquired", tasks)
	}

	first := f.acquire(a, "t", 1, none)
	f.cannotAcquire(b, "t")
	f.expectTask(b, "t", checkpoint.Task{Owner: "a", Epoch: 1})
	f.ok(f.session.Release(f.Context(), first))
	f.expectTask(b, "t", checkpoint.Task{Epoch: 1})

	f.acquire(b, "t", 2, none)
	f.ok(f.session.Release(f.Context(), first))
	f.expectTask(a, "t", checkpoint.Task{Owner: "b", Epoch: 2})

	// A new process under the same id inherits nothing.
	f.ok(f.session.Leave(f.Context(), b))
	f.expectTask(f.join("b"), "t", checkpoint.Task{Epoch: 2})
	f.acquire(a, "t", 3, none)
}

func oneWinner(f *fixture) {
	const racers = 8
	var acquired, created [racers]error
	var joined []checkpoint.Member
	for i := range racers {
		joined = append(joined, f.join(fmt.Sprint(i)))
	}
	var race sync.WaitGroup
	for i, member := range joined {
		race.Go(func() { _, _, acquired[i] = f.session.Acquire(f.Context(), member, "t") })
		race.Go(func() { created[i] = f.session.SaveJob(f.Context(), record(1, member.ID)) })
	}
	race.Wait()
	winner := func(results [racers]error) (id string) {
		for i, err := range results {
			if err == nil && id == "" {
				id = joined[i].ID
			} else {
				f.fails(err, checkpoint.ErrConflict)
			}
		}
		return id
	}
	f.expectTask(joined[0], "t", checkpoint.Task{Owner: winner(acquired), Epoch: 1})
	f.expectJob(1, winner(created))
}

func fencing(f *fixture) {
	a, b := f.join("a"), f.join("b")
	first := f.acquire(a, "t", 1, none)
	f.ok(f.session.PutBlob(f.Context(), first, "kept", []byte("x")))
	f.ok(f.session.Commit(f.Context(), first, saved(1, "one")))

	second := f.acquire(a, "t", 2, saved(1, "one"))
	f.cannotWrite(first, 1, checkpoint.ErrFenced)
	f.cannotWrite(first, 2, checkpoint.ErrFenced)
	f.ok(f.session.Release(f.Context(), second))
	f.cannotWrite(second, 2, checkpoint.ErrFenced)
	f.acquire(b, "t", 3, saved(1, "one"))
	f.cannotWrite(second, 2, checkpoint.ErrFenced)
	f.expectBlobs("t", map[string]string{"kept": "x"})
}

// unknownLease shows the store leases that it would have issued before it lost data.
func unknownLease(f *fixture) {
	f.cannotWrite(checkpoint.Lease{Task: "t", Epoch: 1, Token: "lost"}, 1, checkpoint.ErrBehind)
	lease := f.acquire(f.join("a"), "t", 1, none)
	for _, lost := range []checkpoint.Lease{{Task: "t", Epoch: 1, Token: "lost"}, {Task: "t", Epoch: 2, Token: lease.Token}} {
		f.cannotWrite(lost, 1, checkpoint.ErrBehind)
		f.ok(f.session.Release(f.Context(), lost))
	}
	f.ok(f.session.Commit(f.Context(), lease, saved(1, "one")))
}

func sessionsShareAJob(f *fixture) {
	lease := f.acquire(f.join("a"), "t", 1, none)
	f.ok(f.session.Commit(f.Context(), lease, saved(1, "one")))
	first := f.session
	f.session = f.open(f.job)
	f.ok(first.Close())
	b := f.join("b")
	f.cannotAcquire(b, "t")
	f.expectTask(b, "t", checkpoint.Task{Owner: "a", Epoch: 1, Number: 1})
}

func lapsedMember(f *fixture) {
	a, b := f.join("a"), f.join("b")
	taken, kept := f.acquire(a, "taken", 1, none), f.acquire(a, "kept", 1, none)
	a.TTL = 50 * time.Millisecond
	renewed := time.Now()
	f.renew(a)
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for len(f.renew(b).Members) > 1 {
		if (<-tick.C).Sub(renewed) > 30*time.Second {
			f.Fatal("the member never lapsed")
		}
	}
	if lasted := time.Since(renewed); lasted < a.TTL-time.Millisecond {
		f.Fatalf("the member lapsed after %v of its %v", lasted, a.TTL)
	}
	f.expectTask(b, "kept", checkpoint.Task{Epoch: 1})
	f.cannotAcquire(a, "other")
	f.acquire(b, "taken", 2, none)

	a.TTL = time.Hour
	f.expectTask(a, "kept", checkpoint.Task{Owner: "a", Epoch: 1})
	f.cannotAcquire(b, "kept")
	f.ok(f.session.Commit(f.Context(), kept, saved(1, "one")))
	f.cannotWrite(taken, 1, checkpoint.ErrFenced)
}

package checkpointtest

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/sluice/sluice/checkpoint"
)

func jobRecord(f *fixture) {
	ctx := f.Context()
	f.expectJob(0, "")
	f.fails(f.session.SaveJob(ctx, record(0, "")), checkpoint.ErrConflict)
	f.fails(f.session.SaveJob(ctx, record(2, "early")), checkpoint.ErrConflict)
	f.ok(f.session.SaveJob(ctx, record(1, "one")))
	f.ok(f.session.SaveJob(ctx, record(1, "one")))
	f.fails(f.session.SaveJob(ctx, record(1, "rival")), checkpoint.ErrConflict)
	f.expectJob(1, "one")
	f.ok(f.session.SaveJob(ctx, record(2, "two")))
	f.fails(f.session.SaveJob(ctx, record(1, "one")), checkpoint.ErrConflict)
	f.expectJob(2, "two")
	if number := f.renew(f.join("a")).Job; number != 2 {
		f.Fatalf("the view shows job record %d, want 2", number)
	}
}

func commit(f *fixture) {
	ctx, a := f.Context(), f.join("a")
	lease := f.acquire(a, "t", 1, none)
	f.fails(f.session.Commit(ctx, lease, none), checkpoint.ErrConflict)
	f.ok(f.session.Commit(ctx, lease, saved(1, "one")))
	f.ok(f.session.Commit(ctx, lease, saved(1, "one")))
	f.fails(f.session.Commit(ctx, lease, saved(3, "gap")), checkpoint.ErrBehind)
	f.ok(f.session.Commit(ctx, lease, saved(2, "")))
	f.fails(f.session.Commit(ctx, lease, saved(1, "one")), checkpoint.ErrConflict)
	f.expectCheckpoint("t", saved(2, ""))

	lease = f.acquire(a, "t", 2, saved(2, ""))
	f.fails(f.session.Commit(ctx, lease, saved(2, "not a repeat")), checkpoint.ErrConflict)
	last := checkpoint.Checkpoint{Number: 3, Data: []byte("end"), Done: true}
	f.ok(f.session.Commit(ctx, lease, last))
	f.expectCheckpoint("t", last)
	f.expectTask(a, "t", checkpoint.Task{Owner: "a", Epoch: 2, Number: 3, Done: true})
}

func blobs(f *fixture) {
	ctx, a := f.Context(), f.join("a")
	// The names run together in the same way, and must stay apart.
	lease, other := f.acquire(a, "t", 1, none), f.acquire(a, "t:1", 1, none)
	f.ok(f.session.PutBlob(ctx, other, "x", []byte("other")))
	f.ok(f.session.PutBlob(ctx, lease, "1:x", []byte("mine")))
	f.ok(f.session.PutBlob(ctx, lease, "1:x", []byte("mine")))
	f.ok(f.session.PutBlob(ctx, lease, "empty", nil))
	f.ok(f.session.DeleteBlobs(ctx, lease, nil))
	f.expectBlobs("t", map[string]string{"1:x": "mine", "empty": ""})

	names := []string{"x"}
	for i := range 10_000 {
		names = append(names, fmt.Sprint("never-written-", i))
	}
	f.ok(f.session.DeleteBlobs(ctx, lease, append(names, "1:x")))
	f.expectBlobs("t", map[string]string{"empty": ""})
	f.expectBlobs("t:1", map[string]string{"x": "other"})
	_, err := f.session.Blob(ctx, "t", "1:x")
	f.fails(err, checkpoint.ErrDamaged)
}

func anyNamesAndBytes(f *fixture) {
	const odd = "{a} }b\x00\n*订单\xff "
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	text := string(data)
	f.switchTo("}" + odd + f.job)

	ctx, member := f.Context(), f.join(odd)
	member.Note = []byte(odd)
	f.expectMembers(member, map[string]string{odd: odd})
	lease := f.acquire(member, odd, 1, none)
	f.ok(f.session.SaveJob(ctx, record(1, odd)))
	f.ok(f.session.PutBlob(ctx, lease, odd, data))
	f.ok(f.session.Commit(ctx, lease, checkpoint.Checkpoint{Number: 1, Data: data}))

	// The store shares no bytes with its callers.
	clear(data)
	loaded, err := f.session.Load(ctx, odd)
	f.ok(err)
	clear(loaded.Data)
	f.expectJob(1, odd)
	f.expectCheckpoint(odd, saved(1, text))
	f.expectBlobs(odd, map[string]string{odd: text})
	f.expectTask(member, odd, checkpoint.Task{Owner: odd, Epoch: 1, Number: 1})
}

func reopen(f *fixture) {
	f.switchTo(f.job + "/")
	ctx, a := f.Context(), f.join("a")
	lease := f.acquire(a, "t", 1, none)
	last := checkpoint.Checkpoint{Number: 1, Data: []byte("one"), Done: true}
	f.ok(f.session.SaveJob(ctx, record(1, "job")))
	f.ok(f.session.PutBlob(ctx, lease, "kept", []byte("x")))
	f.ok(f.session.Commit(ctx, lease, last))
	f.ok(f.session.Leave(ctx, a))

	f.switchTo(f.job + ":")
	f.expectJob(0, "")
	f.expectBlobs("t", nil)
	f.acquire(f.join("stranger"), "t", 1, none)

	f.switchTo(f.job + "/")
	b := f.join("b")
	f.expectJob(1, "job")
	f.expectBlobs("t", map[string]string{"kept": "x"})
	f.expectTask(b, "t", checkpoint.Task{Epoch: 1, Number: 1, Done: true})
	f.acquire(b, "t", 2, last)
	f.cannotWrite(lease, 2, checkpoint.ErrFenced)
}

// contextAndClose checks that a lookup which did not happen never reads as "nothing stored".
func contextAndClose(f *fixture) {
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	_, err := f.session.Job(ended)
	f.fails(err, context.Canceled)
	_, err = f.session.Load(ended, "t")
	f.fails(err, context.Canceled)

	f.ok(f.session.Close())
	_, err = f.session.Job(f.Context())
	f.fails(err, checkpoint.ErrUnusable)
	_, err = f.store.Open(ended, checkpoint.Job{Key: f.job})
	f.fails(err, context.Canceled)
}

package s3_test

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/s3"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func testBehaviour(t *testing.T, server *s3lab.Server) {
	for name, test := range map[string]func(*testing.T, *rig){
		"AKilledOwnersObjectsAreSwept":         aKilledOwnersObjectsAreSwept,
		"AnOwnerThatPutsLateChangesNothing":    anOwnerThatPutsLateChangesNothing,
		"AnOwnerThatDeletesLateChangesNothing": anOwnerThatDeletesLateChangesNothing,
		"ATasksLastCommitSweeps":               aTasksLastCommitSweeps,
		"CallsWithLostRepliesAreRepeated":      callsWithLostRepliesAreRepeated,
		"BlobsInTheInnerStoreAreKept":          blobsInTheInnerStoreAreKept,
		"RivalsAgreeOnOneFolder":               rivalsAgreeOnOneFolder,
		"AnotherPlaceNeedsTheFolder":           anotherPlaceNeedsTheFolder,
		"NamesStayText":                        namesStayText,
		"MoreBlobsThanOnePage":                 moreBlobsThanOnePage,
		"AJobLeavesNoOrphans":                  aJobLeavesNoOrphans,
	} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, server)) })
	}
}

func aKilledOwnersObjectsAreSwept(t *testing.T, r *rig) {
	killed, hooks := r.ownHooked()
	testkit.Must(t, killed.put("1-1", "kept"))
	testkit.Must(t, killed.put("1-2", "half deleted"))
	testkit.Must(t, killed.put("1-3", "replaced"))
	hooks.put, hooks.delete = loseRequest, loseReply
	wantKind(t, killed.put("1-4", "half put"), nil)
	wantKind(t, killed.delete("1-2"), nil)

	// Neither a reader nor a job of the same name in another store may take them for orphans.
	_, err := open(t, r.store(), "totals").Blobs(t.Context(), "all")
	testkit.Must(t, err)
	stranger := newRig(t, r.server)
	stranger.config = r.config
	testkit.Must(t, stranger.own().put("1-1", "another's"))
	stranger.own().want("1-1=another's")
	r.wantObjects(5)

	next := r.own()
	testkit.Must(t, next.put("1-3", "new"))
	next.want("1-1=kept", "1-3=new")
	r.wantObjects(3)
}

func anOwnerThatPutsLateChangesNothing(t *testing.T, r *rig) {
	frozen, hooks := r.ownHooked()
	var next owner
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hooks.put = func(write func() error) error {
		next = r.own()
		testkit.Must(t, next.put("same", "successor's"))
		defer cancel() // as the engine does at the loss of a task
		return write()
	}
	wantKind(t, frozen.PutBlob(ctx, frozen.lease, "same", []byte("late")), checkpoint.ErrFenced)
	r.wantObjects(1)

	// Its sweep must not take an object whose pointer is yet to come.
	last, hooks := r.ownHooked()
	hooks.put = func(write func() error) error {
		next.want("same=successor's")
		return write()
	}
	testkit.Must(t, last.put("under way", "x"))
	last.want("same=successor's", "under way=x")
}

func anOwnerThatDeletesLateChangesNothing(t *testing.T, r *rig) {
	frozen, hooks := r.ownHooked()
	testkit.Must(t, frozen.put("same", "old"))
	var next owner
	hooks.delete = func(write func() error) error {
		defer func() { testkit.Must(t, next.put("same", "new")) }()
		err := write()
		next = r.own()
		return err
	}
	testkit.Must(t, frozen.delete("same"))
	hooks.delete = nil
	wantKind(t, frozen.delete("same"), checkpoint.ErrFenced)
	r.wantObjects(1)
	next.want("same=new")
}

func aTasksLastCommitSweeps(t *testing.T, r *rig) {
	killed, hooks := r.ownHooked()
	hooks.put = loseRequest
	wantKind(t, killed.put("1-1", "orphan"), nil)
	last := r.own()
	testkit.Must(t, last.put("2-1", "kept"))
	testkit.Must(t, last.Commit(t.Context(), last.lease, checkpoint.Checkpoint{Number: 1, Done: true}))
	r.wantObjects(1)
	last.want("2-1=kept")
}

func callsWithLostRepliesAreRepeated(t *testing.T, r *rig) {
	o, hooks := r.ownHooked()
	for _, lose := range []hook{loseRequest, loseReply} {
		hooks.save, hooks.put, hooks.delete = lose, lose, lose
		wantKind(t, o.put("a", "x"), nil)
		hooks.save = nil
		wantKind(t, o.put("a", "x"), nil)
		hooks.put = nil
		testkit.Must(t, o.put("a", "x"))
		o.want("a=x")
		wantKind(t, o.delete("a"), nil)
		hooks.delete = nil
		testkit.Must(t, o.delete("a"))
		if keys := r.keys(); len(keys) != 1 {
			t.Fatalf("the bucket holds %q, want only the marker", keys)
		}
	}
}

func blobsInTheInnerStoreAreKept(t *testing.T, r *rig) {
	plain := own(t, r.inner, "totals", "all")
	testkit.Must(t, plain.put("1-1", "old"))
	testkit.Must(t, plain.put("1-2", "older"))
	o := r.own()
	o.want("1-1=old", "1-2=older")
	testkit.Must(t, o.put("2-1", "new"))
	testkit.Must(t, o.delete("1-2"))
	o.want("1-1=old", "2-1=new")
	r.wantObjects(1)
}

func rivalsAgreeOnOneFolder(t *testing.T, r *rig) {
	first, watcher := checkpoint.Record{Number: 1, Data: []byte("one")}, open(t, r.store(), "totals")
	slow, hooks := r.ownHooked()
	testkit.Must(t, slow.SaveJob(t.Context(), first))
	saver := &hooked{Store: r.inner}
	hooks.save = func(write func() error) error {
		saver.save = func(write func() error) error {
			saver.save = nil
			testkit.Must(t, own(t, r.store(), "totals", "other").put("b", "y"))
			return write()
		}
		// The mark that comes between is no conflict for a caller.
		testkit.Must(t, open(t, s3.New(saver, r.config), "totals").SaveJob(t.Context(), checkpoint.Record{Number: 2, Data: []byte("two")}))
		return write()
	}
	testkit.Must(t, slow.put("a", "x"))
	if keys := r.keys(); len(keys) != 3 {
		t.Fatalf("the bucket holds %q, want one marker and two blobs", keys)
	}
	view, err := watcher.Renew(t.Context(), member)
	testkit.Must(t, err)
	if record, err := watcher.Job(t.Context()); err != nil || view.Job != 2 || record.Number != 2 || string(record.Data) != "two" {
		t.Fatalf("got record %d in the view, and %+v, %v, want the second", view.Job, record, err)
	}
	wantKind(t, watcher.SaveJob(t.Context(), first), checkpoint.ErrConflict)
}

func anotherPlaceNeedsTheFolder(t *testing.T, r *rig) {
	moved := newRig(t, r.server)
	moved.inner = r.inner
	running := open(t, moved.store(), "totals")
	testkit.Must(t, r.own().put("1-1", "x"))
	_, err := running.Renew(t.Context(), member)
	wantKind(t, err, checkpoint.ErrUnusable, "s3://"+r.config.Bucket+"/some/blobs/totals-", "copy that folder", "savepoint")
	_, err = moved.store().Open(t.Context(), checkpoint.Job{Key: "totals"})
	wantKind(t, err, checkpoint.ErrUnusable, "copy that folder")

	for _, key := range r.keys() {
		data, err := r.server.Read(t.Context(), r.config.Bucket, key)
		testkit.Must(t, err)
		_, err = r.server.Client.PutObject(t.Context(), moved.config.Bucket, key, bytes.NewReader(data), int64(len(data)), "", "", minio.PutObjectOptions{DisableContentSha256: true})
		testkit.Must(t, err)
	}
	o := moved.own()
	o.want("1-1=x")
	lost := moved.objects()[0]
	testkit.Must(t, r.server.Client.RemoveObject(t.Context(), moved.config.Bucket, lost, minio.RemoveObjectOptions{}))
	_, err = o.Blob(t.Context(), "all", "1-1")
	wantKind(t, err, checkpoint.ErrDamaged, lost+" is missing")
}

func namesStayText(t *testing.T, r *rig) {
	names := []string{"", ".", "..", "../../x", "a/b", "a_b", "a%2Fb?c#d+ e", "订单", "\xff\x00\n", strings.Repeat("𠀀", 500), strings.Repeat("𠀀", 501)}
	for _, name := range names {
		o := own(t, r.store(), name, name)
		testkit.Must(t, o.put(name, "x"))
		own(t, r.store(), name, name).want(name + "=x")
	}
	r.wantObjects(len(names))
	for _, key := range r.objects() {
		if !strings.HasPrefix(key, "some/blobs/") || strings.Count(key, "/") != 4 || path.Clean(key) != key {
			t.Errorf("a name has shaped the key %q", key)
		}
	}
	if !strings.Contains(strings.Join(r.objects(), " "), "some/blobs/订单-") {
		t.Errorf("no key shows its job's name: %q", r.objects())
	}
}

func moreBlobsThanOnePage(t *testing.T, r *rig) {
	killed, hooks := r.ownHooked()
	var names []string
	for i := range 1100 {
		names = append(names, fmt.Sprint("1-", i))
		testkit.Must(t, killed.put(names[i], "x"))
	}
	testkit.Must(t, killed.delete(names[1:51]...))
	r.wantObjects(1050)
	hooks.delete = loseReply
	wantKind(t, killed.delete(names[1:]...), nil)
	r.own().want("1-0=x")
	r.wantObjects(1)
}

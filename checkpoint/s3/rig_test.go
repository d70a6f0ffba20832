package s3_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/checkpoint/s3"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// A rig is a new bucket and a new inner store.
type rig struct {
	t      *testing.T
	server *s3lab.Server
	inner  checkpoint.Store
	config s3.Config
}

func newRig(t *testing.T, server *s3lab.Server) *rig {
	bucket, err := server.NewBucket(t.Context())
	testkit.Must(t, err)
	return &rig{t, server, memory.New(), s3.Config{
		Endpoint: server.Endpoint, Bucket: bucket, Prefix: "some/blobs", Region: s3lab.Region, AccessKey: s3lab.AccessKey, SecretKey: s3lab.SecretKey,
	}}
}

func startFake(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) *s3lab.Server {
	server, err := s3lab.StartFake(intercept)
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	return true
}

func (r *rig) store() checkpoint.Store { return s3.New(r.inner, r.config) }

func (r *rig) keys() []string {
	keys, err := r.server.Keys(r.t.Context(), r.config.Bucket, "")
	testkit.Must(r.t, err)
	return keys
}

// objects leaves out the markers of jobs.
func (r *rig) objects() []string {
	return slices.DeleteFunc(r.keys(), func(key string) bool { return strings.HasSuffix(key, "/job") })
}

func (r *rig) wantObjects(n int) {
	r.t.Helper()
	if got := r.objects(); len(got) != n {
		r.t.Fatalf("the bucket holds %q, want %d objects", got, n)
	}
}

// An owner is a session with a lease. All have one member, so each fences the one before.
type owner struct {
	checkpoint.Session
	t     *testing.T
	lease checkpoint.Lease
}

var member = checkpoint.Member{ID: "worker", Token: rand.Text(), TTL: time.Hour}

func open(t *testing.T, store checkpoint.Store, job string) checkpoint.Session {
	t.Helper()
	session, err := store.Open(t.Context(), checkpoint.Job{Key: job})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, session.Close()) })
	return session
}

func own(t *testing.T, store checkpoint.Store, job, task string) owner {
	t.Helper()
	session := open(t, store, job)
	_, err := session.Renew(t.Context(), member)
	testkit.Must(t, err)
	lease, _, err := session.Acquire(t.Context(), member, task)
	testkit.Must(t, err)
	return owner{session, t, lease}
}

func (r *rig) own() owner { return own(r.t, r.store(), "totals", "all") }

func (o owner) put(name, data string) error {
	return o.PutBlob(o.t.Context(), o.lease, name, []byte(data))
}

func (o owner) delete(names ...string) error { return o.DeleteBlobs(o.t.Context(), o.lease, names) }

// want takes each blob as NAME=DATA, in order.
func (o owner) want(blobs ...string) {
	o.t.Helper()
	got, err := o.Blobs(o.t.Context(), o.lease.Task)
	testkit.Must(o.t, err)
	for i, name := range got {
		data, err := o.Blob(o.t.Context(), o.lease.Task, name)
		testkit.Must(o.t, err)
		got[i] += "=" + string(data)
	}
	slices.Sort(got)
	if !slices.Equal(got, blobs) {
		o.t.Fatalf("got blobs %q, want %q", got, blobs)
	}
}

// wantKind checks which answer an error is, or that it is an outage if kind is nil, and that it holds no secret.
func wantKind(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	testkit.WantError(t, err, parts...)
	for _, answer := range []error{checkpoint.ErrConflict, checkpoint.ErrFenced, checkpoint.ErrBehind, checkpoint.ErrDamaged, checkpoint.ErrUnusable} {
		if errors.Is(err, answer) != errors.Is(kind, answer) {
			t.Fatalf("got %v, want an error of the kind %v", err, kind)
		}
	}
	if strings.Contains(err.Error(), s3lab.SecretKey) {
		t.Fatalf("the secret is in %v", err)
	}
}

// A hooked store lets a test step in around the writes of an inner store.
type hooked struct {
	checkpoint.Store
	put, delete, save hook
}

// A hook makes the write, or does not.
type hook func(write func() error) error

func (h hook) around(write func() error) error {
	if h == nil {
		return write()
	}
	return h(write)
}

func (h *hooked) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := h.Store.Open(ctx, job)
	return hookedSession{session, h}, err
}

type hookedSession struct {
	checkpoint.Session
	hooks *hooked
}

func (s hookedSession) SaveJob(ctx context.Context, record checkpoint.Record) error {
	return s.hooks.save.around(func() error { return s.Session.SaveJob(ctx, record) })
}

func (s hookedSession) PutBlob(ctx context.Context, lease checkpoint.Lease, name string, data []byte) error {
	return s.hooks.put.around(func() error { return s.Session.PutBlob(ctx, lease, name, data) })
}

func (s hookedSession) DeleteBlobs(ctx context.Context, lease checkpoint.Lease, names []string) error {
	write := func() error { return s.Session.DeleteBlobs(ctx, lease, names) }
	if len(names) == 0 {
		return write()
	}
	return s.hooks.delete.around(write)
}

func (r *rig) ownHooked() (owner, *hooked) {
	hooks := &hooked{Store: r.inner}
	return own(r.t, s3.New(hooks, r.config), "totals", "all"), hooks
}

var errCut = errors.New("the connection was cut")

func loseRequest(func() error) error { return errCut }

func loseReply(write func() error) error { return errors.Join(write(), errCut) }

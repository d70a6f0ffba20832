package s3_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/checkpoint/s3"
	"github.com/sluice/sluice/internal/connector/blobmark"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestConformance(t *testing.T) {
	r := newRig(t, startFake(t, nil))
	t.Run("memory", func(t *testing.T) { checkpointtest.Run(t, r.store()) })
	r.inner = file.New(filepath.Join(t.TempDir(), "state.db"))
	t.Run("file", func(t *testing.T) { checkpointtest.RunExclusive(t, r.store()) })
}

func TestBehaviour(t *testing.T) { testBehaviour(t, startFake(t, nil)) }

func TestRefusalsAreAnswersAndTheRestAreOutages(t *testing.T) {
	type reply struct {
		status int
		code   string
	}
	var refusal atomic.Pointer[reply]
	server := startFake(t, func(w http.ResponseWriter, _ *http.Request) bool {
		r := refusal.Load()
		return r != nil && refuse(w, r.status, r.code)
	})
	for given, advice := range map[reply]string{
		{http.StatusNotFound, "NoSuchBucket"}:           "aws s3 mb",
		{http.StatusForbidden, "SignatureDoesNotMatch"}: "the secret key",
		{http.StatusForbidden, "AccessDenied"}:          "s3:DeleteObject",
		{http.StatusServiceUnavailable, "SlowDown"}:     "",
	} {
		refusal.Store(nil)
		r := newRig(t, server)
		o, kind := r.own(), checkpoint.ErrUnusable
		if advice == "" {
			kind = nil
		}
		testkit.Must(t, o.put("a", "x"))
		refusal.Store(&given)
		_, err := r.store().Open(t.Context(), checkpoint.Job{Key: "totals"})
		wantKind(t, err, kind, advice)
		_, err = o.Blob(t.Context(), "all", "a")
		wantKind(t, err, kind, advice)
		wantKind(t, o.put("b", "y"), kind, advice)
		wantKind(t, o.delete("a"), kind, advice)

		// Leases and commits do without the bucket.
		_, err = o.Renew(t.Context(), member)
		testkit.Must(t, err)
		testkit.Must(t, o.delete())
		testkit.Must(t, o.Commit(t.Context(), o.lease, checkpoint.Checkpoint{Number: 1}))
		refusal.Store(nil)
		testkit.Must(t, o.delete("a"))
		r.wantObjects(0)
	}
}

func TestAServerThatHangsIsAnOutage(t *testing.T) {
	r := newRig(t, startFake(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
		}
		return r.Method == http.MethodGet
	}))
	r.config.Timeout = 50 * time.Millisecond
	_, err := r.store().Open(t.Context(), checkpoint.Job{Key: "totals"})
	wantKind(t, err, nil, "its timeout is 50ms")
}

func TestWrongSettingsAreNamedWithoutSecrets(t *testing.T) {
	const secret = s3lab.SecretKey
	server := startFake(t, nil)
	for words, spoil := range map[string]func(*rig){
		"bare name":           func(r *rig) { r.config.Bucket = "me:" + secret + "@bucket" },
		"an endpoint such as": func(r *rig) { r.config.Endpoint = strings.Replace(server.Endpoint, "//", "//me:"+secret+"@", 1) },
		"a prefix such as":    func(r *rig) { r.config.Prefix = "a/../b" },
		"part of its":         func(r *rig) { r.config.AccessKey = "" },
		"needs another":       func(r *rig) { r.inner = nil },
		"aws s3 mb":           func(r *rig) { r.config.Bucket = "absent" },
	} {
		r := newRig(t, server)
		spoil(r)
		_, err := r.store().Open(t.Context(), checkpoint.Job{Key: "totals"})
		wantKind(t, err, checkpoint.ErrUnusable, words)
		if name := r.store().String(); strings.Contains(name, secret) {
			t.Errorf("the secret is in %s", name)
		}
	}
}

func TestACallHasTheTimeOfBothServers(t *testing.T) {
	store := s3.New(redis.New("redis://127.0.0.1:1?read_timeout=5m"), s3.Config{Bucket: "blobs"})
	if got := store.(interface{ CallTimeout() time.Duration }).CallTimeout(); got != 6*time.Minute {
		t.Errorf("got %v, want 6m", got)
	}
}

// A swapped store's sessions read the job record that a test gives them.
type swapped struct {
	checkpoint.Store
	record *checkpoint.Record
}

func (s *swapped) Open(ctx context.Context, job checkpoint.Job) (checkpoint.Session, error) {
	session, err := s.Store.Open(ctx, job)
	return swappedSession{session, s}, err
}

type swappedSession struct {
	checkpoint.Session
	store *swapped
}

func (s swappedSession) Job(ctx context.Context) (checkpoint.Record, error) {
	if s.store.record != nil {
		return *s.store.record, nil
	}
	return s.Session.Job(ctx)
}

func TestALostOrDamagedMarkIsNoticed(t *testing.T) {
	r, inner := newRig(t, startFake(t, nil)), &swapped{Store: memory.New()}
	r.inner = inner
	o := r.own()
	testkit.Must(t, o.put("a", "x"))
	stored, err := open(t, inner, "totals").Job(t.Context())
	testkit.Must(t, err)
	inner.record = new(checkpoint.Record)
	_, err = o.Job(t.Context())
	wantKind(t, err, checkpoint.ErrBehind)

	for end := len("SLBL"); end < len(stored.Data); end++ {
		flipped := append([]byte(nil), stored.Data...)
		flipped[end] ^= 1
		for _, data := range [][]byte{stored.Data[:end], flipped} {
			inner.record = &checkpoint.Record{Number: 1, Data: data}
			_, err = o.Job(t.Context())
			wantKind(t, err, checkpoint.ErrDamaged)
			wantKind(t, blobmark.Refuse(data), checkpoint.ErrDamaged)
		}
	}
}

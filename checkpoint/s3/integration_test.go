//go:build integration

package s3_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/checkpointtest"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/testing/lab/redislab"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

func TestWithSeaweedFS(t *testing.T) {
	server, err := s3lab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	t.Run("Conformance", func(t *testing.T) {
		r := newRig(t, server)
		r.inner = redis.New(redislab.Start(t).URL())
		checkpointtest.Run(t, r.store())
	})
	t.Run("Behaviour", func(t *testing.T) { testBehaviour(t, server) })
	t.Run("Refusals", func(t *testing.T) {
		for words, spoil := range map[string]func(*rig){
			"aws s3 mb":      func(r *rig) { r.config.Bucket = "absent" },
			"the access key": func(r *rig) { r.config.AccessKey = "stranger" },
			"the secret key": func(r *rig) { r.config.SecretKey += "x" },
		} {
			r := newRig(t, server)
			spoil(r)
			_, err := r.store().Open(t.Context(), checkpoint.Job{Key: "totals"})
			wantKind(t, err, checkpoint.ErrUnusable, words)
		}
		r := newRig(t, server)
		r.config.AccessKey = s3lab.ReaderKey
		wantKind(t, r.own().put("a", "x"), checkpoint.ErrUnusable, "s3:PutObject")
	})
	t.Run("AKilledServerIsAnOutage", func(t *testing.T) {
		o, large := newRig(t, server).own(), strings.Repeat("x", 5<<20)
		testkit.Must(t, o.put("a", large))
		server.Close()
		wantKind(t, o.put("b", "y"), nil)
		if testing.Short() { // It takes 20 s to serve its old objects again.
			return
		}
		restart := testkit.Start(t, server.Restart)
		testkit.Await(t, "the blob can be read again", func() bool {
			data, err := o.Blob(t.Context(), "all", "a")
			if store.IsAnswer(err) || err == nil && string(data) != large {
				t.Fatalf("got %d bytes and %v", len(data), err)
			}
			return err == nil
		})
		testkit.Must(t, restart.Wait())
		testkit.Must(t, o.put("b", "y"))
	})
}

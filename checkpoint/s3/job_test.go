package s3_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/internal/engine/store"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

const keyCount = 4000

// A counting job has a state of many blobs, and emits how often it has seen each key.
type counting struct {
	t     *testing.T
	keys  []string
	topic *fakes.Topic[string]
	out   fakes.Table[int64]
	log   testkit.Log
	// rounds is how often every key has been sent.
	rounds int64
}

func (c *counting) pipeline(in checkpoint.Store) *pipelines.Pipeline {
	p := pipelines.New(pipelines.Config{Name: "counts", Store: in, Interval: 20 * time.Millisecond, Logger: c.log.Logger()})
	keyed := operators.KeyBy(pipelines.From(p, "in", c.topic), func(key string) string { return key })
	counts := operators.Running(keyed, "count", operators.Count[string]())
	pipelines.To(operators.Map(counts, "values", func(n operators.Update[string, int64]) (int64, error) { return n.Value, nil }), "out", c.out.Via(nil))
	return p
}

// round sends every key once more, and checks that none was forgotten.
func (c *counting) round(in checkpoint.Store) {
	c.t.Helper()
	before := len(c.out.Rows())
	c.topic.Append(0, c.keys...)
	c.rounds++
	run := testkit.Start(c.t, c.pipeline(in).Run)
	testkit.Await(c.t, "the counts arrive", func() bool { return run.Ended() || len(c.out.Rows()) >= before+keyCount })
	testkit.Must(c.t, run.Stop())
	for _, count := range c.out.Rows()[before:] {
		if count != c.rounds {
			c.t.Fatalf("got the count %d, want %d", count, c.rounds)
		}
	}
}

// wantOnlyNamedObjects compares the bucket with the blobs that the job's checkpoints name.
func (r *rig) wantOnlyNamedObjects(ctx context.Context) {
	r.t.Helper()
	session := open(r.t, r.store(), "counts")
	record, err := store.ReadJob(ctx, session)
	testkit.Must(r.t, err)
	saved, err := session.Load(ctx, record.Scope+"all")
	testkit.Must(r.t, err)
	decoded, err := record.DecodeCheckpoint(saved)
	testkit.Must(r.t, err)
	r.wantObjects(len(decoded.Blobs()))
}

func aJobLeavesNoOrphans(t *testing.T, r *rig) {
	c := &counting{t: t, topic: fakes.NewTopic[string](1)}
	for range keyCount {
		c.keys = append(c.keys, rand.Text()+rand.Text())
	}
	c.round(r.inner)
	c.round(r.store())
	if len(r.objects()) == 0 {
		t.Fatal("the job put no blob in the bucket")
	}
	err := c.pipeline(r.inner).Run(t.Context())
	wantKind(t, err, checkpoint.ErrUnusable, "keeps its blobs in s3://"+r.config.Bucket+"/some/blobs,", "set checkpoint.blobs", "savepoint")
	if strings.Contains(err.Error(), "damaged") {
		t.Errorf("the error speaks of damage: %v", err)
	}

	point, err := c.pipeline(r.store()).Savepoint(t.Context())
	testkit.Must(t, err)
	testkit.Must(t, c.pipeline(r.store()).Restore(t.Context(), point, pipelines.RestoreOptions{Replace: true}))
	r.wantOnlyNamedObjects(t.Context())
	for range 4 { // in which the log is compacted
		c.round(r.store())
		r.wantOnlyNamedObjects(t.Context())
	}

	point, err = c.pipeline(r.store()).Savepoint(t.Context())
	testkit.Must(t, err)
	without := memory.New()
	testkit.Must(t, c.pipeline(without).Restore(t.Context(), point, pipelines.RestoreOptions{}))
	c.round(without)

	_, err = c.pipeline(r.store()).Reset(t.Context(), pipelines.Reset{Earliest: true})
	testkit.Must(t, err)
	r.wantObjects(0)
}

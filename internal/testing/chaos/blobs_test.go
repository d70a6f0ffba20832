//go:build integration && linux

package chaos

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/checkpoint"
	"github.com/sluice/sluice/checkpoint/redis"
	"github.com/sluice/sluice/checkpoint/s3"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
)

// With so few partitions and ballast for each key, most checkpoints of a keyed task have a blob.
const fewPartitions = 4

func newBallast() string {
	random := make([]byte, 512)
	rand.Read(random)
	return hex.EncodeToString(random)
}

func (j job) store() checkpoint.Store {
	if !j.Blobs {
		return redis.New(j.Store)
	}
	return s3.New(redis.New(j.Store), s3.Config{
		Endpoint: j.Endpoint, Bucket: s3lab.ReadyBucket, Prefix: j.Name, Region: s3lab.Region, AccessKey: s3lab.AccessKey, SecretKey: s3lab.SecretKey,
	})
}

func (r *round) startS3() (endpoint string) {
	var err error
	r.s3, err = s3lab.Start(r.t.Context(), r.t.TempDir())
	testkit.Must(r.t, err)
	r.t.Cleanup(r.s3.Close)
	return r.s3.Endpoint
}

// checkBucket takes each task of the stopped job as its next owner would, which must leave one object for each blob.
func (r *round) checkBucket() {
	ctx, member := r.t.Context(), checkpoint.Member{ID: "judge", Token: "judge", TTL: time.Minute}
	objects := func() int {
		keys, err := r.s3.Keys(ctx, s3lab.ReadyBucket, r.job.Name+"/")
		testkit.Must(r.t, err)
		if len(keys) == 0 {
			r.t.Error("the job put no blob in the bucket")
		}
		return len(slices.DeleteFunc(keys, func(key string) bool { return strings.HasSuffix(key, "/job") }))
	}
	before, blobs := objects(), 0
	session, err := r.job.store().Open(ctx, checkpoint.Job{Key: r.job.Name})
	testkit.Must(r.t, err)
	defer session.Close()
	var view checkpoint.View
	testkit.Await(r.t, "the leases have lapsed", func() bool {
		view, err = session.Renew(ctx, member)
		return err == nil && len(view.Members) == 1
	})
	for task := range view.Tasks {
		_, _, err := session.Acquire(ctx, member, task)
		testkit.Must(r.t, err)
		names, err := session.Blobs(ctx, task)
		testkit.Must(r.t, err)
		blobs += len(names)
	}
	if after := objects(); after != blobs {
		r.t.Errorf("the bucket holds %d objects for %d blobs", after, blobs)
	}
	r.t.Logf("the job left %d objects for %d blobs", before, blobs)
}

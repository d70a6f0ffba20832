//go:build integration

package model

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/s3"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
)

// A server needs the real clock, so these runs are few and their checkpoints close together.
func TestRandomPipelinesMatchTheModelWithBlobsOnSeaweedFS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	server, err := s3lab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	for seed := range testkit.Size(5, 40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p, c := randomPlan(newDice(seed, 1)), randomConfig(newDice(seed, 3), pipelines.InMemory, 2)
			c.interval, c.workers = 30*time.Millisecond, 1
			p.stages = append(p.stages, func(w wiring) { addBallast(w[p.inputs[0].stream]) })
			r := newRun(t, p, c)
			r.store = s3.New(r.store, s3.Config{
				Endpoint: server.Endpoint, Bucket: s3lab.ReadyBucket, Prefix: t.Name(), Region: s3lab.Region, AccessKey: s3lab.AccessKey, SecretKey: s3lab.SecretKey,
			})
			r.finish()
			r.compare(map[string]float64{})
			if keys, err := server.Keys(t.Context(), s3lab.ReadyBucket, t.Name()+"/"); len(keys) < 2 {
				t.Errorf("the bucket holds %q (%v), and so no blob", keys, err)
			}
		})
	}
}

// addBallast makes each cut too large to be inline, so the changes of all the stages go into blobs.
func addBallast(records pipelines.Stream[record]) {
	ballast := operators.NewValue[string]("ballast")
	pipelines.To(operators.Process(operators.KeyBy(records, func(record) bool { return true }), "ballast", operators.Handler[bool, record, record]{
		State: []operators.State{ballast},
		OnRecord: func(c *operators.Context[bool, record], _ record) error {
			ballast.Set(c, strings.Repeat("x", 33<<10))
			return nil
		},
	}), "ballast.out", sink.Discard[record]())
}

//go:build integration

package s3_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testing/lab/crashes"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/sinktest"
)

func TestMain(m *testing.M) {
	crashes.Main(func(address string) sink.Sink[sinktest.Record] {
		endpoint, bucket := path.Split(address)
		config := configFor(strings.TrimSuffix(endpoint, "/"), bucket)
		config.RollAfter, config.RollBytes = 120*time.Millisecond, 40<<10
		return newSink(config, "csv.gz")
	})
	m.Run()
}

func TestWithAServer(t *testing.T) {
	server, err := s3lab.Start(t.Context(), t.TempDir())
	testkit.Must(t, err)
	defer server.Close()
	t.Run("Behaviour", func(t *testing.T) { testBehaviour(t, server) })
	t.Run("Check", func(t *testing.T) {
		for words, spoil := range map[string]func(*rig){
			"aws s3 mb":      func(r *rig) { r.config.Bucket, r.config.Region = "absent", "" },
			"the access key": func(r *rig) { r.config.AccessKey = "stranger" },
			"the secret key": func(r *rig) { r.config.SecretKey += "x" },
			"s3:PutObject":   func(r *rig) { r.config.AccessKey = s3lab.ReaderKey },
		} {
			r := newRig(t, server)
			spoil(r)
			err := r.check()
			filetest.WantPermanent(t, err, words)
			wantNoSecret(t, err)
		}
	})
	t.Run("Crashes", func(t *testing.T) {
		r := newRig(t, server)
		crashes.Run(t, crashes.Target{
			Address: server.Endpoint + "/" + r.config.Bucket, Visible: r.visible,
			Restart: func() { testkit.Must(t, server.Restart(t.Context())) },
		})
	})
}

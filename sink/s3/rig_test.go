package s3_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/s3"
	"github.com/sluice/sluice/sink/sinktest"
)

// A rig is a new bucket.
type rig struct {
	t      *testing.T
	server *s3lab.Server
	config s3.Config
}

func configFor(endpoint, bucket string) s3.Config {
	return s3.Config{Endpoint: endpoint, Bucket: bucket, Prefix: "some/out", Region: s3lab.Region, AccessKey: s3lab.AccessKey, SecretKey: s3lab.SecretKey}
}

func newRig(t *testing.T, server *s3lab.Server) *rig {
	bucket, err := server.NewBucket(t.Context())
	testkit.Must(t, err)
	return &rig{t, server, configFor(server.Endpoint, bucket)}
}

func startFake(t *testing.T, intercept func(http.ResponseWriter, *http.Request) bool) *s3lab.Server {
	server, err := s3lab.StartFake(intercept)
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func newSink(config s3.Config, layout string) sink.Sink[sinktest.Record] {
	l := filetest.Layouts[layout]
	config.Compression = l.Compression
	return s3.New(config, l.Format, l.Folders...)
}

func (r *rig) start(layout string) *filetest.Task {
	return filetest.Start(r.t, newSink(r.config, layout))
}

func (r *rig) check() error {
	return newSink(r.config, "jsonl").Check(r.t.Context(), sink.Job{ID: "job1", New: true})
}

func (r *rig) keys(hidden bool) []string {
	keys, err := r.server.Keys(r.t.Context(), r.config.Bucket, r.config.Prefix+"/")
	testkit.Must(r.t, err)
	return slices.DeleteFunc(keys, func(key string) bool { return filetest.IsHidden(key) != hidden })
}

func (r *rig) visible() (records []sinktest.Record) {
	for _, key := range r.keys(false) {
		data, err := r.server.Read(r.t.Context(), r.config.Bucket, key)
		testkit.Must(r.t, err)
		records = append(records, filetest.Decode(r.t, key, data)...)
	}
	return records
}

// remove deletes the objects whose keys hold a text.
func (r *rig) remove(text string) {
	for _, key := range slices.Concat(r.keys(true), r.keys(false)) {
		if strings.Contains(key, text) {
			testkit.Must(r.t, r.server.Client.RemoveObject(r.t.Context(), r.config.Bucket, key, minio.RemoveObjectOptions{}))
		}
	}
}

func (r *rig) uploads() []minio.ObjectMultipartInfo {
	page, err := r.server.Client.ListMultipartUploads(r.t.Context(), r.config.Bucket, "", "", "", "", 1000)
	testkit.Must(r.t, err)
	return page.Uploads
}

// withoutAWS keeps the credentials of whoever runs the tests out of them.
func withoutAWS(t *testing.T) (credentialsFile string) {
	for _, name := range []string{
		"ACCESS_KEY_ID", "ACCESS_KEY", "SECRET_ACCESS_KEY", "SECRET_KEY", "SESSION_TOKEN", "PROFILE", "WEB_IDENTITY_TOKEN_FILE",
		"CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_AUTHORIZATION_TOKEN", "CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		t.Setenv("AWS_"+name, "")
	}
	credentialsFile = filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_CONFIG_FILE", credentialsFile+".config")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
	return credentialsFile
}

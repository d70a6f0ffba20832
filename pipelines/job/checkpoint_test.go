package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines/job"
)

const copying = "name: copy\nsource: {file: {path: in.jsonl}}\nsink: {stdout: {}}\n"

func TestFaultsInBlobsAndPartitionsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"checkpoint: {store: a.db, blobs: lake/sluice}":                             "takes the form s3://BUCKET/PREFIX",
		`checkpoint: {store: a.db, blobs: "s3://me:${SECRET}@lake"}`:                "credentials go under s3",
		`checkpoint: {store: a.db, blobs: "s3://"}`:                                 "bare name",
		`checkpoint: {store: a.db, blobs: "s3://lake/a/../b"}`:                      "a prefix such as",
		`checkpoint: {store: a.db, blobs: "s3://lake", s3: {secret_key: hunter2}}`:  "part of its credentials",
		`checkpoint: {store: a.db, blobs: "s3://lake", s3: {endpoint: "host:900"}}`: "an endpoint such as",
		`checkpoint: {blobs: "s3://lake"}`:                                          "needs store beside it",
		`checkpoint: {store: "s3://lake"}`:                                          "a bucket goes in blobs",
		"shuffle_partitions: 129":                                                   "at most 128",
		"shuffle_partitions: 0":                                                     "above zero",
	} {
		_, err := load(t, copying+text, "", nil)
		testkit.WantError(t, err, "job.yaml:4:", want)
		if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one fault and no secret, got %v", err)
		}
	}
}

func TestABinaryWithoutS3SaysWhatItLacks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	testkit.Must(t, os.WriteFile(path, []byte(copying+`checkpoint: {store: a.db, blobs: "s3://lake"}`), 0o600))
	_, err := job.Load(path, job.Options{})
	testkit.WantError(t, err, "s3.Blobs()")
}

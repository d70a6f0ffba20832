package cli

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/observe/findings"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

func TestAJobFileKeepsItsBlobsInABucket(t *testing.T) {
	var readOnly atomic.Bool
	server, err := s3lab.StartFake(func(w http.ResponseWriter, r *http.Request) bool {
		refused := readOnly.Load() && r.Method == http.MethodPut
		if refused {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		}
		return refused
	})
	testkit.Must(t, err)
	defer server.Close()
	bucket, err := server.NewBucket(t.Context())
	testkit.Must(t, err)
	broker := embedded(t, rocketmqtest.Config{}, 1).Brokers()[0]
	for shop := range 5000 {
		broker.Append("orders", 0, rocketmqtest.Message{Body: fmt.Appendf(nil, `{"shop":"%d","status":"paid","cents":5,"ts":1700000001000}`, shop*7919)})
	}
	file := writeFile(t, "totals.yaml", fmt.Sprintf(`%s
checkpoint:
  store: totals.db
  blobs: ${BLOBS}
  s3: {endpoint: %q, region: %s, access_key: %s, secret_key: %s}
`, demoJob, server.Endpoint, s3lab.Region, s3lab.AccessKey, s3lab.SecretKey))

	t.Setenv("BLOBS", "s3://absent/sluice")
	doctor(t, file).has(findings.Fault, findings.Store, "aws s3 mb s3://absent")
	t.Setenv("BLOBS", "s3://"+bucket+"/sluice")
	readOnly.Store(true)
	doctor(t, file).has(findings.Fault, findings.Store, "s3:PutObject")
	readOnly.Store(false)
	v := doctor(t, file).has(findings.OK, findings.Store, "can be created").has(findings.OK, findings.Store, "blobs can be written to s3://"+bucket+"/sluice")
	keys, err := server.Keys(t.Context(), bucket, "")
	testkit.Must(t, err)
	if _, err := os.Stat("totals.db"); err == nil || len(keys) > 0 {
		t.Errorf("doctor has left the store's file, or the objects %q", keys)
	}

	run := start(t, "run", file).want(0)
	if got := len(run.lines()); got != 5000 || strings.Contains(v.text+run.stderr.String(), s3lab.SecretKey) {
		t.Errorf("got %d rows, want 5000 and no secret in:\n%s%s", got, v.text, run.stderr.String())
	}
	t.Setenv("BLOBS", "")
	start(t, "run", file).want(exitFailure, "the job keeps its blobs in s3://"+bucket+"/sluice", "savepoint")
	doctor(t, file).has(findings.Fault, findings.Job, "set checkpoint.blobs")
	t.Setenv("BLOBS", "s3://"+bucket+"/elsewhere")
	doctor(t, file).has(findings.Fault, findings.Store, "copy that folder")
	t.Setenv("BLOBS", "s3://absent")
	if v := doctor(t, file); v.Faults != 1 {
		t.Errorf("got %d faults for one missing bucket", v.Faults)
	}
}

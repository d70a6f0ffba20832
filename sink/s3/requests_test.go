package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/s3"
	"github.com/sluice/sluice/sink/sinktest"
)

func refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
	return true
}

// The manual gives these figures.
func TestRequestsADay(t *testing.T) {
	var requests atomic.Int64
	server := startFake(t, func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		return false
	})
	for _, c := range []struct {
		folders         []format.Folder[sinktest.Record]
		requests, files int
	}{{nil, 2448, 144}, {[]format.Folder[sinktest.Record]{filetest.ByParity}, 3024, 288}} {
		r := newRig(t, server)
		task := filetest.Start(t, s3.New(r.config, format.JSONLines[sinktest.Record](), c.folders...))
		if info, _ := task.Sink.Describe(); info.Interval != time.Minute {
			t.Fatalf("the interval is %v", info.Interval)
		}
		requests.Store(0)
		for minute := 1; minute <= 60; minute++ {
			task.Feed(2, "a")
			task.Advance(minute%10 == 0)
		}
		if got, files := 24*int(requests.Load()), 24*len(r.keys(false)); got != c.requests || files != c.files {
			t.Errorf("got %d requests and %d files a day, want %d and %d", got, files, c.requests, c.files)
		}

		for _, open := range []int{0, 1} {
			task.Feed(open, "a")
			task.Advance(false)
			requests.Store(0)
			for range 10 {
				task.Advance(false)
			}
			if requests.Load() > 0 {
				t.Errorf("an idle task with %d open files made %d requests", open, requests.Load())
			}
		}
	}
}

// The commit fails before each of its requests in turn. A reader then takes what is there.
func TestACommitCutShortRepeatsNothingThatWasTaken(t *testing.T) {
	var allowed atomic.Int64
	server := startFake(t, func(w http.ResponseWriter, _ *http.Request) bool {
		return allowed.Add(-1) < 0 && refuse(w, http.StatusForbidden, "AccessDenied")
	})
	for cut := range int64(5) {
		allowed.Store(1000)
		r := newRig(t, server)
		task := r.start("jsonl")
		task.Feed(4, "a")
		task.Save(true)
		allowed.Store(cut)
		if err := task.Commit(); err == nil || errors.Is(err, sink.ErrPermanent) {
			t.Fatalf("a commit cut after %d requests gave %v", cut, err)
		}
		allowed.Store(1000)
		taken := r.visible()
		r.remove("part-")
		testkit.Must(t, task.Restart())
		if rest := r.visible(); len(taken)+len(rest) != 4 {
			t.Errorf("cut after %d requests: got %v and then %v", cut, taken, rest)
		}
	}
}

func TestAnUploadThatIsAbortedBeforeItsCommitStopsTheJob(t *testing.T) {
	r := newRig(t, startFake(t, nil))
	task := r.start("jsonl")
	task.Feed(1, "a")
	task.Save(true)
	u := r.uploads()[0]
	testkit.Must(t, r.server.Client.AbortMultipartUpload(t.Context(), r.config.Bucket, u.Key, u.UploadID))
	filetest.WantPermanent(t, task.Commit(), u.Key, "aborted its upload")
	filetest.WantPermanent(t, task.Restart(), u.Key, "aborted its upload")
}

func TestAnUploadThatExpiresAfterItsCommitWasCutOffStopsTheJob(t *testing.T) {
	var cut atomic.Bool
	r := newRig(t, startFake(t, func(w http.ResponseWriter, request *http.Request) bool {
		return cut.Load() && request.Method == http.MethodPost && request.URL.Query().Has("uploadId") && refuse(w, http.StatusForbidden, "AccessDenied")
	}))
	task := r.start("jsonl")
	task.Feed(1, "a")
	task.Save(true)
	cut.Store(true)
	testkit.WantError(t, task.Commit(), "complete s3://")
	cut.Store(false)
	u := r.uploads()[0]
	testkit.Must(t, r.server.Client.AbortMultipartUpload(t.Context(), r.config.Bucket, u.Key, u.UploadID))
	task.Saved = regexp.MustCompile(`"opened":\d+`).ReplaceAll(task.Saved, fmt.Appendf(nil, `"opened":%d`, time.Now().Add(-24*time.Hour).UnixMilli()))
	filetest.WantPermanent(t, task.Restart(), u.Key, "put any object at that key")
	_, err := r.server.Client.PutObject(t.Context(), r.config.Bucket, u.Key, strings.NewReader("x"), 1, "", "", minio.PutObjectOptions{DisableContentSha256: true})
	testkit.Must(t, err)
	testkit.Must(t, task.Restart())
}

func TestASilentServerTimesOut(t *testing.T) {
	server := startFake(t, func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	r := &rig{t, server, configFor(server.Endpoint, "bucket")}
	r.config.Timeout = 20 * time.Millisecond
	if err := r.check(); err == nil || errors.Is(err, sink.ErrPermanent) {
		t.Errorf("got %v, want an error that may pass", err)
	}
}

package s3_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/internal/connector/acked"
	"github.com/sluice/sluice/internal/testing/lab/s3lab"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/sinktest"
)

func TestWithTheFake(t *testing.T) { testBehaviour(t, startFake(t, nil)) }

// testBehaviour gives each case its own prefix in one bucket, since a bucket is costly to SeaweedFS.
func testBehaviour(t *testing.T, server *s3lab.Server) {
	shared, count := newRig(t, server).config, 0
	next := func(t *testing.T) *rig {
		r := &rig{t, server, shared}
		count++
		r.config.Prefix = fmt.Sprint("case/", count)
		return r
	}
	for layout, rollBytes := range map[string]int64{"jsonl": 0, "csv.gz": 1000, "parquet": 0} {
		t.Run("Conformance/"+layout, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				r := next(t)
				r.config.RollBytes = rollBytes
				return sinktest.Target{Sink: newSink(r.config, layout), Visible: r.visible}
			})
		})
	}
	for name, test := range map[string]func(*testing.T, *rig){
		"LargeFile": largeFile, "TakenFileStaysAway": takenFileStaysAway, "NothingIsLeftBehind": nothingIsLeftBehind,
		"StoreWentBack": storeWentBack, "LostObjects": lostObjects, "HostileFolders": hostileFolders, "WrongPlace": wrongPlace,
		"AbortedUpload": abortedUpload, "Sweep": sweep,
	} {
		t.Run(name, func(t *testing.T) { test(t, next(t)) })
	}
}

func (r *rig) expect(files, records int) {
	r.t.Helper()
	got := r.visible()
	if keys := r.keys(false); len(keys) != files || len(got) != records {
		r.t.Fatalf("got %d records in %v, want %d in %d files", len(got), keys, records, files)
	}
	for i, record := range got {
		if files == 1 && record.Number != i {
			r.t.Fatalf("record %d is in place %d", record.Number, i)
		}
	}
}

// largeFile joins pieces below and above the size of a part.
func largeFile(t *testing.T, r *rig) {
	task := r.start("jsonl")
	for _, count := range []int{1, 9, 1} {
		task.Feed(count, strings.Repeat("x", 1<<20))
		task.Advance(false)
	}
	testkit.Must(t, task.Restart())
	task.Save(true)
	r.expect(0, 0)
	for _, u := range r.uploads() {
		if strings.HasPrefix(u.Key, r.config.Prefix+"/") {
			list, err := r.server.Client.ListObjectParts(t.Context(), r.config.Bucket, u.Key, u.UploadID, 0, 10)
			if err != nil || len(list.ObjectParts) != 2 || list.ObjectParts[0].Size < 5<<20 {
				t.Fatalf("the parts are %+v: %v", list.ObjectParts, err)
			}
		}
	}
	testkit.Must(t, task.Commit())
	r.expect(1, 11)
}

func takenFileStaysAway(t *testing.T, r *rig) {
	task := r.start("csv.gz")
	task.Feed(3, "a")
	task.Save(true)
	frozen, output := task.Writer, sink.Output{Checkpoint: 1, State: task.Saved}
	hidden := r.keys(true)
	listKey := hidden[slices.IndexFunc(hidden, func(key string) bool { return strings.HasSuffix(key, ".drafts") })]
	list, err := r.server.Read(t.Context(), r.config.Bucket, listKey)
	testkit.Must(t, err)
	testkit.Must(t, task.Restart())
	r.expect(1, 3)
	r.remove("part-")
	task.Feed(1, "a")
	task.Advance(true)
	r.remove("part-")
	testkit.Must(t, frozen.Commit(t.Context(), output))
	// With the list back, this is as if the old owner had frozen after reading it.
	_, err = r.server.Client.PutObject(t.Context(), r.config.Bucket, listKey, bytes.NewReader(list), int64(len(list)), "", "", minio.PutObjectOptions{DisableContentSha256: true})
	testkit.Must(t, err)
	testkit.Must(t, frozen.Commit(t.Context(), output))
	testkit.Must(t, task.Restart())
	r.expect(0, 0)
}

func nothingIsLeftBehind(t *testing.T, r *rig) {
	task := r.start("jsonl")
	for _, last := range []bool{true, false, true, false} {
		task.Feed(1, "a")
		task.Advance(last)
		saved := task.Saved
		task.Feed(1, "never saved")
		task.Save(!last)
		task.Saved = saved
		testkit.Must(t, task.Restart())
	}
	task.Advance(true)
	r.expect(3, 4)
	if hidden := r.keys(true); len(hidden) != 2 {
		t.Errorf("got %v, want the job's marker and the task's mark", hidden)
	}
	for _, u := range r.uploads() {
		if strings.HasPrefix(u.Key, r.config.Prefix+"/") {
			t.Errorf("the upload of %s is left", u.Key)
		}
	}
}

func storeWentBack(t *testing.T, r *rig) {
	task := r.start("jsonl")
	task.Feed(1, "a")
	task.Advance(true)
	earlier := task.Saved
	task.Feed(1, "a")
	task.Advance(true)
	task.Saved = earlier
	filetest.WantPermanent(t, task.Restart(), "has gone back")
}

func lostObjects(t *testing.T, r *rig) {
	task := r.start("jsonl")
	for range 2 {
		task.Feed(1, "a")
		task.Advance(false)
	}
	open := task.Saved
	task.Save(true)
	r.remove(".drafts")
	filetest.WantPermanent(t, task.Commit(), ".drafts is missing")
	task.Saved = open
	r.remove("24.staged")
	filetest.WantPermanent(t, task.Restart(), "has 24 bytes, and the checkpoint says 48")
	r.remove(".staged")
	filetest.WantPermanent(t, task.Restart(), ".staged is missing")
}

func abortedUpload(t *testing.T, r *rig) {
	task := r.start("csv.gz")
	task.Feed(3, "a")
	task.Save(true)
	testkit.Must(t, task.Restart()) // which finds the uploads that have waited
	r.expect(1, 3)

	task.Feed(1, "a")
	task.Save(true)
	uploads := r.uploads()
	u := uploads[slices.IndexFunc(uploads, func(u minio.ObjectMultipartInfo) bool { return strings.HasPrefix(u.Key, r.config.Prefix+"/") })]
	testkit.Must(t, r.server.Client.AbortMultipartUpload(t.Context(), r.config.Bucket, u.Key, u.UploadID))
	for range 2 {
		filetest.WantPermanent(t, task.Restart(), u.Key, "aborted its upload")
	}
	_, err := r.server.Client.PutObject(t.Context(), r.config.Bucket, u.Key, strings.NewReader("x"), 1, "", "", minio.PutObjectOptions{DisableContentSha256: true})
	testkit.Must(t, err)
	testkit.Must(t, task.Restart())
}

// sweep is what a job with no checkpoints does about the workers that were killed.
func sweep(t *testing.T, r *rig) {
	killed, otherJob := r.start("csv.gz"), r.start("csv.gz")
	otherJob.Job.ID, otherJob.Job.New = "job12", true
	testkit.Must(t, otherJob.Sink.Check(t.Context(), otherJob.Job))
	testkit.Must(t, otherJob.Restart())
	killed.Feed(1, "a")
	killed.Advance(true)
	for _, task := range []*filetest.Task{killed, otherJob} {
		task.Feed(1, "a")
		task.Save(true)
	}
	left := func() string {
		uploads := slices.DeleteFunc(r.uploads(), func(u minio.ObjectMultipartInfo) bool { return !strings.HasPrefix(u.Key, r.config.Prefix+"/") })
		return fmt.Sprint(len(r.keys(true)), " hidden objects and ", len(uploads), " uploads")
	}
	sweeper := killed.Writer.(acked.Sweeper)
	for _, c := range []struct {
		age  time.Duration
		want string
	}{{time.Hour, "5 hidden objects and 2 uploads"}, {-time.Hour, "3 hidden objects and 1 uploads"}} {
		testkit.Must(t, sweeper.Sweep(t.Context(), time.Now().Add(-c.age)))
		if left() != c.want {
			t.Errorf("sweeping what is %v old left %s, want %s", c.age, left(), c.want)
		}
	}
	testkit.Must(t, otherJob.Commit())
	r.expect(2, 2)
}

func hostileFolders(t *testing.T, r *rig) {
	task := r.start("parquet")
	values := []string{"..", "../../x", "/", "", ".x", "a/_b", "a\r\nx-amz-acl: public-read", "%2F", "a+b c?d#e&f<", "店"}
	for _, value := range values {
		task.Feed(1, value)
	}
	task.Advance(true)
	r.expect(len(values), len(values))
	for _, key := range r.keys(false) {
		if rest, ok := strings.CutPrefix(key, r.config.Prefix+"/of="); !ok || strings.Count(rest, "/") != 1 {
			t.Errorf("got the key %q", key)
		}
	}
}

func wrongPlace(t *testing.T, r *rig) {
	task := r.start("jsonl")
	r.config.Prefix += "/other"
	task.Sink = newSink(r.config, "jsonl")
	filetest.WantPermanent(t, task.Sink.Check(t.Context(), task.Job), "same bucket and prefix")
	filetest.WantPermanent(t, task.Restart(), "same bucket and prefix")
}

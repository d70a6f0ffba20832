package file_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
)

func expectPermanent(t *testing.T, err error, words string) {
	t.Helper()
	if !errors.Is(err, sink.ErrPermanent) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a permanent error that says %q", err, words)
	}
}

func TestOldOpenFileStaysUntilACheckpointReplacesIt(t *testing.T) {
	r := newRig(t, file.Config{})
	r.stage(1)
	r.checkpoint(false)
	r.stage(2)
	_, err := r.writer.Prepare(t.Context(), false)
	testkit.Must(t, err)

	testkit.Must(t, r.restart())
	r.expect(staged, "1\n2\n", "1\n")
	testkit.Must(t, r.restart())
	r.stage(3)
	r.save(false)
	r.expect(staged, "1\n2\n", "1\n3\n")
	testkit.Must(t, r.commit())
	r.expect(staged, "1\n3\n")
}

func TestCloseRemovesOnlyWhatNoCheckpointCanName(t *testing.T) {
	r := newRig(t, file.Config{RollBytes: 1})
	r.stage(1)
	r.save(false)
	r.stage(2, 3)
	testkit.Must(t, r.writer.Close())
	r.expect(staged, "1\n")
}

func TestPublishedFileMayBeTakenAway(t *testing.T) {
	r := newRig(t, file.Config{})
	r.stage(1)
	r.checkpoint(true)
	testkit.Must(t, os.Remove(glob(t, r.folder, published)[0]))
	testkit.Must(t, r.restart())
	r.checkpoint(true)
	r.expect(published)
}

func TestLostStagedFile(t *testing.T) {
	cut := func(path string) error { return os.Truncate(path, 3) }
	for name, c := range map[string]struct {
		closed bool
		harm   func(string) error
		words  string
	}{
		"missing open": {false, os.Remove, "is missing"},
		"short open":   {false, cut, "has 3 bytes, and the checkpoint says 4"},
		"short closed": {true, cut, "has 3 bytes, and the checkpoint says 4"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, file.Config{})
			r.stage(1, 2)
			r.save(c.closed)
			testkit.Must(t, c.harm(glob(t, r.folder, staged)[0]))
			expectPermanent(t, r.restart(), c.words)
			r.expect(published)
		})
	}
}

func TestDeletedOpenFileIsNeverSavedAsClosed(t *testing.T) {
	r := newRig(t, file.Config{})
	r.stage(1)
	r.checkpoint(false)
	testkit.Must(t, os.Remove(glob(t, r.folder, staged)[0]))
	prepared, err := r.writer.Prepare(t.Context(), true)
	testkit.Must(t, err)
	if prepared.Sync(t.Context()) == nil {
		t.Fatal("Sync vouched for a deleted file")
	}
}

func TestPublishingNeverOverwrites(t *testing.T) {
	r := newRig(t, file.Config{})
	r.stage(1)
	r.save(true)
	name := strings.NewReplacer(".sluice-", "part-", ".staged", ".jsonl").Replace(filepath.Base(glob(t, r.folder, staged)[0]))
	testkit.Must(t, os.WriteFile(filepath.Join(r.folder, name), []byte("theirs"), 0o600))
	expectPermanent(t, r.commit(), "exists already")
	r.expect(published, "theirs")
	r.expect(staged, "1\n")
}

func TestStoreThatWentBack(t *testing.T) {
	for name, last := range map[string]bool{"staged": false, "published": true} {
		t.Run("lost epoch, "+name, func(t *testing.T) {
			r := newRig(t, file.Config{})
			r.stage(1)
			r.checkpoint(last)
			r.task.Epoch, r.saved = 0, nil
			expectPermanent(t, r.restart(), "has gone back")
			r.expect("*job1-*", "1\n")
		})
	}
	t.Run("lost checkpoint", func(t *testing.T) {
		r := newRig(t, file.Config{RollBytes: 1})
		r.stage(1)
		r.checkpoint(false)
		earlier := r.saved
		r.stage(2)
		r.checkpoint(false)
		r.saved = earlier
		expectPermanent(t, r.restart(), "has gone back")
	})
}

func TestWrongFolder(t *testing.T) {
	r := newRig(t, file.Config{})
	r.stage(1)
	r.save(true)
	testkit.Must(t, os.RemoveAll(r.folder))
	r.task.Job.New = false
	const words = "same shared folder"
	expectPermanent(t, r.sink.Check(t.Context(), r.task.Job), words)
	testkit.Must(t, os.Mkdir(r.folder, 0o700))
	expectPermanent(t, r.sink.Check(t.Context(), r.task.Job), words)
	expectPermanent(t, r.commit(), words)
	expectPermanent(t, r.restart(), words)
}

func TestPathIsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.jsonl")
	testkit.Must(t, os.WriteFile(path, nil, 0o600))
	expectPermanent(t, file.JSONLines[int](file.Config{Path: path}).Check(t.Context(), sink.Job{ID: "a", New: true}), "must be a folder")
}

func TestForeignState(t *testing.T) {
	r := newRig(t, file.Config{})
	for state, words := range map[string]string{"\x01\x02": "not saved by a file sink", `{"version":2}`: "format 2"} {
		r.saved = []byte(state)
		expectPermanent(t, r.restart(), words)
	}
}

package file_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/file"
	"github.com/sluice/sluice/sink/format"
	"github.com/sluice/sluice/sink/internal/filetest"
	"github.com/sluice/sluice/sink/sinktest"
)

func newSink(config file.Config, layout string) sink.Sink[sinktest.Record] {
	l := filetest.Layouts[layout]
	config.Compression = l.Compression
	return file.New(config, l.Format, l.Folders...)
}

func visibleFiles(t *testing.T, folder string) (names []string) {
	t.Helper()
	testkit.Must(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && filetest.IsHidden(name)
		if err == nil && hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && !hidden && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func visible(t *testing.T, folder string) (records []sinktest.Record) {
	t.Helper()
	for _, name := range visibleFiles(t, folder) {
		data, err := os.ReadFile(filepath.Join(folder, name))
		testkit.Must(t, err)
		records = append(records, filetest.Decode(t, name, data)...)
	}
	return records
}

func numbers(t *testing.T, folder string) (list []int) {
	for _, record := range visible(t, folder) {
		list = append(list, record.Number)
	}
	return list
}

func TestConformance(t *testing.T) {
	cases := map[string]int64{"jsonl": 0, "jsonl,100": 100, "txt.zst": 0, "csv.gz": 0, "parquet": 0, "csv.gz,1000": 1000}
	testkit.Together(t, cases, func(t *testing.T, rollBytes int64) {
		layout, _, _ := strings.Cut(path.Base(t.Name()), ",")
		sinktest.Run(t, func(t *testing.T) sinktest.Target {
			folder := filepath.Join(t.TempDir(), "new", "folder")
			return sinktest.Target{Sink: newSink(file.Config{Path: folder, RollBytes: rollBytes}, layout), Visible: func() []sinktest.Record { return visible(t, folder) }}
		})
	})
}

func byParity(t *testing.T, config file.Config) (*filetest.Task, string) {
	config.Path = t.TempDir()
	return filetest.Start(t, file.New(config, filetest.Layouts["csv.gz"].Format, filetest.ByParity)), config.Path
}

func TestAFileSpansCheckpointsAndOwners(t *testing.T) {
	for name := range filetest.Layouts {
		folder := t.TempDir()
		task := filetest.Start(t, newSink(file.Config{Path: folder}, name))
		for range 3 {
			task.Feed(2, "a")
			task.Advance(false)
			testkit.Must(t, task.Restart())
		}
		task.Advance(true)
		names := visibleFiles(t, folder)
		if got := numbers(t, folder); len(names) != 1 || !strings.HasSuffix(names[0], "."+name) || !slices.Equal(got, []int{0, 1, 2, 3, 4, 5}) {
			t.Errorf("%s: got %v in %v", name, got, names)
		}
	}
}

func TestFoldersRollTogetherAndLeaveOneMark(t *testing.T) {
	task, folder := byParity(t, file.Config{RollBytes: 100})
	for range 4 {
		task.Feed(15, "a")
		task.Advance(false)
	}
	task.Advance(true)
	var want []int
	for i := range 60 {
		want = append(want, i%30*2+i/30)
	}
	if got, files := numbers(t, folder), visibleFiles(t, folder); !slices.Equal(got, want) || len(files) < 6 {
		t.Errorf("got %v in %v", got, files)
	}
	if hidden := glob(t, folder, ".*"); len(hidden) != 2 {
		t.Errorf("got %v, want the job's marker and the task's mark", hidden)
	}
}

func TestManyFoldersNeedFewOpenFilesAndLittleState(t *testing.T) {
	folder := t.TempDir()
	many := format.ByField("n", func(r sinktest.Record) (string, error) { return strconv.Itoa(r.Number % 200), nil })
	task := filetest.Start(t, file.New(file.Config{Path: folder}, format.JSONLines[sinktest.Record](), many))
	task.Feed(20_000, strings.Repeat("x", 100)) // more than is sorted in memory
	task.Save(false)
	if len(task.Saved) > 200 || len(glob(t, folder, "*")) != 2 {
		t.Errorf("the state is %s, and the files are %v", task.Saved, glob(t, folder, "*"))
	}
	testkit.Must(t, task.Restart())
	task.Advance(true)
	files := visibleFiles(t, folder)
	if len(files) != 200 {
		t.Fatalf("got %d files", len(files))
	}
	for n := range 200 {
		got := numbers(t, filepath.Join(folder, fmt.Sprint("n=", n)))
		if len(got) != 100 || !slices.IsSorted(got) || slices.ContainsFunc(got, func(number int) bool { return number%200 != n }) {
			t.Fatalf("folder %d holds %v", n, got)
		}
	}
}

func TestNoValueLeavesItsFolderOrHides(t *testing.T) {
	top := t.TempDir()
	folder := filepath.Join(top, "a", "out")
	task := filetest.Start(t, newSink(file.Config{Path: folder}, "parquet"))
	values := []string{"..", ".", "../..", "/../../x", `..\x`, "", ".x", "_x", "a/.b", "a\x00", "a\n", "%2F", "店"}
	for _, value := range values {
		task.Feed(1, value)
	}
	task.Advance(true)
	if all, inside := visibleFiles(t, top), glob(t, folder, "of=*/part-*.parquet"); len(all) != len(values) || len(inside) != len(values) {
		t.Errorf("got %q", all)
	}
}

func TestAHalfPublishedRollRepeatsNothingThatWasTaken(t *testing.T) {
	task, folder := byParity(t, file.Config{})
	task.Feed(4, "a")
	task.Save(true)
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "odd=1"), nil, 0o600))
	testkit.WantError(t, task.Commit(), "odd=1")
	testkit.Must(t, os.Remove(filepath.Join(folder, "odd=1")))
	taken := numbers(t, folder)
	testkit.Must(t, os.RemoveAll(filepath.Join(folder, "odd=0")))

	testkit.Must(t, task.Restart())
	if got := slices.Concat(taken, numbers(t, folder)); !slices.Equal(got, []int{0, 2, 1, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestAMarkShowsThatTheStoreWentBack(t *testing.T) {
	task, _ := byParity(t, file.Config{})
	task.Feed(1, "a")
	task.Advance(true)
	earlier := task.Saved
	task.Feed(1, "a")
	task.Advance(true)
	task.Saved = earlier
	expectPermanent(t, task.Restart(), "has gone back")
}

func TestTheFormatChangesOnlyAfterACleanStop(t *testing.T) {
	config := file.Config{Path: t.TempDir()}
	task := filetest.Start(t, newSink(config, "jsonl"))
	task.Feed(1, "a")
	task.Advance(false)
	task.Sink = newSink(config, "parquet")
	expectPermanent(t, task.Restart(), "earlier settings")

	task.Sink = newSink(config, "jsonl")
	testkit.Must(t, task.Restart())
	task.Advance(true)
	task.Advance(true)
	task.Sink = newSink(config, "parquet")
	testkit.Must(t, task.Restart())
	task.Feed(1, "a")
	task.Advance(true)
	if got := numbers(t, config.Path); len(got) != 2 {
		t.Errorf("got %v", got)
	}
}

func TestADamagedLogIsNotPublished(t *testing.T) {
	task, folder := byParity(t, file.Config{})
	task.Feed(4, "a")
	task.Advance(false)
	testkit.Must(t, os.WriteFile(glob(t, folder, staged)[0], make([]byte, 1000), 0o600))
	testkit.Must(t, task.Restart())
	prepared, err := task.Writer.Prepare(t.Context(), true)
	testkit.Must(t, err)
	expectPermanent(t, prepared.Sync(t.Context()), "is damaged")
}

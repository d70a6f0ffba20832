package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/checkpoint/memory"
	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// inFolder moves the test into a new folder with files, given as names and contents.
func inFolder(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	write(t, files...)
}

func write(t *testing.T, files ...string) {
	for pair := range slices.Chunk(files, 2) {
		testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(pair[0]), 0o700), os.WriteFile(pair[0], []byte(pair[1]), 0o600)))
	}
}

// A job prints its records as JSON. Its runs share their store, their output and their log.
type job[T any] struct {
	config   pipelines.Config
	step     func(T) error
	letters  sink.Sink[pipelines.DeadLetter]
	out, log testkit.Log
}

func newJob[T any]() *job[T] { return &job[T]{config: pipelines.Config{Store: memory.New()}} }

func (j *job[T]) build(from source.Source[T]) *pipelines.Pipeline {
	j.config.Name, j.config.Logger = "test", j.log.Logger()
	p := pipelines.New(j.config)
	stepped := operators.Map(pipelines.From(p, "in", from), "step", func(value T) (T, error) {
		if j.step == nil {
			return value, nil
		}
		return value, j.step(value)
	})
	pipelines.To(stepped, "out", stdout.NewWriter(&j.out, codec.JSON[T]()))
	if j.letters != nil {
		pipelines.DeadLetters(p, "dead", j.letters)
	}
	return p
}

func (j *job[T]) run(t *testing.T, from source.Source[T]) error {
	return j.build(from).Run(t.Context())
}

func (j *job[T]) want(t *testing.T, lines ...string) {
	t.Helper()
	if got, want := strings.TrimSuffix(j.out.String(), "\n"), strings.Join(lines, "\n"); got != want {
		t.Errorf("got\n%.500s\nwant\n%.500s", got, want)
	}
}

func numbers(path string) source.Source[int] {
	return file.Lines(file.Config{Path: path}, codec.JSON[int]())
}

func failAt(bad int) func(int) error {
	return func(n int) error {
		if n == bad {
			return errors.New("unlucky")
		}
		return nil
	}
}

func counting(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprint(n))
	}
	return lines
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	for _, text := range []string{"a\nb\n", "a\nb", "\uFEFFa\r\nb\r\n", "\n \t\r\na\n\n\nb\n\n", "\xff\xfea\x00\r\x00\n\x00b\x00"} {
		inFolder(t, "in", text)
		j := newJob[string]()
		testkit.Must(t, j.run(t, file.Lines(file.Config{Path: "in", MaxLineBytes: 2}, codec.String())))
		j.want(t, `"a"`, `"b"`)
	}
}

func TestWhatAPathMatches(t *testing.T) {
	inFolder(t, "in/b", "2", "in/a", "1", "in/empty", "", "in/.hidden", "3", "in/folder/c", "4", "in/.staged/d", "5", "odd[1]", "6")
	for path, want := range map[string][]string{"in/*": {"1", "2"}, "./in/*/*": {"4"}, "in/.h*": {"3"}, "in/.staged/*": {"5"}, "odd[1]": {"6"}, "in/empty": nil} {
		j := newJob[int]()
		testkit.Must(t, j.run(t, numbers(path)))
		j.want(t, want...)
	}
	for path, want := range map[string]string{
		"in/*.csv": "no file matches in/*.csv", "typo": "no file matches typo", "in": "is a folder", "in/**": "not supported",
		"in/[": "malformed", "": "the path is empty", os.DevNull: "a pipe or a device",
	} {
		testkit.WantError(t, newJob[int]().run(t, numbers(path)), want)
	}
}

func TestThousandsOfFilesAreOneTaskWithOneDescriptor(t *testing.T) {
	inFolder(t)
	for n := range 2000 {
		write(t, fmt.Sprintf("%04d", n), fmt.Sprint(n))
	}
	before, _ := os.ReadDir("/dev/fd")
	j := newJob[int]()
	j.step = func(int) error {
		if now, _ := os.ReadDir("/dev/fd"); len(now) > len(before)+10 {
			return fmt.Errorf("%d descriptors are open", len(now))
		}
		return nil
	}
	testkit.Must(t, j.run(t, numbers("*")))
	j.want(t, counting(0, 2000)...)
	if !j.log.Has("queues=1 ") {
		t.Error(j.log.String())
	}
}

func TestErrorsAndDeadLettersNameFileAndLine(t *testing.T) {
	inFolder(t, "a", "1\n", "b", "\n2\n13\r\n\noops\r\n3")
	j := newJob[int]()
	testkit.WantError(t, j.run(t, numbers("*")), `stage "in": b, line 5: not valid JSON`)

	j = newJob[int]()
	j.step = failAt(13)
	testkit.WantError(t, j.run(t, numbers("*")), `stage "step": b, line 3: unlucky`)

	var letters testkit.Log
	j.letters = stdout.NewWriter(&letters, codec.JSON[pipelines.DeadLetter]())
	testkit.Must(t, j.run(t, numbers("*")))
	j.want(t, "1", "2", "3")
	testkit.WantError(t, errors.New(letters.String()+j.log.String()), `"queue":"b","queue_id":"b","offset":3,"record":"13","body":"13"`, `"offset":5,"record":"","body":"oops"`, "file=b line=3")
}

func TestAJobResumesAtEveryKindOfPlace(t *testing.T) {
	inFolder(t, "a", strings.Join(counting(0, 3000), "\n"), "b", "\n"+strings.Join(counting(3000, 3010), "\r\n\r\n"))
	j := newJob[int]()
	for _, stop := range []int{0, 1, 1023, 1024, 2047, 2999, 3000, 3001, 3009} {
		j.step = failAt(stop)
		testkit.WantError(t, j.run(t, numbers("*")), "unlucky")
		j.want(t, counting(0, stop)...)
	}
	j.step = nil
	testkit.Must(t, errors.Join(j.run(t, numbers("*")), j.run(t, numbers("*"))))
	j.want(t, counting(0, 3010)...)
}

func TestOnlyWhatTheJobHasReadOfItsFileMustStay(t *testing.T) {
	inFolder(t, "a", "1", "b", "2\n3\noops\n5\n", "c", "6")
	j := newJob[int]()
	testkit.WantError(t, j.run(t, numbers("*")), "b, line 3")
	for _, text := range []string{"2\n9\n4\n5\n", "2\n", "", "0\n2\n3\n4\n5\n"} {
		write(t, "b", text)
		testkit.WantError(t, j.run(t, numbers("*")), "b has changed before line 3")
	}
	testkit.Must(t, errors.Join(os.Remove("a"), os.Remove("b")))
	testkit.WantError(t, j.run(t, numbers("*")), "b is gone")

	write(t, "b", "\uFEFF2\r\n3\r\n4\r\n5", "added", "9")
	testkit.Must(t, j.run(t, numbers("*")))
	j.want(t, counting(1, 7)...)
	if !j.log.Has("first=added") {
		t.Error("the log does not name the file that was not read")
	}
}

func TestAFileRewrittenWhileItIsReadIsNoticed(t *testing.T) {
	inFolder(t, "a", strings.Repeat("1\n", 50_000))
	j, rewrite := newJob[int](), sync.OnceValue(func() error { return os.WriteFile("a", []byte(strings.Repeat("2\n", 50_001)), 0o600) })
	j.step = func(int) error { return rewrite() }
	testkit.WantError(t, j.run(t, numbers("a")), "a has changed")
}

func TestALongLineIsRefusedWithoutReadingItAll(t *testing.T) {
	inFolder(t, "huge", "1\n", "long", "1\n"+strings.Repeat("2", 100_000)+"\n3\n1234\n123\r\n")
	testkit.Must(t, os.Truncate("huge", 1<<36))
	testkit.WantError(t, newJob[int]().run(t, numbers("huge")), "huge, line 2: it is longer than the limit of 4194304 bytes")

	j, long := newJob[int](), file.Lines(file.Config{Path: "long", MaxLineBytes: 3}, codec.JSON[int]())
	j.config.SkipBadRecords = true
	testkit.Must(t, j.run(t, long))
	j.want(t, "1", "3", "123")
}

// readerOf starts a source's reader as a new job does.
func readerOf[T any](t *testing.T, from source.Source[T]) source.Reader[T] {
	conn, err := from.Open(t.Context(), source.Job{Logger: new(testkit.Log).Logger()})
	testkit.Must(t, err)
	splits, err := conn.Plan(t.Context(), false)
	testkit.Must(t, err)
	r, err := conn.Read(t.Context(), splits[0], splits[0].Start)
	if verifier, ok := r.(source.Verifier); ok {
		err = verifier.Verify(t.Context(), 0)
	}
	testkit.Must(t, err)
	t.Cleanup(func() { _, _ = r.Close(context.Background()), conn.Close() })
	return r
}

func TestLagIsAboutTheLinesThatAreLeft(t *testing.T) {
	inFolder(t, "a", strings.Repeat("1\n", 2000), "b", strings.Repeat("1\n", 3000))
	r := readerOf(t, numbers("*"))
	var batch source.Batch[int]
	testkit.Must(t, r.Next(t.Context(), &batch))
	if lag := r.Status().End - batch.Next; int(lag) != 5000-len(batch.Values) {
		t.Errorf("the lag is %d after %d records", lag, len(batch.Values))
	}
}

func fromStdin(in io.Reader) source.Source[int] {
	return file.Lines(file.Config{Path: "-", Stdin: in}, codec.JSON[int]())
}

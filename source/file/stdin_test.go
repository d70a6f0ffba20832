package file_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

func TestEachRunOnStdinIsANewJob(t *testing.T) {
	inFolder(t)
	j, used := new(job[int]), fromStdin(strings.NewReader("1\n2\n"))
	testkit.Must(t, errors.Join(j.run(t, used), j.run(t, fromStdin(strings.NewReader("1\n2\n3"))), j.run(t, fromStdin(strings.NewReader("")))))
	j.want(t, "1", "2", "1", "2", "3")
	if left, _ := os.ReadDir("."); len(left) > 0 || j.log.Has("WARN") {
		t.Errorf("the runs left %v and logged %s", left, j.log.String())
	}
	testkit.WantError(t, j.run(t, used), "an earlier run")
}

func TestStdinRefusesWhatItCannotKeep(t *testing.T) {
	empty := fromStdin(strings.NewReader(""))
	testkit.WantError(t, newJob[int]().run(t, empty), "standard input cannot be read again", "a checkpoint store")
	testkit.WantError(t, (&job[int]{config: pipelines.Config{Delivery: pipelines.ExactlyOnce}}).run(t, empty), "cannot have delivery exactly_once")
	p := new(job[int]).build(empty)
	pipelines.From(p, "other", numbers("a"))
	testkit.WantError(t, p.Validate(), "another source")
}

// The task goes back to its checkpoint to save what precedes a bad record.
func TestStdinIsReplayedWithinARun(t *testing.T) {
	j := &job[int]{step: failAt(2500)}
	testkit.WantError(t, j.run(t, fromStdin(strings.NewReader(strings.Join(counting(0, 3000), "\n")))), "standard input, line 2501: unlucky", "lacks the lines from 2501 on")
	j.want(t, counting(0, 2500)...)
}

func TestAnOpenPipeIsReadAsItComesAndDoesNotHoldUpAStop(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	j := &job[int]{config: pipelines.Config{Interval: 10 * time.Millisecond}}
	run := testkit.Start(t, j.build(fromStdin(in)).Run)
	_, err := io.WriteString(out, "11\n22\n3")
	testkit.Must(t, err)
	testkit.Await(t, "the whole lines are out", func() bool { return j.out.Has("22") })
	testkit.Must(t, run.Stop())
	j.want(t, "11", "22")
}

func TestABrokenPipeIsNoEnd(t *testing.T) {
	in, out := io.Pipe()
	out.CloseWithError(errors.New("broken"))
	testkit.WantError(t, new(job[int]).run(t, fromStdin(in)), "broken")
}

func TestASilentPipeLetsTimeGoOn(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		defer out.Close()
		var batch source.Batch[int]
		if err := readerOf(t, fromStdin(in)).Next(t.Context(), &batch); err != nil || !batch.Drained.Equal(time.Now()) {
			t.Errorf("got %+v and %v", batch, err)
		}
	})
}

// endless gives lines of the length of each read.
type endless struct{ read atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	e.read.Add(int64(len(p)))
	return copy(p, strings.Repeat("x", len(p)-1)+"\n"), nil
}

func TestStdinWaitsForACheckpointAtItsBound(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		in := new(endless)
		r := readerOf(t, file.Lines(file.Config{Path: "-", Stdin: in}, codec.Bytes()))
		synctest.Wait()
		held := in.read.Load()
		var batch source.Batch[[]byte]
		testkit.Must(t, r.Next(t.Context(), &batch))
		r.Commit(batch.Next)
		synctest.Wait()
		if held > 64<<20 || in.read.Load() == held || in.read.Load() > held+2<<20 {
			t.Errorf("%d bytes were read before the checkpoint, and %d after it", held, in.read.Load()-held)
		}
	})
}

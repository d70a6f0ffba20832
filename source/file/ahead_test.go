package file_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/testing/bubble"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/pipelines"
	"github.com/sluice/sluice/sink/stdout"
	"github.com/sluice/sluice/source"
	"github.com/sluice/sluice/source/file"
)

// watched is the codec of numbers, which shows each to a function.
type watched func(n int)

func (w watched) Decode(data []byte, n *int) (err error) {
	*n, err = strconv.Atoi(string(data))
	w(*n)
	return err
}

func (watched) Encode(dst []byte, _ int) ([]byte, error) { return dst, errors.ErrUnsupported }

func TestLinesAreDecodedSideBySideAndKeepTheirOrder(t *testing.T) {
	text := strings.Join(counting(0, 20_000), "\n")
	inFolder(t, "a", text)
	// The earlier line cannot be decoded until the later one is.
	later := make(chan struct{})
	release := sync.OnceFunc(func() { close(later) })
	j := newJob[int]()
	testkit.Must(t, j.run(t, file.Lines(file.Config{Path: "a"}, watched(func(n int) {
		switch n {
		case 1500:
			<-later
		case 2500:
			release()
		}
	}))))
	j.want(t, counting(0, 20_000)...)

	for _, config := range []file.Config{{Path: "a"}, {Path: "-", Stdin: strings.NewReader(text)}} {
		var letters testkit.Log
		j = new(job[int])
		if config.Stdin == nil {
			j = newJob[int]()
		}
		j.letters = stdout.NewWriter(&letters, codec.JSON[pipelines.DeadLetter]())
		testkit.Must(t, j.run(t, file.Lines(config, watched(func(n int) {
			if n == 7000 {
				panic("unlucky")
			}
		}))))
		j.want(t, append(counting(0, 7000), counting(7001, 20_000)...)...)
		testkit.WantError(t, errors.New(letters.String()), `"offset":7001`, `"body":"7000"`, "ahead_test.go", "unlucky")
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	inFolder(t, "a", strings.Repeat("1\n", 100_000))
	bubble.Test(t, func(t *testing.T) {
		var decoded atomic.Int64
		r := readerOf(t, file.Lines(file.Config{Path: "a"}, watched(func(int) { decoded.Add(1) })))
		var batch source.Batch[int]
		testkit.Must(t, r.Next(t.Context(), &batch))
		synctest.Wait()
		if ahead := int(decoded.Load()) - len(batch.Values); ahead == 0 || ahead > 16*len(batch.Values) {
			t.Errorf("%d records were decoded beyond a batch of %d", ahead, len(batch.Values))
		}
	})
}

func TestRowsAreConvertedInTurnUnlessTheFunctionIsConcurrent(t *testing.T) {
	inFolder(t, "a", "n\n"+strings.Repeat("x\n", 10_000))
	next := 0
	j := newJob[int]()
	j.step = func(n int) error { // The race detector sees a conversion that runs beside the job's steps.
		if n >= next {
			return fmt.Errorf("%d came before it was counted", n)
		}
		return nil
	}
	testkit.Must(t, j.run(t, file.Rows(file.Config{Path: "a"}, func([]string) (func([]string, *int) error, error) {
		return func(_ []string, n *int) error {
			*n, next = next, next+1
			return nil
		}, nil
	})))
	j.want(t, counting(0, 10_000)...)
}

// Saved checkpoints hold these, so they must never change.
func TestOffsetsAndDigestsKeepTheirForm(t *testing.T) {
	inFolder(t, "a.csv", "\uFEFFa,b\r\n\n1,\"x\r\ny\"\n2,z")
	r := readerOf(t, table(0))
	var batch source.Batch[row]
	testkit.Must(t, r.Next(t.Context(), &batch))
	want := 1<<32 | uint64(crc32.Checksum([]byte("a,b\n\n1,\"x\ny\"\n"), crc32.MakeTable(crc32.Castagnoli)))
	verifier := r.(source.Verifier)
	if fmt.Sprint(batch.Offsets) != "[3 5]" || batch.Next != 1<<40 || verifier.Digest(3) != 0 || verifier.Digest(5) != want {
		t.Errorf("got the offsets %v and %d, and the digests %x and %x", batch.Offsets, batch.Next, verifier.Digest(3), verifier.Digest(5))
	}
}

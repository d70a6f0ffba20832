package pipelines_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/checkpoint/file"
	"github.com/sluice/sluice/internal/testing/fakes"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

var newFormat = flag.String("new-format", "", "a file in testdata to write the store of a new format version to")

func printed[T any](results pipelines.Stream[T], name string) pipelines.Stream[string] {
	return operators.Map(results, "print "+name, func(result T) (string, error) { return fmt.Sprint(name, " ", result), nil })
}

func keepEverything() operators.Handler[string, event, string] {
	sum, recent, keys := operators.NewValue[int]("sum"), operators.NewList[int]("recent").Expiring(time.Minute), operators.NewMap[int, string]("keys")
	report := func(c *operators.Context[string, string]) error {
		total, _ := sum.Get(c)
		c.Emit(fmt.Sprint(total, slices.Collect(recent.All(c)), maps.Collect(keys.All(c))))
		return nil
	}
	return operators.Handler[string, event, string]{
		State: []operators.State{sum, recent, keys},
		OnRecord: func(c *operators.Context[string, string], e event) error {
			total, _ := sum.Get(c)
			sum.Set(c, total+e.N)
			recent.Append(c, e.N)
			keys.Set(c, e.N, e.Key)
			c.SetTimer(c.Time().Add(20 * time.Second))
			c.SetClockTimer(time.Now().Truncate(time.Hour).Add(time.Duration(30+e.N) * time.Second))
			return nil
		},
		OnTimer: report, OnClock: report,
	}
}

// goOnlyState has the kinds of state that the stored job of package cli lacks. Its names and types may not change.
func goOnlyState(out *fakes.Table[string], toTable *fakes.Wire) wiring {
	return func(events pipelines.Stream[event], _ *fakes.Wire) {
		even, odd := operators.Branch(events, "even", func(e event) (bool, error) { return e.N%2 == 0, nil })
		all, left, right := operators.KeyBy(events, keyOf), operators.KeyBy(even, keyOf), operators.KeyBy(odd, keyOf)
		windowed := operators.Map(operators.WindowJoin(left, right, "window join", operators.Inner, operators.Tumbling(time.Minute)), "pairs",
			func(w operators.Windowed[string, operators.Joined[event, event]]) (operators.Joined[event, event], error) {
				return w.Value, nil
			})
		pipelines.To(operators.Union("all",
			printed(events, "copy"),
			printed(operators.Process(all.InTimeOrder(), "keep", keepEverything()), "kept"),
			printed(windowed, "windowed"),
			printed(operators.LatestJoin(left, right, "latest join", operators.Left), "latest"),
			printed(operators.Batch(all, "batch", 100, 30*time.Second), "batched"),
		), "out", out.Via(toTable))
	}
}

func (f *fixture) feedNumbers(from, to int) {
	for n := from; n < to; n++ {
		f.topic.Append(0, event{Key: []string{"a", "店"}[n/2%2], At: int64(n) * 400, N: n})
	}
}

const firstHalf = 8

// rowsFrom runs the input to its end. The events that the store holds already are spoilt in the topic.
func rowsFrom(t *testing.T, store string, held int, memory int64) (rows []string) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		var out fakes.Table[string]
		f.config.Store, f.config.StateMemory, f.config.StatePath = file.New(store), memory, t.TempDir()
		f.topic.Append(0, slices.Repeat([]event{{Key: "read again"}}, held)...)
		if held > 0 { // so that what it converts is saved and restored too
			f.runFor(time.Millisecond, goOnlyState(&out, nil))
		}
		f.feedNumbers(held, 14)
		f.topic.Append(0, event{Key: "end", At: 61_100, N: 14})
		f.runFor(time.Minute, goOnlyState(&out, nil))
		rows = slices.Sorted(slices.Values(out.Rows()))
	})
	return rows
}

// storeFirstHalf never reaches its table, so that the checkpoint holds an outbox too.
func storeFirstHalf(t *testing.T, store string) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		var toTable fakes.Wire
		toTable.Cut()
		f.config.Store, f.config.Interval = file.New(store), time.Second
		f.feedNumbers(0, firstHalf)
		w := f.start(goOnlyState(new(fakes.Table[string]), &toTable))
		elapse(2 * time.Second)
		_ = w.run.Stop() // it gives up the commit
	})
}

func TestTheStateOfGoJobsStillOpensFromEveryFormatVersion(t *testing.T) {
	if *newFormat != "" {
		storeFirstHalf(t, *newFormat)
	}
	want := rowsFrom(t, filepath.Join(t.TempDir(), "unbroken.db"), 0, 0)
	stores, _ := filepath.Glob("testdata/format*.db")
	if len(stores) == 0 || len(want) == 0 {
		t.Fatal("there are no stored files, or no rows")
	}
	for _, store := range stores {
		for _, memory := range []int64{0, 1} {
			folder := t.TempDir()
			testkit.Must(t, os.CopyFS(folder, os.DirFS("testdata")))
			if got := rowsFrom(t, filepath.Join(folder, filepath.Base(store)), firstHalf, memory); !slices.Equal(got, want) {
				t.Errorf("%s gives\n%s\nand an unbroken run\n%s", store, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	}
}

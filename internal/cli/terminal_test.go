//go:build unix

package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	"github.com/sluice/sluice/internal/engine/admin"
	"github.com/sluice/sluice/internal/testing/testkit"
	"github.com/sluice/sluice/rocketmq/rocketmqtest"
)

// A terminal is a pseudo-terminal with an emulator behind it, so tests see what a person would.
type terminal struct {
	t              *testing.T
	keyboard, tty  *os.File
	emulator       vt10x.Terminal
	everythingSent testkit.Log
}

func newTerminal(t *testing.T, columns uint16) *terminal {
	const rows = 400 // so that nothing scrolls away
	keyboard, tty, err := pty.Open()
	testkit.Must(t, err)
	testkit.Must(t, pty.Setsize(tty, &pty.Winsize{Rows: rows, Cols: columns}))
	term := &terminal{t: t, keyboard: keyboard, tty: tty, emulator: vt10x.New(vt10x.WithSize(int(cmp.Or(columns, 80)), rows))}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		output := bufio.NewReader(io.TeeReader(keyboard, &term.everythingSent))
		for open := true; open; {
			open = term.emulator.Parse(output) == nil
		}
	}()
	t.Cleanup(func() {
		tty.Close()
		<-closed
		keyboard.Close()
		if t.Failed() {
			t.Logf("the terminal shows:\n%s", term.text())
		}
	})
	return term
}

func (term *terminal) start(args ...string) *invocation {
	return startOn(term.t, term.tty, term.tty, term.tty, args...)
}

func (term *terminal) text() string {
	var text strings.Builder
	for line := range strings.Lines(term.emulator.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return strings.TrimSpace(text.String())
}

func (term *terminal) await(pattern string) {
	term.t.Helper()
	wanted := regexp.MustCompile(pattern)
	testkit.Await(term.t, "the terminal shows "+pattern, func() bool { return wanted.MatchString(term.text()) })
}

func TestABoundedJobHasABarThatRowsAndLogsDoNotGarble(t *testing.T) {
	cluster := embedded(t, rocketmqtest.Config{}, 1)
	var rows []string
	for i := range 300 {
		rows = append(rows, fmt.Sprintf(`{"n":%d}`, i))
	}
	feed(t, strings.Join(slices.Insert(slices.Clone(rows), 250, "not JSON"), "\n"), "produce", "-t", "orders").want(0)
	quarter, half := make(chan struct{}), make(chan struct{})
	cluster.Intercept(func(r rocketmqtest.Request) (fault rocketmqtest.Fault) {
		switch offset, _ := strconv.Atoi(r.Fields["queueOffset"]); {
		case offset >= 150:
			fault = rocketmqtest.HoldReply(half)
		case offset >= 75:
			fault = rocketmqtest.HoldReply(quarter)
		}
		return fault
	})
	term := newTerminal(t, 400)
	run := term.start("run", copyJob(t, "stop: latest"))
	term.await(`\}\nrunning  read \d+  \d+/s  lag \d+ \[=+>-+\] [23]\d%.*$`)
	close(quarter)
	term.await(`\}\nrunning  read \d+  \d+/s  lag \d+ \[=+>-+\] 5\d%  \d+s left$`)
	close(half)
	run.want(0)
	term.await(`\nFinished after \S+: 300 read \([\d,]+/s\), 300 written, 0 late, 1 bad\. Read from broker-a\.$`)

	lines := strings.Split(term.text(), "\n")
	log := regexp.MustCompile(`^time=\d\d:\d\d:\d\d level=`)
	if got := slices.DeleteFunc(lines[:len(lines)-1], log.MatchString); !slices.Equal(got, rows) || !strings.Contains(term.text(), "level=WARN") {
		t.Error("want every row, a warning, and nothing else but logs")
	}
}

func TestTheLiveLineSaysWhyAQuietTopicGivesNoOutput(t *testing.T) {
	for name, columns := range map[string]uint16{"narrow": 50, "of no size": 0} {
		t.Run(name, func(t *testing.T) {
			embedded(t, rocketmqtest.Config{}, 1)
			feed(t, `{"shop":"a","status":"paid","cents":1,"ts":1700000001000}`, "produce", "-t", "orders").want(0)
			term := newTerminal(t, columns)
			run := term.start("run", endlessTotals(t))
			term.await(`\nrunning  read 1  0/s  lag 0  written 0\nrevenue is waiting for event time.*\nThe input is quiet.*$`)
			fmt.Fprint(term.keyboard, "\x03")
			term.await(`\^C$`)
			run.interrupt().want(0)
			term.await(`\ntime=\S+ level=INFO msg=stopping job=totals\nStopped after \S+: 1 read`)
			if left := regexp.MustCompile(`running|waiting|quiet`).FindString(term.text()); left != "" {
				t.Errorf("%q is left on the screen", left)
			}
		})
	}
}

func TestRowsGoWhereStdoutPoints(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	feed(t, `{"n":1}`, "produce", "-t", "orders").want(0)
	term := newTerminal(t, 200)
	startOn(t, nil, nil, term.tty, "run", copyJob(t, "stop: latest")).wantLines(`{"n":1}`)
	term.await("Finished after")
	if strings.Contains(term.text(), `{"n":1}`) {
		t.Error("the row is on the terminal")
	}
}

func TestAPipeOrPlainMeansNoLiveLine(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	reader, pipe, err := os.Pipe()
	testkit.Must(t, err)
	defer reader.Close()
	defer pipe.Close()
	piped, plain := newTerminal(t, 200), newTerminal(t, 200)
	startOn(t, nil, pipe, piped.tty, "run", copyJob(t, "stop: latest")).want(0)
	plain.start("run", "--plain", "copy.yaml").want(0)
	for _, term := range []*terminal{piped, plain} {
		term.await("msg=finished read=0")
		if term.everythingSent.Has("\x1b") {
			t.Errorf("got %q", &term.everythingSent)
		}
	}
}

func TestTypedLinesAreSentAndControlCharactersSpeltOut(t *testing.T) {
	embedded(t, rocketmqtest.Config{}, 1)
	term := newTerminal(t, 200)
	produce := term.start("produce", "-t", "orders")
	term.await("Ctrl-D")
	fmt.Fprint(term.keyboard, "a\x1b[2Jb\n\x04")
	produce.want(0)
	term.start("tail", "-t", "orders").want(0)
	term.await(`Sent 1 message to topic orders.\na\\u001b\[2Jb$`)
}

func TestBenchHasALiveLineThatAnInterruptClears(t *testing.T) {
	isolate(t, "")
	term := newTerminal(t, 100)
	run := term.start("bench", "--count", "100", "--rate", "100", "--duration", "1h")
	term.await(`\npull drain: 100 of 100, \S+\npull latency: [1-9]\S* of 360,000, \S+$`)
	run.interrupt().want(exitFailure)
	term.await(`\npull drain: 100 of 100, \S+\nsluice: interrupted before the benchmark ended$`)
}

func TestProgressThroughStateShowsOnATerminalAndIsThenCleared(t *testing.T) {
	t.Setenv("TERM", "xterm")
	term := newTerminal(t, 80)
	err := (&app{stderr: term.tty}).withProgress(t.Context(), func(ctx context.Context) error {
		admin.ProgressOf(ctx)(1<<20, 4<<20)
		term.await(`State +\[=+>-+\] +1.0 MiB of 4.0 MiB`)
		return nil
	})
	testkit.Must(t, err)
	testkit.Await(t, "the bar is gone", func() bool { return term.text() == "" })
}

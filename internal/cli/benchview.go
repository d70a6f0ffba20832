package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/sluice/sluice/internal/cli/bench"
)

const (
	embeddedCaveat = "These figures are from Sluice's embedded broker, and say nothing about RocketMQ."
	benchLineEvery = 5 * time.Second
)

// A benchView shows progress in a live line on a terminal, and elsewhere in a line now and then.
type benchView struct {
	out    io.Writer
	screen *screen // nil without a terminal
	step   string
	shown  time.Time
}

func newBenchView(stderr io.Writer) *benchView {
	if !isTerminal(stderr) || os.Getenv("TERM") == "dumb" {
		return &benchView{out: stderr}
	}
	s := &screen{terminal: stderr.(*os.File)}
	return &benchView{out: s.above(stderr), screen: s}
}

func (v *benchView) progress(p bench.Progress) {
	line := fmt.Sprintf("%s: %s of %s", p.Step, grouped(p.Done), grouped(p.Total))
	if p.Elapsed > 0 {
		line += fmt.Sprintf(", %s/s", grouped(int64(float64(p.Done)/p.Elapsed.Seconds())))
	}
	switch {
	case p.Ended:
		v.note(line)
	case v.screen != nil:
		width, _, _ := v.screen.GetTermSize()
		_ = v.screen.show([]byte(runewidth.Truncate(line, width, "…") + "\n")) // Progress is no reason to fail.
	case p.Step != v.step || time.Since(v.shown) >= benchLineEvery:
		v.step, v.shown = p.Step, time.Now()
		v.note(line)
	}
}

func (v *benchView) note(text string) {
	v.clear()
	fmt.Fprintln(v.out, text)
}

func (v *benchView) clear() {
	if v.screen != nil {
		_ = v.screen.show(nil) // a terminal that has gone needs no clearing
	}
}

func printBench(w io.Writer, r *bench.Result) error {
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSTEP\tMESSAGES\tSECONDS\tMESSAGES/S\tMiB/S\tCORES\tMEMORY")
	var repeats int64
	for _, s := range r.Steps {
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%s\t%.1f\t%.2f\t%d MiB\n", s.Title(), grouped(s.Messages), s.Seconds,
			grouped(int64(s.MessagesPerSecond)), s.BytesPerSecond/(1<<20), s.CPUSeconds/s.Seconds, s.MemoryBytes>>20)
		repeats += s.Repeats
	}
	heading := "\nLATENCY (ms)\tP50\tP90\tP99\tP99.9\tMAX\n"
	for _, s := range r.Steps {
		if l := s.Latency; l != nil {
			fmt.Fprintf(table, "%s%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\n", heading, s.Consumer, l.P50, l.P90, l.P99, l.P999, l.Max)
			heading = ""
		}
	}
	_ = table.Flush() // out keeps the error
	fmt.Fprintf(out, "\nEvery message arrived, over %s of topic %s, with %s.\n", counted(int64(r.Queues), "queue"), r.Topic, counted(repeats, "repeat"))
	if len(r.Limits) == 0 {
		fmt.Fprintln(out, "No broker setting was seen to limit the result.")
	}
	for _, limit := range r.Limits {
		fmt.Fprintf(out, "%s\n", harmless([]byte("Limit at "+cmp.Or(limit.Broker, "this machine")+": "+limit.Found)))
		if limit.Mend != "" {
			fmt.Fprintf(out, "  %s\n", harmless([]byte(limit.Mend)))
		}
	}
	if r.Embedded {
		fmt.Fprintln(out, embeddedCaveat)
	}
	return out.Flush()
}

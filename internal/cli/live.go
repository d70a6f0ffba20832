package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sluice/sluice/pipelines"
)

// noteLines is the most lines that a note under the live line takes.
const noteLines = 2

// A liveView shows a job on a terminal, in a line that is drawn again and again.
type liveView struct {
	screen   *screen
	progress *mpb.Progress
	bar      *mpb.Bar
	latest   atomic.Pointer[status]
}

func newLiveView(terminal *os.File) *liveView { return &liveView{screen: &screen{terminal: terminal}} }

func (v *liveView) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(v.screen.above(v.screen.terminal), &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey && attr.Value.Kind() == slog.KindTime {
				return slog.String(attr.Key, attr.Value.Time().Format(time.TimeOnly))
			}
			return attr
		},
	}))
}

func (v *liveView) update(s status) {
	v.latest.Store(&s)
	if v.bar == nil {
		v.begin(s.Bounded)
	}
	v.bar.SetTotal(s.done+s.lag, false)
	v.bar.SetCurrent(s.done)
}

func (v *liveView) begin(bounded bool) {
	text := func(of func(*status) string) decor.Decorator {
		return decor.Any(func(decor.Statistics) string { return of(v.latest.Load()) })
	}
	style := mpb.NopStyle()
	options := []mpb.BarOption{mpb.PrependDecorators(text(headline))}
	if bounded {
		style, options = mpb.BarStyle(), append(options, mpb.AppendDecorators(text(outlook)))
	}
	notes := make([]mpb.BarFiller, noteLines)
	for i := range notes {
		notes[i] = mpb.BarFillerFunc(func(w io.Writer, frame decor.Statistics) (err error) {
			if lines := note(v.latest.Load()); i < len(lines) {
				// A line that wrapped would not be erased.
				_, err = fmt.Fprintln(w, runewidth.Truncate(string(harmless([]byte(lines[i]))), frame.AvailableWidth, "…"))
			}
			return err
		})
	}
	v.progress = mpb.New(mpb.WithConsoleWriter(v.screen))
	v.bar = v.progress.New(0, style, append(options, mpb.BarBtmExtender(notes...))...)
}

func (v *liveView) end(s summary) {
	if v.progress != nil {
		v.progress.Shutdown()
	}
	_ = v.screen.show(nil) // a terminal that has gone needs no clearing
	var from string
	if len(s.Brokers) > 0 {
		from = " Read from " + strings.Join(s.Brokers, ", ") + "."
	}
	fmt.Fprintf(v.screen.terminal, "%s after %v: %s read (%s/s), %s written, %s.%s\n",
		strings.ToUpper(s.outcome[:1])+s.outcome[1:], s.took, grouped(s.Read), grouped(s.rate()), grouped(s.Written), leftOut(s.Health), from)
}

// leftOut counts the records that may be missing from a job's results.
func leftOut(h pipelines.Health) string {
	text := fmt.Sprintf("%s late, %s bad", grouped(h.Late), grouped(h.Failed))
	if h.DDL > 0 {
		text += fmt.Sprintf(", %s DDL", grouped(h.DDL))
	}
	if h.Unmatched > 0 {
		text += fmt.Sprintf(", %s unmatched", grouped(h.Unmatched))
	}
	return text
}

func headline(s *status) string {
	line := fmt.Sprintf("%s  read %s  %s/s", s.Phase, grouped(s.Read), grouped(s.rate))
	if len(s.Queues) > 0 { // push and simple sources know no lag
		line += "  lag " + grouped(s.lag)
	}
	if !s.Bounded { // where the bar needs the room
		line += "  written " + grouped(s.Written)
	}
	if s.Late > 0 {
		line += "  late " + grouped(s.Late)
	}
	if s.Failed > 0 {
		line += "  bad " + grouped(s.Failed)
	}
	return line
}

func outlook(s *status) string {
	percent := fmt.Sprintf("%d%%", 100*s.done/max(s.done+s.lag, 1))
	if s.left == 0 {
		return percent
	}
	return fmt.Sprintf("%s  %v left", percent, max(s.left.Round(time.Second), time.Second))
}

func note(s *status) []string {
	switch {
	case s.Err != nil:
		return strings.Split("In an outage: "+s.Err.Error(), "\n")
	case s.Phase == pipelines.Standby:
		return []string{"Other workers have all the work. This one takes over if one of them stops."}
	case s.Phase == pipelines.Stopping:
		return []string{"Saving and publishing. Ctrl-C again exits at once."}
	}
	return s.silence
}

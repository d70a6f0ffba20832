package operators

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Windows divides the records of a key into groups. Its lengths are whole milliseconds.
type Windows struct {
	kind                             windowKind
	size, slide, offset, early, keep time.Duration
	count                            int
	cumulates                        bool
	zone                             *time.Location
	err                              error
}

type windowKind int

const (
	onGrid windowKind = iota + 1
	bySession
	byCount
)

// Tumbling returns windows of one size that neither overlap nor leave gaps, counted from the Unix epoch.
//
//	records   a  b     c  d e        f
//	windows  [--------)[--------)[--------)
func Tumbling(size time.Duration) Windows {
	return Windows{kind: onGrid, size: size, slide: size, err: checkLength("the window's size", size)}
}

// Sliding returns windows of one size, of which one begins at every slide. A record costs one update,
// and a result a few dozen merges at most if its key is in most slides. A window may have up to 100,000 slides.
//
//	windows  [-----------)
//	               [-----------)
//	                     [-----------)
func Sliding(size, slide time.Duration) Windows {
	w := Tumbling(size)
	w.slide = slide
	if slide > size {
		return w.failed(fmt.Errorf("the slide, %v, is longer than the window, %v, so some records would be in none; shorten it", slide, size))
	}
	if slide > 0 && size/slide > maxSlides {
		return w.failed(fmt.Errorf("each record would be in %d windows, and the most is %d; make the slide longer", size/slide, maxSlides))
	}
	return w.failed(checkLength("the slide", slide))
}

// Cumulating returns windows that begin together at every size, and of which one ends at every step: today so far,
// each minute. A result costs a merge for each step so far in which its key had a record.
//
//	windows  [---)           [---)
//	         [-------)       [-------)
//	         [-----------)   [-----------)
func Cumulating(size, step time.Duration) Windows {
	if step <= 0 || size%step != 0 {
		return Tumbling(size).failed(fmt.Errorf("the size, %v, is no multiple of the step, %v", size, step))
	}
	w := Sliding(size, step)
	w.cumulates = true
	return w
}

// maxSlides allows for a day by the second.
const maxSlides = 100_000

// Sessions returns windows that end when a key has had no record for the length of the gap.
//
//	records   a b  c           d e
//	windows  [---------)      [------)
func Sessions(gap time.Duration) Windows {
	return Windows{kind: bySession, size: gap, err: checkLength("the gap", gap)}
}

// Counted returns windows of n records each. They do not wait for event time, and run from their
// earliest record to just after their latest. The end of a bounded input closes those that are not full.
func Counted(n int) Windows {
	w := Windows{kind: byCount, count: n}
	if n < 1 {
		return w.failed(fmt.Errorf("the window holds %d records; make it at least one", n))
	}
	return w
}

// In counts tumbling or sliding windows by the wall clock of a time zone, so that a window of 24 hours
// begins at midnight there. If the clocks change by a whole number of slides, every window keeps its size.
// Otherwise the windows that the change falls in are shorter or longer, as a day of 23 or 25 hours is.
func (w Windows) In(zone *time.Location) Windows {
	w.zone = zone
	if zone == nil || zone == time.Local {
		return w.failed(errors.New("the time zone is nil or local, so workers could differ in it; name one with time.LoadLocation"))
	}
	return w
}

// Offset makes tumbling or sliding windows begin later. The epoch was a Thursday, so weeks that begin
// on Monday have an offset of 4 days.
func (w Windows) Offset(offset time.Duration) Windows {
	w.offset = offset
	if offset != 0 {
		return w.failed(checkLength("the offset's length", offset.Abs()))
	}
	return w
}

// Early also gives results for windows that are still open, at an interval of the wall clock, for the
// keys that have changed. They are not marked as final, and which ones there are depends on timing.
func (w Windows) Early(interval time.Duration) Windows {
	w.early = interval
	return w.failed(checkLength("the interval of early results", interval))
}

// Keep holds on to tumbling or sliding windows for so much event time after they have closed. A record that comes in
// that time is not late. It corrects its window, which gives its result again, so write those as upserts.
func (w Windows) Keep(length time.Duration) Windows {
	w.keep = length
	return w.failed(checkLength("the time for which windows are kept", length))
}

// Containing yields the start and end of each tumbling, sliding or cumulating window that a time is in.
// Its error is that of windows which are of another kind, or not valid.
func (w Windows) Containing() (func(at time.Time) iter.Seq2[time.Time, time.Time], error) {
	if w.kind != onGrid || w.err != nil {
		return nil, cmp.Or(w.err, errors.New("sessions and counted windows depend on the other records"))
	}
	g := w.grid()
	return func(at time.Time) iter.Seq2[time.Time, time.Time] {
		return func(yield func(start, end time.Time) bool) {
			for i, last := g.firstAfter(at.UnixMilli()), g.lastAt(at.UnixMilli()); i <= last && yield(g.show(g.start(i)), g.show(g.end(i))); {
				i++
			}
		}
	}, nil
}

func (w Windows) failed(err error) Windows {
	w.err = errors.Join(w.err, err)
	return w
}

func checkLength(what string, length time.Duration) error {
	if length <= 0 || length%time.Millisecond != 0 {
		return fmt.Errorf("%s is %v; make it a whole number of milliseconds above zero", what, length)
	}
	return nil
}

func (w Windows) validate(merges, inTimeOrder bool) error {
	switch {
	case w.kind == 0:
		w = w.failed(errors.New("the windows are the zero value; use Tumbling, Sliding, Sessions or Counted"))
	case w.kind != onGrid && (w.zone != nil || w.offset != 0):
		w = w.failed(errors.New("a time zone or an offset applies only to tumbling and sliding windows"))
	case w.keep != 0 && (w.kind != onGrid || w.cumulates || w.early != 0):
		w = w.failed(errors.New("only tumbling and sliding windows with no early results can be kept"))
	case w.kind == onGrid && inTimeOrder:
		w = w.failed(errors.New("InTimeOrder does not apply to tumbling and sliding windows; First and Last go by event time without it"))
	case !merges && (w.kind == onGrid && w.slide != w.size && w.keep == 0 || w.kind == bySession && !inTimeOrder):
		w = w.failed(errors.New("sliding windows and sessions merge totals; give each Fold a WithMerge"))
	}
	return w.err
}

func (w Windows) signature() string {
	switch w.kind {
	case bySession:
		return fmt.Sprint("sessions ", w.size)
	case byCount:
		return fmt.Sprint("counted ", w.count)
	}
	text := fmt.Sprint("tumbling ", w.size)
	if w.cumulates {
		text = fmt.Sprint("cumulating ", w.size, " by ", w.slide)
	} else if w.slide != w.size {
		text = fmt.Sprint("sliding ", w.size, " by ", w.slide)
	}
	if w.offset != 0 {
		text += fmt.Sprint(" offset ", w.offset)
	}
	if w.keep != 0 {
		text += fmt.Sprint(" kept ", w.keep)
	}
	if w.zone != nil {
		_, seconds := time.Unix(0, 0).In(w.zone).Zone() // since fixed zones need no name
		text += fmt.Sprintf(" in %q %d", w.zone, seconds)
	}
	return text
}

// Windowed is the result for one key and one window, which runs from Start up to but not including End.
type Windowed[K comparable, V any] struct {
	Key   K         `json:"key"`
	Start time.Time `json:"window_start"`
	End   time.Time `json:"window_end"`
	Value V         `json:"value"`
	// Final is false for an early result.
	Final bool `json:"final"`
}

// A window gives early results while it is open, and its final one when it closes.
const earlyResult, finalResult = false, true

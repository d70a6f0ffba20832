package operators

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A grid numbers tumbling or sliding windows. Window i covers the local times from i*slide+offset, for size.
// If they cumulate, it ends at (i+1)*slide+offset, and begins at the multiple of size before that.
type grid struct {
	size, slide, offset int64
	cumulates           bool
	zone                *time.Location // nil for UTC
	// standard is the zone's offset from UTC in winter. See offsetOf for it and for period.
	standard, period int64
}

func (w Windows) grid() grid {
	g := grid{size: w.size.Milliseconds(), slide: w.slide.Milliseconds(), offset: w.offset.Milliseconds(), cumulates: w.cumulates, zone: w.zone}
	if g.zone != nil {
		// The year is part of the stored format, since windows are saved by their numbers.
		january, july := time.Date(2025, 1, 1, 0, 0, 0, 0, g.zone), time.Date(2025, 7, 1, 0, 0, 0, 0, g.zone)
		g.standard, g.period = min(g.offsetOf(january), g.offsetOf(july)), g.slide
		if g.cumulates {
			g.period = g.size
		}
	}
	return g
}

// offsetOf returns a time's offset from UTC, less the whole periods by which that differs from the standard one.
// Moving the clock by whole slides moves no window's bounds, so such a change leaves every window at its full size.
func (g grid) offsetOf(t time.Time) int64 {
	_, seconds := t.Zone()
	offset := int64(seconds) * 1000
	if g.period == 0 {
		return offset
	}
	return g.standard + (offset-g.standard)%g.period
}

// fromFormat1 renumbers a saved pane. Format 1 counted windows by the zone's clock, with all of its changes.
func (g grid) fromFormat1(id state.PaneID) state.PaneID {
	old := g
	old.period = 0
	last := g.lastAt(old.start(id.Last+1) - 1)
	return state.PaneID{First: id.First + last - id.Last, Last: last}
}

// local reads the zone's clock, as if it stood still while it goes over the same times again. Windows then stay in one piece.
func (g grid) local(at int64) int64 {
	if g.zone == nil {
		return at
	}
	t := time.UnixMilli(at).In(g.zone)
	local := at + g.offsetOf(t)
	if began, _ := t.ZoneBounds(); !began.IsZero() {
		before := began.Add(-time.Millisecond)
		local = max(local, before.UnixMilli()+g.offsetOf(before))
	}
	return local
}

// instant returns when the zone's clock first reaches a local time.
func (g grid) instant(local int64) int64 {
	if g.zone == nil {
		return local
	}
	const widestOffset = 26 * time.Hour
	for t := time.UnixMilli(local).Add(-widestOffset).In(g.zone); ; {
		at := max(local-g.offsetOf(t), t.UnixMilli())
		_, end := t.ZoneBounds()
		if !end.After(t) || at < end.UnixMilli() {
			return at
		}
		t = end
	}
}

func (g grid) start(window int64) int64 {
	if g.cumulates {
		return g.instant(floorDivide(window*g.slide, g.size)*g.size + g.offset)
	}
	return g.instant(window*g.slide + g.offset)
}

func (g grid) end(window int64) int64 { return g.instant(window*g.slide + g.offset + g.reach()) }

// reach is how long after i*slide window i ends.
func (g grid) reach() int64 {
	if g.cumulates {
		return g.slide
	}
	return g.size
}

func (g grid) show(at int64) time.Time { return time.UnixMilli(at).In(cmp.Or(g.zone, time.UTC)) }

// overlap is the most windows that one time is in.
func (g grid) overlap() int64 { return (g.size + g.slide - 1) / g.slide }

// firstAfter returns the first window that ends after a time.
func (g grid) firstAfter(at int64) int64 {
	if at == flow.MinWatermark || at == flow.MaxWatermark {
		return at
	}
	return floorDivide(g.local(at)-g.offset-g.reach(), g.slide) + 1
}

// lastAt returns the last window that has begun by a time.
func (g grid) lastAt(at int64) int64 {
	if g.cumulates {
		return (floorDivide(g.local(at)-g.offset, g.size)+1)*g.overlap() - 1
	}
	return floorDivide(g.local(at)-g.offset, g.slide)
}

func floorDivide(a, b int64) int64 { return (a - (a%b+b)%b) / b }

// A locator remembers its last answer, since neighbouring records mostly share their windows.
type locator struct {
	grid
	from, to int64
	id       state.PaneID
}

// holds says that locate would return the id that it remembers.
func (l *locator) holds(at, watermark int64) bool { return l.from <= at && max(at, watermark) < l.to }

// locate returns the windows of a time that end after a watermark. If there are none, the first is after the last.
// Late says that the time has other windows, which do not.
func (l *locator) locate(at, watermark int64) (id state.PaneID, late bool) {
	if at < l.from || at >= l.to {
		l.id = state.PaneID{First: l.firstAfter(at), Last: l.lastAt(at)}
		l.from, l.to = max(l.start(l.id.Last), l.end(l.id.First-1)), min(l.start(l.id.Last+1), l.end(l.id.First))
	}
	if watermark < l.to {
		return l.id, false
	}
	id = state.PaneID{First: l.firstAfter(watermark), Last: l.id.Last}
	return id, id.First > l.id.First
}

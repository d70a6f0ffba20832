package operators

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/state"
)

// A grid numbers tumbling or sliding windows. Window i covers the local times from i*slide+offset, for size.
type grid struct {
	size, slide, offset int64
	zone                *time.Location // nil for UTC
}

func (w Windows) grid() grid {
	return grid{w.size.Milliseconds(), w.slide.Milliseconds(), w.offset.Milliseconds(), w.zone}
}

// local reads the zone's clock, as if it stood still while it repeats an hour. Windows then stay in one piece.
func (g grid) local(at int64) int64 {
	if g.zone == nil {
		return at
	}
	t := time.UnixMilli(at).In(g.zone)
	local := at + offsetOf(t)
	if began, _ := t.ZoneBounds(); !began.IsZero() {
		before := began.Add(-time.Millisecond)
		local = max(local, before.UnixMilli()+offsetOf(before))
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
		at := max(local-offsetOf(t), t.UnixMilli())
		_, end := t.ZoneBounds()
		if !end.After(t) || at < end.UnixMilli() {
			return at
		}
		t = end
	}
}

func offsetOf(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds) * 1000
}

func (g grid) start(window int64) int64 { return g.instant(window*g.slide + g.offset) }
func (g grid) end(window int64) int64   { return g.instant(window*g.slide + g.offset + g.size) }

func (g grid) show(at int64) time.Time { return time.UnixMilli(at).In(cmp.Or(g.zone, time.UTC)) }

// overlap is the most windows that one time is in.
func (g grid) overlap() int64 { return (g.size + g.slide - 1) / g.slide }

// firstAfter returns the first window that ends after a time.
func (g grid) firstAfter(at int64) int64 {
	if at == flow.Dawn || at == flow.Dusk {
		return at
	}
	return floorDivide(g.local(at)-g.offset-g.size, g.slide) + 1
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
func (l *locator) locate(at, watermark int64) state.PaneID {
	if at < l.from || at >= l.to {
		l.id = state.PaneID{First: l.firstAfter(at), Last: floorDivide(l.local(at)-l.offset, l.slide)}
		l.from, l.to = max(l.start(l.id.Last), l.end(l.id.First-1)), min(l.start(l.id.Last+1), l.end(l.id.First))
	}
	if watermark < l.to {
		return l.id
	}
	return state.PaneID{First: l.firstAfter(watermark), Last: l.id.Last}
}

package sql

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
	"github.com/sluice/sluice/operators"
)

const windowStart, windowEnd, windowTime = "window_start", "window_end", "window_time"

// maxOverlap is how many windows one row may be in.
const maxOverlap = 100_000

// sessionSlack is added to the gap and taken off the end, since in Flink a row that comes exactly at a session's end extends it.
const sessionSlack = time.Millisecond

// A window gives each row the bounds of those that it is in. A GROUP BY of both bounds has the window operator do that instead.
type window struct {
	plan.Window
	at                int
	function, meaning string
	time, start, end  *scalar
	// assigned makes a row for each window, if they overlap.
	assigned *unnest
	// partition is that of a SESSION table.
	partition     []*scalar
	isPartitioned bool
}

func (b *binder) windowTable(f *syntax.From) relation {
	s := &scope{binder: b, relation: b.from(f.Window.Data), clause: f.Window.Function}
	w := s.assignWindows(f.From, f.Window.Function, f.Window.Time, f.Window.Lengths)
	w.partition, w.isPartitioned = each(f.Window.PartitionBy, s.bind), true
	if len(w.partition) > 0 && w.function != "SESSION" {
		fail(f.Window.PartitionBy[0].From, "only SESSION takes PARTITION BY; name the key in GROUP BY")
	}
	added := []column{{name: windowStart, scalar: w.start}, {name: windowEnd, scalar: w.end}, {name: windowTime, scalar: b.lastInstant(w.end)}}
	kept := where(s.columns, func(c column) bool { return !slices.Contains([]string{windowStart, windowEnd, windowTime}, c.name) })
	return relation{s.node, append(kept, added...)}.as(f.Window.Data.Table.Name)
}

func (b *binder) lastInstant(end *scalar) *scalar {
	return b.arithmetic(0, "-", end, duration(time.Millisecond))
}

func (s *scope) lengths(all []*syntax.Expr) []time.Duration {
	return each(all, func(e *syntax.Expr) time.Duration {
		length := s.bind(e)
		if length.value == nil || length.Type.Kind != rows.Duration {
			fail(e.From, "write a length of time, such as INTERVAL '10' SECOND")
		}
		return length.value.Duration()
	})
}

func windowMeaning(function string, of *scalar, lengths []time.Duration) string {
	return function + "(" + of.meaning + ", " + strings.Join(each(lengths, time.Duration.String), ", ") + ")"
}

// assignWindows may put a node on the scope's.
func (s *scope) assignWindows(at int, function string, of *syntax.Expr, given []*syntax.Expr) *window {
	w, lengths := &window{at: at, function: function, time: s.bind(of)}, s.lengths(given)
	s.checkWindowTime(of, w.time)
	w.meaning, w.Window = windowMeaning(function, w.time, lengths), plan.Window{Windows: windowsOf(at, function, lengths, s.Plan.Zone), Zone: s.Plan.Zone}
	if function == "SESSION" {
		bound := func(name string) *scalar { return ownLeaf(name+" of "+w.meaning, functions.Timestamp, leaf{}) }
		pending := newSessions(w, s.node)
		w.start, w.end, s.node = bound(windowStart), bound(windowEnd), pending
		w.start.depth, w.end.depth = pending.depth, pending.depth
	} else {
		s.assignOnGrid(w)
	}
	w.start.window, w.end.window = w, w
	return w
}

func (s *scope) checkWindowTime(e *syntax.Expr, t *scalar) {
	if !plan.Times.Has(t.Type.Kind) {
		fail(e.From, "%s is of type %s, but a window needs a timestamp; declare the column as one, or use $time", s.quote(e.Span), t.Type)
	} else if t.value != nil {
		fail(e.From, "a window needs a column with a time, and not a constant")
	}
	// Elsewhere there is no way to make it the event time, so the windows stay open and the result is a table.
	if in := s.node.facts(); s.Mode == Job && !in.isTable() && t.isLeafAt(0) && in.depth == 0 && !isEventTime(s.node, t) {
		fail(e.From, "%s is not the event time of %s; give that source event_time: {field: %s}", s.quote(e.Span), in.sources[0], strings.Join(t.path, "."))
	}
}

func windowsOf(at int, function string, lengths []time.Duration, zone *time.Location) operators.Windows {
	isValid := func(length time.Duration) bool { return length > 0 && length%time.Millisecond == 0 }
	if !isValid(lengths[0]) || (function == "HOP" || function == "CUMULATE") && !isValid(lengths[1]) {
		fail(at, "a window's lengths are whole numbers of milliseconds, above zero")
	}
	windows, offsets := operators.Tumbling(lengths[0]), lengths[1:]
	switch function {
	case "SESSION":
		return operators.Sessions(lengths[0] + sessionSlack)
	case "HOP":
		windows, offsets = operators.Sliding(lengths[1], lengths[0]), lengths[2:]
	case "CUMULATE":
		windows, offsets = operators.Cumulating(lengths[1], lengths[0]), lengths[2:]
	}
	if function != "TUMBLE" && lengths[1]/lengths[0] > maxOverlap {
		fail(at, "a row may be in at most %d windows; take longer steps", maxOverlap)
	}
	if zone != nil {
		windows = windows.In(zone)
	}
	if len(offsets) > 0 {
		windows = windows.Offset(offsets[0])
	}
	return windows
}

func (s *scope) assignOnGrid(w *window) {
	containing, err := w.Containing()
	check(w.at, err)
	zone, pair := cmp.Or(w.Zone, time.UTC), rows.ArrayOf(functions.Timestamp)
	all := sure(w.at, "the windows of "+w.meaning+" at ", func(a []plan.Expr) plan.Expr {
		return functions.Unary(rows.ArrayOf(pair), a[0], func(at rows.Value) (rows.Value, error) {
			if at.IsNull() {
				return at, nil
			}
			var pairs []rows.Value
			for start, end := range containing(at.Time()) {
				pairs = append(pairs, rows.OfList([]rows.Value{rows.OfTime(start.In(zone)), rows.OfTime(end.In(zone))}))
			}
			return rows.OfList(pairs), nil
		})
	}, w.time)
	bounds := item(w.at, all, one)
	if w.function != "TUMBLE" {
		w.assigned = newUnnest(w.at, s.node, all, w.function)
		s.node, bounds = w.assigned, w.assigned.item
	}
	w.start, w.end = item(w.at, bounds, one), item(w.at, bounds, integer(2))
	w.start.meaning, w.end.meaning = brief(windowStart+" of "+w.meaning+" "+bounds.meaning), brief(windowEnd+" of "+w.meaning+" "+bounds.meaning)
	if w.assigned == nil {
		w.start.meaning, w.end.meaning = brief(windowStart+" of "+w.meaning), brief(windowEnd+" of "+w.meaning)
	}
}

// slack is how far the operator's windows reach past the end that the query sees.
func (w *window) slack() time.Duration {
	if w.function == "SESSION" {
		return sessionSlack
	}
	return 0
}

// assigns is true of a leaf that only exists for the sake of the window.
func (w *window) assigns(l *scalar) bool {
	return w.assigned != nil && l.is(w.assigned.item) || w.function == "SESSION" && (l.is(w.start) || l.is(w.end))
}

// sessions stands for rows whose session is not known until it ends, so only a GROUP BY can take them.
type sessions struct {
	passing
	at int
}

func newSessions(w *window, in node) *sessions {
	s := &sessions{passing{above(w.at, in), in}, w.at}
	s.meaning, s.changes = brief(in.facts().meaning+" in "+w.meaning), in.facts().changes
	return s
}

func (s *sessions) lower(*lowering, []*scalar) lowered {
	fail(s.at, "SESSION needs a GROUP BY of window_start, window_end and its partition, over a stream and its event time")
	return lowered{}
}

// findWindow has the window operator work out two of a group's keys, if it can.
func (b *binder) findWindow(at int, g *group) {
	i := slices.IndexFunc(g.keys, func(key *scalar) bool {
		return key.window != nil && key.is(key.window.end) && slices.ContainsFunc(g.keys, key.window.start.is)
	})
	if i < 0 {
		return
	}
	w := g.keys[i].window
	in, last := w.unassigned(g.input), b.lastInstant(w.end)
	keys := where(g.keys, func(key *scalar) bool { return !key.is(w.start) && !key.is(w.end) && !key.is(last) })
	if in == nil || in.facts().isTable() || slices.ContainsFunc(keys, func(key *scalar) bool { return key.has(w.assigns) }) {
		return
	}
	switch isSession := w.function == "SESSION"; {
	case isSession && w.isPartitioned && listed(keys) != listed(canonical(w.partition)):
		fail(at, "GROUP BY must have window_start, window_end and just what the SESSION has in PARTITION BY")
	case b.Mode == Batch && isSession, b.Mode == Job && (isEventTime(in, w.time) || w.time.isProcessingTime()):
		g.input, g.keys, g.window = in, keys, w
	}
}

// unassigned gives the rows before they were given their windows, or nil if more than a filter has happened since.
func (w *window) unassigned(n node) node {
	if w.function == "TUMBLE" {
		return n
	}
	switch n := n.(type) {
	case *sessions:
		if n.depth == w.start.depth {
			return n.input
		}
	case *unnest:
		if n == w.assigned {
			return n.input
		}
	case *filter:
		if in := w.unassigned(n.input); in != nil && !slices.ContainsFunc(n.conditions, func(c *scalar) bool { return c.has(w.assigns) }) {
			return filtered(in, n.conditions...)
		}
	}
	return nil
}

// isAssignedEnd says that a scalar is the end of a window of event time, for rows that are not yet grouped by it.
func isAssignedEnd(n node, s *scalar) bool {
	return s.window != nil && s.window.function != "SESSION" && s.is(s.window.end) && isEventTime(n, s.window.time)
}

// closes says that a scalar is the end of a window, after which event time brings no more rows that have it.
func closes(n node, s *scalar) bool {
	_, isKnown := lagOf(n, s)
	return isKnown && s.endsWindow() || isAssignedEnd(n, s)
}

var groupWindowCall = regexp.MustCompile(`^(TUMBLE|HOP|SESSION)(_START|_END|_ROWTIME)?$`)

func isGroupWindow(e *syntax.Expr) bool {
	return e.Kind == syntax.Call && slices.Contains([]string{"TUMBLE", "HOP", "SESSION"}, nameOf(e))
}

func checkGroupWindow(e *syntax.Expr, function string) {
	checkCount(e.From, nameOf(e)+map[string]string{"TUMBLE": "(time, size)", "HOP": "(time, slide, size)", "SESSION": "(time, gap)"}[function], len(e.Args))
}

func (s *scope) groupWindow(e *syntax.Expr) *window {
	checkGroupWindow(e, nameOf(e))
	return s.assignWindows(e.From, nameOf(e), e.Args[0], e.Args[1:])
}

// windowBound binds a call such as TUMBLE_END.
func (s *scope) windowBound(e *syntax.Expr, name string) *scalar {
	function, bound, _ := strings.Cut(name, "_")
	checkGroupWindow(e, function)
	g := s.grouping
	if bound == "" {
		fail(e.From, "%s stands once in a GROUP BY; select its bounds with %[1]s_START and %[1]s_END", name)
	} else if g == nil || g.legacy == nil || g.legacy.meaning != windowMeaning(function, g.before.bind(e.Args[0]), g.before.lengths(e.Args[1:])) {
		fail(e.From, "%s needs a GROUP BY %s with the same arguments", name, function)
	}
	return map[string]*scalar{"START": g.legacy.start, "END": g.legacy.end, "ROWTIME": s.lastInstant(g.legacy.end)}[bound]
}

package sql

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
	"github.com/sluice/sluice/internal/sql/syntax"
)

// An over gives each row of a stream totals of the rows of its partition up to it. They are the leaves that are asked of it.
type over struct {
	passing
	partition []*scalar
	time      *scalar
}

// A frame is as [plan.Frame] has it.
type frame struct {
	isRange   bool
	preceding int64
}

const noStart = -1

func (f frame) String() string {
	if f.isRange {
		return fmt.Sprintf("RANGE %dµs", f.preceding)
	}
	return fmt.Sprintf("ROWS %d", f.preceding)
}

func (s *scope) windowFunction(e *syntax.Expr) *scalar {
	given, name := e.Over, nameOf(e)
	if !s.isSelectList {
		fail(e.From, "a window function cannot stand in %s; select it in a subquery first", s.clause)
	} else if given.Name != "" {
		if given = s.windows[given.Name]; given == nil || given.Name != "" {
			fail(e.Over.From, "there is no window %s; define it after GROUP BY, as in WINDOW %[1]s AS (PARTITION BY id ORDER BY ts)", e.Over.Name)
		}
	}
	inner := s.in("a window function")
	inner.grouping = s.grouping
	partition, by := each(given.PartitionBy, inner.bind), inner.orderBy(given.OrderBy, nil)
	for i, part := range partition {
		checkKey(given.PartitionBy[i].From, "PARTITION BY", part)
	}
	isInTime := len(by) == 1 && !by[0].isDescending && !s.node.facts().isTable() && (isEventTime(s.node, by[0].scalar) || s.Mode == Batch && by[0].Type.Kind == rows.Time)
	switch {
	case name == "ROW_NUMBER" && len(e.Args) > 0:
		fail(e.From, "write it as ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts)")
	case name == "ROW_NUMBER" && (!isInTime || s.Mode != Job):
		ranked := newRank(e.From, s.node, partition, by)
		s.node = ranked
		return ranked.number
	case name != "ROW_NUMBER" && name != "LAG" && aggregateOf(e) == nil:
		fail(e.From, "%s takes no OVER; there are ROW_NUMBER, LAG and the aggregates", name)
	case !isInTime:
		s.refuseOrder(given.From, name)
	}
	return s.framed(e, inner, given, canonical(partition), by[0].scalar)
}

func (s *scope) refuseOrder(at int, name string) {
	switch changes := s.node.facts().changes; {
	case changes != "":
		refuse(at, name+" with OVER for rows that change", "these do, since "+changes)
	case s.Mode == Follow:
		refuse(at, name+" with OVER under --follow", "write a job file, whose source has an event time")
	}
	fail(at, "OVER needs ORDER BY with just the event time, ascending; for a total of all the partition's rows, join with a GROUP BY")
}

// framed adds to the scope's node, if that has the same partition and order.
func (s *scope) framed(e *syntax.Expr, inner *scope, given *syntax.Over, partition []*scalar, time *scalar) *scalar {
	f := inner.frameOf(given)
	add := func(function string, of *scalar, t rows.Type) *scalar {
		o, isOver := s.node.(*over)
		if !isOver || listed(o.partition) != listed(partition) || !o.time.is(time) || of.has(func(l *scalar) bool { return l.depth == o.depth }) {
			o = newOver(e.From, s.node, partition, time)
			s.node = o
		}
		switch {
		case function == "count":
			function, of = "sum", s.cases(e.From, []*scalar{counts(of), one, zero})
		case !slices.Contains([]string{"sum", "min", "max", "first", "last"}, function):
			refuse(e.From, "DISTINCT with OVER", "count in a HOP window")
		case (function == "min" || function == "max") && of.Type.IsJSON():
			fail(e.From, "values that have no type may not compare with each other; convert them with CAST")
		}
		value := ownLeaf(totalName(function, of)+" OVER "+f.String(), t, leaf{depth: o.depth, total: &total{function: function, of: of, frame: f}})
		if function == "sum" && t.Kind == rows.Int {
			return sure(e.From, "BIGINT", func(a []plan.Expr) plan.Expr { return functions.Unary(t, a[0], withinBigInt) }, value)
		}
		return value
	}
	switch nameOf(e) {
	case "ROW_NUMBER":
		f = frame{preceding: noStart}
		return add("count", yes, functions.BigInt)
	case "LAG":
		checkCount(e.From, "LAG(value, rows?, otherwise?)", len(e.Args))
		otherwise := null
		if f = (frame{preceding: 1}); len(e.Args) > 1 {
			f.preceding = int64(s.count(e.Args[1], 1))
		}
		if len(e.Args) > 2 {
			otherwise = inner.bind(e.Args[2])
		}
		// The array keeps a null from being passed over.
		wrapped := array(inner.bind(e.Args[0]))
		isFull := s.compare(e.From, ">", add("count", yes, functions.BigInt), integer(int(f.preceding)))
		return s.cases(e.From, []*scalar{isFull, item(e.From, add("first", wrapped, wrapped.Type), one), otherwise})
	}
	return inner.aggregated(e, add)
}

// withinBigInt fails only the rows whose frame's sum is too large, which the stage has kept as a decimal.
func withinBigInt(sum rows.Value) (rows.Value, error) {
	if n, fits := sum.AsInt(); fits {
		return rows.OfInt(n), nil
	} else if sum.IsNull() {
		return sum, nil
	}
	return sum, fmt.Errorf("the sum %s does not fit in a BIGINT; CAST the values to DECIMAL", sum)
}

// counts is the condition under which the measure count takes a value.
func counts(of *scalar) *scalar {
	if of.Type.Kind == rows.Bool {
		return of
	}
	return not(isNull(of))
}

func (s *scope) frameOf(given *syntax.Over) frame {
	switch {
	case given.Preceding == nil:
		return frame{!given.IsRows, noStart}
	case given.IsRows:
		return frame{false, int64(s.count(given.Preceding, 0))}
	}
	length := s.lengths([]*syntax.Expr{given.Preceding})[0]
	if length < 0 {
		fail(given.Preceding.From, "a frame's length cannot be negative")
	}
	return frame{true, length.Microseconds()}
}

func newOver(at int, in node, partition []*scalar, time *scalar) *over {
	o := &over{passing{above(at, in), in}, partition, time}
	o.key, o.isUnique = in.facts().key, in.facts().isUnique
	o.meaning = brief("(" + in.facts().meaning + " OVER each " + listed(partition) + " by " + time.meaning + ")")
	return o
}

func (o *over) lower(l *lowering, needs []*scalar) lowered {
	totals, carried := owned(needs, o.depth)
	if len(totals) == 0 {
		return l.lower(o.input, needs)
	}
	slices.SortStableFunc(totals, func(a, b *scalar) int { return cmp.Compare(a.total.frame.String(), b.total.frame.String()) })
	in := l.lower(o.input, carried, o.partition, []*scalar{o.time}, each(totals, func(s *scalar) *scalar { return s.total.of }))
	if l.Mode == Batch {
		in = l.retimed(in, o.time, 0)
	}
	version := versionOf(o, o.partition, carried, totals)
	return l.stage("OVER each "+cmp.Or(listed(o.partition), "row"), version, func(stage string) lowered {
		planned := plan.Over{Stage: stage, Meaning: version, Input: in.input(o.partition, carried), Time: in.compile(o.time)}
		for i, s := range totals {
			if f := s.total.frame; i == 0 || f != totals[i-1].total.frame {
				planned.Frames = append(planned.Frames, plan.Frame{IsRange: f.isRange, Preceding: f.preceding})
			}
			last := &planned.Frames[len(planned.Frames)-1]
			last.Measures = append(last.Measures, s.total.measure(in, s.meaning))
		}
		return inSlots(planned.Stream(), carried, totals)
	}, in)
}

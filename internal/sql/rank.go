package sql

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/sql/functions"
)

// MaxRank is the most rows that a job keeps for each key of a ROW_NUMBER, or for a LIMIT.
const MaxRank = 100_000

// A rank numbers the rows of each partition, and keeps the first.
type rank struct {
	traits
	at        int
	input     node
	partition []*scalar
	order     []order
	number    *scalar
	// size is 0 until a condition on the number bounds it.
	size int
	// end is a part of the partition that ends a window, so that its rows are ranked once.
	end       *scalar
	isRetimed bool
}

func newRank(at int, in node, partition []*scalar, by []order) *rank {
	r := &rank{traits: above(at, in), at: at, input: in, order: by, partition: canonical(where(partition, func(s *scalar) bool { return s.value == nil }))}
	r.number = ownLeaf("ROW_NUMBER()", functions.BigInt, leaf{depth: r.depth})
	return r.sized(0)
}

func (o order) String() string {
	meaning := o.meaning
	if o.isDescending {
		meaning += " DESC"
	}
	if o.nullsFirst == o.isDescending {
		meaning += " with nulls as highest"
	}
	return meaning
}

func (r *rank) byArrival() bool { return len(r.order) == 1 && r.order[0].isProcessingTime() }

func (r *rank) passesFirst() bool {
	return r.size == 1 && r.byArrival() && !r.order[0].isDescending && !r.input.facts().isTable()
}

func (r *rank) sized(size int) *rank {
	next, in := *r, r.input.facts()
	next.size, next.key, next.isUnique, next.changes, next.end = size, keyOf(r.partition...), true, "", nil
	if size != 1 {
		next.key = append(next.key, keyPart{r.number})
	}
	for _, part := range r.partition {
		if size > 0 && closes(r.input, part) {
			next.end, next.isRetimed = part, isAssignedEnd(r.input, part)
		}
	}
	if next.end == nil && !next.passesFirst() {
		next.changes = cmp.Or(in.changes, "a later row can push one out of a ROW_NUMBER or a LIMIT that has no window_end in its partition")
	}
	next.meaning = brief("(the first " + strconv.Itoa(size) + " of " + in.meaning + " for each " + listed(r.partition) + " by " + strings.Join(each(r.order, order.String), ", ") + ")")
	return &next
}

// absorb takes a condition that bounds the number.
func (r *rank) absorb(c *scalar) node {
	i := slices.IndexFunc(c.args, r.number.is)
	if i < 0 || c.op != "=" && (i != 0 || c.op != "<" && c.op != "<=") || c.args[1-i].value == nil {
		return nil
	}
	most, isWhole := c.args[1-i].value.AsInt()
	if !isWhole {
		return nil
	} else if c.op == "<" {
		most = max(most, 0) - 1
	}
	next := r.sized(int(min(max(most, 1), int64(cmp.Or(r.size, math.MaxInt32)))))
	if most < 1 || c.op == "=" && most > 1 {
		return newFilter(next, []*scalar{c})
	}
	return next
}

func (r *rank) lag(s *scalar) (time.Duration, bool) {
	switch {
	case r.isTable():
		return 0, false
	case r.end != nil && r.isRetimed:
		return -time.Millisecond, s.is(r.end)
	}
	return r.input.lag(s)
}

func (r *rank) lower(l *lowering, needs []*scalar) lowered {
	own, carried := owned(needs, r.depth)
	ranking, by, from := plan.Ranking{Size: cmp.Or(r.size, math.MaxInt32), HidesRank: len(own) == 0}, r.order, r.input
	switch {
	case ranking.Size <= MaxRank:
	case l.Mode == Job:
		fail(r.at, "a job keeps at most %d rows of a ranking; put ROW_NUMBER in a subquery, and a condition such as WHERE place <= 10 around it", MaxRank)
	default:
		from = asTable(from, r.changes)
	}
	// The order of a table's rows is by the clock at which each last changed.
	if ranking.LaterWins = len(by) > 0 && by[0].isDescending && by[0].Type.Kind == rows.Time; r.byArrival() && !from.facts().isTable() {
		by = nil
	}
	in := l.lower(from, carried, r.partition, each(by, func(o order) *scalar { return o.scalar }))
	if r.end != nil && r.isRetimed {
		in = l.retimed(in, r.end, -time.Millisecond)
	}
	ranking.Meaning = versionOf(r, r.partition, each(by, func(o order) *scalar { return o.scalar }), carried, own)
	title := "top " + strconv.Itoa(r.size) + " by " + strings.Join(each(r.order, order.String), ", ")
	if len(r.partition) > 0 {
		title = "ROW_NUMBER for each " + listed(r.partition)
	}
	return l.stage(title, ranking.Meaning, func(stage string) lowered {
		ranking.Stage, ranking.Input, ranking.Order = stage, in.input(r.partition, carried), in.orders(by)
		return inSlots(r.operator(ranking), carried, []*scalar{r.number})
	}, in)
}

func (in lowered) orders(by []order) []plan.Order {
	return each(by, func(o order) plan.Order {
		return plan.Order{Expr: in.compile(o.scalar), IsDescending: o.isDescending, NullsFirst: o.nullsFirst}
	})
}

func (r *rank) operator(ranking plan.Ranking) plan.Relation {
	switch {
	case ranking.Rows.IsTable():
		return ranking.OfTable()
	case r.end != nil:
		return ranking.OfInstants()
	case r.passesFirst():
		return ranking.FirstToCome()
	}
	return ranking.OfStream()
}

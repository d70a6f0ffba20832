package plan

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// An Over gives each row of a stream totals of the rows of its key up to it, in event time. They follow the carried values.
type Over struct {
	Stage, Meaning string
	Input
	// Time is the event time, with all its digits.
	Time   Expr
	Frames []Frame
}

// A Frame is which rows count, and what is worked out of them.
type Frame struct {
	// IsRange counts in microseconds and not in rows, and takes in the later rows of an equal time.
	IsRange bool
	// Preceding is negative if the frame has no start.
	Preceding int64
	// Measures are sum, min, max, first or last. A sum of integers that overflows is a decimal.
	Measures []Measure
}

// An overRow waits for the others of its millisecond. It is part of the stored format, as are the next two.
type overRow struct {
	Tuple tuple
	Time  int64
	Terms [][]rows.Value
}

// A frameQueue holds the rows of a frame by their numbers, as two stacks, so that a row costs the same however many it has.
// Those from Head up to Middle hold the totals from themselves up to there. Back is that of the rest, up to Tail.
type frameQueue struct {
	Head, Middle, Tail int64
	Back               []rows.Value
}

type framedRow struct {
	Time   int64
	Totals []rows.Value
}

// A frameState is that of one frame.
type frameState struct {
	Frame
	queue operators.ValueState[frameQueue]
	rows  operators.MapState[int64, framedRow]
}

// combined takes none as the totals of no rows.
func (f *frameState) combined(earlier, later []rows.Value) (totals []rows.Value, err error) {
	if len(earlier) == 0 || len(later) == 0 {
		return append(slices.Clone(earlier), later...), nil
	}
	totals = make([]rows.Value, len(f.Measures))
	for i := 0; i < len(totals) && err == nil; i++ {
		switch m, a, b := &f.Measures[i], earlier[i], later[i]; {
		case b.IsNull() || m.Function == "first" && !a.IsNull():
			totals[i] = a
		case a.IsNull() || m.Function == "last":
			totals[i] = b
		case m.Function == "sum":
			totals[i], err = plus(a, b)
		default:
			t, _ := m.tallied(i, nil)
			totals[i], err = t.better(a, b)
		}
	}
	return totals, err
}

func (f *frameState) push(s operators.Scope, q *frameQueue, at int64, terms []rows.Value) (err error) {
	if f.Preceding >= 0 {
		f.rows.Set(s, q.Tail, framedRow{at, terms})
		q.Tail++
	}
	q.Back, err = f.combined(q.Back, terms)
	return err
}

// totals drops the rows that have left the frame by a time.
func (f *frameState) totals(s operators.Scope, q *frameQueue, at int64) (_ []rows.Value, err error) {
	for ; q.Head < q.Tail; q.Head++ {
		if q.Head == q.Middle {
			if err := f.turnOver(s, q); err != nil {
				return nil, err
			}
		}
		oldest, _ := f.rows.Get(s, q.Head)
		if f.IsRange && oldest.Time >= at-f.Preceding || !f.IsRange && q.Tail-q.Head <= f.Preceding+1 {
			return f.combined(oldest.Totals, q.Back)
		}
		f.rows.Delete(s, q.Head)
	}
	return q.Back, nil
}

func (f *frameState) turnOver(s operators.Scope, q *frameQueue) (err error) {
	var totals []rows.Value
	for i := q.Tail - 1; i >= q.Middle && err == nil; i-- {
		row, _ := f.rows.Get(s, i)
		totals, err = f.combined(row.Totals, totals)
		f.rows.Set(s, i, framedRow{row.Time, totals})
	}
	q.Middle, q.Back = q.Tail, nil
	return err
}

// advance takes in rows that are in order, and adds the frame's totals to the results of each. With none it only forgets.
func (f *frameState) advance(c *operators.Context[rows.Key, rows.Row], index int, due []overRow, results [][]rows.Value) (err error) {
	q, _ := f.queue.Get(c)
	if len(due) == 0 {
		_, err = f.totals(c, &q, c.Time().UnixMicro())
	}
	for i, pushed := 0, 0; i < len(due) && err == nil; i++ {
		for ; err == nil && pushed < len(due) && (pushed <= i || f.IsRange && due[pushed].Time == due[i].Time); pushed++ {
			err = f.push(c, &q, due[pushed].Time, due[pushed].Terms[index])
		}
		totals, failure := f.totals(c, &q, due[i].Time)
		results[i], err = append(results[i], totals...), cmp.Or(err, failure)
	}
	if len(q.Back) == 0 && q.Head == q.Tail {
		f.queue.Clear(c)
		return err
	}
	f.queue.Set(c, q)
	if f.IsRange && f.Preceding >= 0 && len(due) > 0 {
		c.SetTimer(c.Time().Add(time.Duration(f.Preceding)*time.Microsecond + 2*time.Millisecond))
	}
	return err
}

// framedTerm refuses a number that could make a sum fail, since every later row of the frame would fail with it.
func (m Measure) framedTerm() Getter[rows.Value] {
	term := m.term()
	return func(r rows.Row) (rows.Value, error) {
		v, err := term(r)
		if err != nil || m.Function != "sum" {
			return v, err
		} else if f, _ := v.AsFloat(); v.Kind() == rows.Decimal || math.Abs(f) > 1e250 {
			err = checkSummable(v)
		}
		return v, err
	}
}

func (o Over) rowsOf(keepsRecord bool) Getter[overRow] {
	tupleOf, terms := Ranking{Input: o.Input}.tuples(false, keepsRecord), make([]Expr, len(o.Frames))
	for i, frame := range o.Frames {
		var items []Expr
		for _, m := range frame.Measures {
			items = append(items, Expr{Eval: m.framedTerm()})
		}
		terms[i] = List(items)
	}
	return func(r rows.Row) (next overRow, err error) {
		at, err := o.Time.Eval(r)
		for i := 0; i < len(terms) && err == nil; i++ {
			var list rows.Value
			list, err = terms[i].Eval(r)
			next.Terms = append(next.Terms, list.Items())
		}
		if next.Time = at.Time().UnixMicro(); err == nil {
			next.Tuple, err = tupleOf(r)
		}
		return next, err
	}
}

// Stream adds the stage.
func (o Over) Stream() Relation {
	o.Rows.plan.note(o.Stage, !slices.ContainsFunc(o.Frames, func(f Frame) bool { return !f.IsRange || f.Preceding < 0 }), "the frames of each key")
	const canBeLate = true
	p, columns, waiting := o.Rows.plan, columnsOf(o.Carried), operators.NewList[overRow]("waiting")
	frames, state := make([]frameState, len(o.Frames)), []operators.State{waiting}
	for i, frame := range o.Frames {
		frames[i] = frameState{frame, operators.NewValue[frameQueue]("frame " + strconv.Itoa(i)), operators.NewMap[int64, framedRow]("rows " + strconv.Itoa(i))}
		state = append(state, frames[i].queue, frames[i].rows)
		for _, m := range frame.Measures {
			columns = append(columns, rows.Column{Name: m.Name, Type: m.resultType()})
		}
	}
	schema, _ := p.Closed(columns)
	handler := operators.Handler[rows.Key, overRow, rows.Row]{
		State: state,
		OnRecord: func(c *operators.Context[rows.Key, rows.Row], next overRow) error {
			waiting.Append(c, next)
			c.SetTimer(c.Time())
			return nil
		},
		OnTimer: func(c *operators.Context[rows.Key, rows.Row]) (err error) {
			due := slices.SortedStableFunc(waiting.All(c), func(a, b overRow) int { return cmp.Compare(a.Time, b.Time) })
			waiting.Clear(c)
			results := make([][]rows.Value, len(due))
			for i := 0; i < len(frames) && err == nil; i++ {
				err = frames[i].advance(c, i, due, results)
			}
			for i := 0; i < len(due) && err == nil; i++ {
				r := schema.NewRow()
				copy(r.Values[len(o.Carried):], results[i])
				err = unpack(r.Values[:len(o.Carried)], due[i].Tuple.Row)
				c.Emit(r)
			}
			return err
		},
	}
	withLate := maybeLate(o.Rows, o.Stage, canBeLate, func(r overRow) rows.Record { return r.Tuple.record() })
	return Relation{Schema: schema, plan: p, stream: sync.OnceValue(func() Stream {
		keyed := operators.KeyBy(operators.Map(o.Rows.stream(), o.Stage+" (input)", o.rowsOf(p.KeepLate)), func(r overRow) rows.Key { return r.Tuple.Key })
		return operators.Process(withLate(keyed.WithVersion(o.Meaning)).InTimeOrder(), o.Stage, handler)
	})}
}

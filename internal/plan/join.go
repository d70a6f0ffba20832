package plan

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A Join gives each row the field As, which holds a row of Other with the same key. Keys are compared as text.
// With neither Within nor Window, that is the latest row as of its time.
type Join struct {
	Other         Relation
	Key, OtherKey []Expr
	As            string
	Kind          operators.JoinKind
	Within        *Interval
	Window        *Window
}

// An Interval is how much earlier and how much later the other row may be.
type Interval struct{ Before, After time.Duration }

type pair = operators.Joined[keyedRecord, keyedRecord]

// likeOthers gives a part of a key the type of the other side's, if values of that type can be written in many ways.
func (p *Plan) likeOthers(parts, others []Expr) []Expr {
	parts = slices.Clone(parts)
	for i, part := range parts[:min(len(parts), len(others))] {
		t := p.keyType(rows.TypeOf(others[i].Type.Kind))
		if (Times | KindsOf(rows.Decimal, rows.Float)).Has(t.Kind) && KindsOf(rows.Text).Admits(part.Type) {
			convert := t.Converter(p.Zone)
			parts[i] = Expr{Type: t, Text: part.Text, Meaning: part.Meaning, Eval: func(r rows.Row) (rows.Value, error) {
				v, err := part.Eval(r)
				if err == nil {
					if v, err = convert(v); err != nil {
						err = rows.Within("the key "+part.Text, err)
					}
				}
				return v, err
			}}
		}
	}
	return parts
}

// prepareJoin gives the keys of both sides, and the schema of the result. Its first slot is for the other row.
func (in Relation) prepareJoin(j Join) (k, otherKey *key, _ *rows.Schema, slots []int) {
	j.Other.Schema.KeepBody()
	k, otherKey = keyBy(in.plan.likeOthers(j.Key, j.OtherKey)), keyBy(in.plan.likeOthers(j.OtherKey, j.Key))
	k.asText, otherKey.asText = true, true
	if len(k.guards) == len(otherKey.guards) {
		otherKey.guards = k.guards
	}
	schema, slots := in.Schema.With(append([]rows.Column{{Name: j.As, Type: j.Other.objectType()}}, j.Window.Columns()...)...)
	return k, otherKey, schema, slots
}

// Join gives a row for each match of two streams.
func (in Relation) Join(stage string, j Join) Relation {
	in.Schema.KeepBody() // A later version of the job may use any field of a saved row.
	switch {
	case j.Within != nil:
		in.plan.note(stage, bounded, rowsInInterval)
	case j.Window != nil:
		in.plan.note(stage, !j.Window.IsCounted, "both sides' rows in open windows")
	default:
		in.plan.note(stage, unbounded, latestOfKeys)
	}
	canBeLate := j.Window == nil || j.Window.canBeLate()
	k, otherKey, schema, slots := in.prepareJoin(j)
	left := in.keyed(stage+" (left)", k, rows.Row.Record, canBeLate)
	right := j.Other.keyed(stage+" (right)", otherKey, rows.Row.Record, canBeLate)
	merge := func(p pair) (r rows.Row, err error) {
		if r, err = in.Schema.FromRecord(p.Left.Record); err != nil {
			return r, err
		}
		r.Schema, r.Values[slots[0]] = schema, rows.Nil()
		if p.Matched {
			var other rows.Row
			other, err = j.Other.Schema.FromRecord(p.Right.Record)
			r.Values[slots[0]] = other.Object()
		}
		return r, err
	}
	return in.Then(schema, func(Stream) Stream {
		k.watch(stage, in.plan)
		switch {
		case j.Within != nil:
			return operators.Map(operators.IntervalJoin(left(), right(), stage, j.Kind, -j.Within.Before, j.Within.After), stage+" (output)", merge)
		case j.Window == nil:
			return operators.Map(operators.LatestJoin(left(), right(), stage, j.Kind), stage+" (output)", merge)
		}
		return operators.Map(operators.WindowJoin(left(), right(), stage, j.Kind, j.Window.Windows), stage+" (output)",
			func(result operators.Windowed[rows.Key, pair]) (rows.Row, error) {
				r, err := merge(result.Value)
				if err == nil {
					setWindow(r, slots[1:], j.Window, result)
				}
				return r, err
			})
	})
}

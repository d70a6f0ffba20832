package plan

import (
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

// Join gives a row for each match.
func (in Relation) Join(stage string, j Join) Relation {
	// A later version of the job may use any field of a saved row.
	in.Schema.KeepBody()
	j.Other.Schema.KeepBody()
	canBeLate := j.Window == nil || j.Window.canBeLate()
	left := in.keyed(stage+" (left)", &key{parts: j.Key, asText: true}, rows.Row.Record, canBeLate)
	right := j.Other.keyed(stage+" (right)", &key{parts: j.OtherKey, asText: true}, rows.Row.Record, canBeLate)
	schema, slots := in.Schema.With(append([]rows.Column{{Name: j.As, Type: j.Other.objectType()}}, j.Window.Columns()...)...)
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

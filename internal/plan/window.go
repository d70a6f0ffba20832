package plan

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

// A Window is windows, and what their rows show of them.
type Window struct {
	operators.Windows
	// Zone is where the bounds are shown, UTC if it is nil.
	Zone *time.Location
	// IsEarly says that open windows give results too, and IsCounted that they do not wait for event time.
	IsEarly, IsCounted bool
	// IsKept says that a late row may correct a result.
	IsKept bool
}

func (w *Window) canBeLate() bool { return w != nil && !w.IsCounted }

// Columns are the fields that a window adds. A nil one has none.
func (w *Window) Columns() []rows.Column {
	if w == nil {
		return nil
	}
	columns := []rows.Column{{Name: "window_start", Type: rows.TypeOf(rows.Time)}, {Name: "window_end", Type: rows.TypeOf(rows.Time)}}
	if w.IsEarly {
		columns = append(columns, rows.Column{Name: "final", Type: rows.TypeOf(rows.Bool)})
	}
	return columns
}

// setWindow takes the slots of the window's columns.
func setWindow[V any](r rows.Row, slots []int, w *Window, result operators.Windowed[rows.Key, V]) {
	zone := cmp.Or(w.Zone, time.UTC)
	r.Values[slots[0]], r.Values[slots[1]] = rows.OfTime(result.Start.In(zone)), rows.OfTime(result.End.In(zone))
	if w.IsEarly {
		r.Values[slots[2]] = rows.OfBool(result.Final)
	}
}

// apart keeps a step's rows apart on their way through a shuffle topic, if each late one is to be named.
func apart[T, R any](p *Plan, spec aggregate.Spec[T, R]) operators.Aggregator[T, R] {
	if p.FailLate {
		spec = spec.Uncombined()
	}
	return operators.Aggregator[T, R](spec)
}

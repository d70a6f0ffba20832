package formats

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/rows/times"
)

// Avro and Protobuf know no zone, so the job's is applied on the way in and out.

// shownIn returns what gives the times and dates in a value that zone.
func shownIn(zone *time.Location) func(rows.Type, rows.Value) rows.Value {
	toDate := rows.TypeOf(rows.Date).Converter(zone)
	return func(_ rows.Type, v rows.Value) rows.Value {
		switch v.Kind() {
		case rows.Time:
			v = rows.OfTime(v.Time().In(zone))
		case rows.Date:
			v, _ = toDate(v) // A date always fits.
		}
		return v
	}
}

// readIn returns what reads the text for a timestamp in that zone.
func readIn(zone *time.Location) func(rows.Type, rows.Value) rows.Value {
	return func(t rows.Type, v rows.Value) rows.Value {
		if t.Kind == rows.Time && v.Kind() == rows.Text {
			if at, err := times.Parse(v.Text(), zone); err == nil {
				return rows.OfTime(at)
			}
		}
		return v
	}
}

// eachScalar returns the fields of an object with a change to all that is no list or object, at any depth.
func eachScalar(object rows.Type, fields []rows.Field, change func(rows.Type, rows.Value) rows.Value) []rows.Field {
	var walk func(t rows.Type, v rows.Value) rows.Value
	walk = func(t rows.Type, v rows.Value) rows.Value {
		switch v.Kind() {
		case rows.Object:
			return rows.OfObject(eachScalar(t, v.Fields(), change))
		case rows.List:
			items := slices.Clone(v.Items())
			for i, item := range items {
				items[i] = walk(t.ItemType(), item)
			}
			return rows.OfList(items)
		}
		return change(t, v)
	}
	fields = slices.Clone(fields)
	for i, field := range fields {
		fields[i].Value = walk(object.Member(field.Name), field.Value)
	}
	return fields
}

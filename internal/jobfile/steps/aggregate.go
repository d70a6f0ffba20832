package steps

import (
	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/operators"
)

type aggregation struct {
	Name   string                  `key:"name,required" example:"revenue" doc:"Identifies its state in checkpoints"`
	Key    []build.Expression      `key:"key,starter" example:"shop" unset:"one row for all records" doc:"Fields such as shop or buyer.city, which the row has under their last names"`
	Window *window                 `key:"window,starter" example:"{tumbling: 10s}" unset:"a running total after each record" doc:"Adds the fields window_start and window_end"`
	Fields settings.Named[measure] `key:"fields,required" example:"cents: sum(cents)\norders: count()" doc:"What to work out"`
}

// A contribution is what one record adds to its key's fields. It is worked out before the shuffle,
// where lanes do not wait for each other. It is part of the shuffle's format.
type contribution struct {
	Key   record.Key
	Terms []record.Value
	// Record is there only if late records are wanted.
	Record *record.Record
}

// record is empty if the contribution was sent before the job wanted late records.
func (c contribution) record() (r record.Record) {
	if c.Record != nil {
		r = *c.Record
	}
	return r
}

// BuildStep adds three stages: records become contributions, those are added up, and totals become rows.
func (a *aggregation) BuildStep(in build.Stream, stage string) build.Stream {
	stage = stageOf(in.Scope, a, &a.Name, stage)
	names := a.names(in.Scope)
	keyed := operators.KeyBy(operators.Map(in.Records, stage+" (input)", a.contribute(in.Scope)), func(c contribution) record.Key { return c.Key })
	if a.Window.canBeLate() {
		keyed = build.WithLate(in.Scope, keyed, stage, contribution.record)
	}
	var rows records
	if a.Window == nil {
		rows = operators.Map(operators.Running(keyed, stage, a.aggregator()), stage+" (output)",
			func(update operators.Update[record.Key, []record.Field]) (record.Record, error) {
				return record.New(append(a.keyFields(names, update.Key), update.Value...), nil), nil
			})
	} else {
		rows = operators.Map(operators.Aggregate(keyed, stage, a.Window.windows(in.Scope), build.Aggregator(in.Scope, a.aggregator())), stage+" (output)",
			func(result operators.Windowed[record.Key, []record.Field]) (record.Record, error) {
				return record.New(append(appendWindow(a.keyFields(names, result.Key), a.Window, result), result.Value...), nil), nil
			})
	}
	return build.Stream{Records: rows, Scope: in.Computed(names).Early(a.Window.isEarly())}
}

func (a *aggregation) names(s build.Scope) (names []string) {
	for i := range a.Key {
		names = claim(s, &a.Key[i], names, a.Key[i].Leaf())
		if a.Key[i].Leaf() == "" {
			s.Add(&a.Key[i], "key is %q; name one field, and to group by something computed, make it a field in a set step first", &a.Key[i])
		}
	}
	if a.Window != nil {
		for _, name := range a.Window.names() {
			names = claim(s, &a.Key, names, name)
		}
	}
	for i := range a.Fields {
		names = claim(s, &a.Fields[i].Value, names, a.Fields[i].Name)
	}
	return names
}

func (a *aggregation) keyFields(names []string, key record.Key) []record.Field {
	fields := make([]record.Field, 0, len(names))
	if len(a.Key) == 1 {
		return append(fields, record.Field{Name: names[0], Value: key.Value()})
	}
	for i, part := range key.Value().([]any) {
		fields = append(fields, record.Field{Name: names[i], Value: part})
	}
	return fields
}

func (a *aggregation) contribute(s build.Scope) build.Getter[contribution] {
	key, keepsRecord := keyOf(s, a.Key, keysByType), s.Late.Keep && a.Window.canBeLate()
	terms := make([]build.Getter[any], len(a.Fields))
	for i := range a.Fields {
		terms[i] = a.Fields[i].Value.term(s)
	}
	return func(r record.Record) (c contribution, err error) {
		if keepsRecord {
			c.Record = new(r)
		}
		c.Terms = make([]record.Value, len(terms))
		c.Key, err = key(r)
		for i := 0; i < len(terms) && err == nil; i++ {
			c.Terms[i].Of, err = terms[i](r)
		}
		return c, err
	}
}

func (a *aggregation) aggregator() operators.Aggregator[contribution, []record.Field] {
	parts := make([]operators.Field[contribution, []record.Field], len(a.Fields))
	for i, field := range a.Fields {
		parts[i] = operators.Into(field.Value.aggregator(field.Name, i), func(fields *[]record.Field, value any) {
			if i == 0 {
				*fields = make([]record.Field, len(parts))
			}
			if value == nil && field.Value.counts() {
				value = 0
			}
			(*fields)[i] = record.Field{Name: field.Name, Value: value}
		})
	}
	return operators.Several(parts...).WithVersion(meaningOf(a.Key))
}

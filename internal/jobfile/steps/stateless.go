package steps

import (
	"fmt"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/operators"
)

type filter struct{ build.Expression }

func (f *filter) BuildStep(in build.Stream, stage string) build.Stream {
	evaluate := in.Value(&f.Expression, f)
	in.Records = operators.Filter(in.Records, stage, func(r record.Record) (bool, error) {
		value, err := evaluate(r)
		keep, ok := value.(bool)
		if !ok && value != nil {
			err = fmt.Errorf("%s is %s, but a filter must be true or false", f, record.Describe(value))
		}
		return keep, err
	})
	return in
}

type (
	project settings.Named[build.Expression]
	set     settings.Named[build.Expression]
)

func fieldsOf(s build.Scope, lines settings.Named[build.Expression]) (names []string, _ build.Getter[[]record.Field]) {
	for _, line := range lines {
		names = append(names, line.Name)
	}
	value := func(e *build.Expression) build.Getter[any] { return s.Value(e, e) }
	return names, build.Each(lines, value, func(name string, value any) record.Field { return record.Field{Name: name, Value: value} })
}

func (p *project) BuildStep(in build.Stream, stage string) build.Stream {
	names, evaluate := fieldsOf(in.Scope, settings.Named[build.Expression](*p))
	return build.Stream{Scope: in.Replaced(names), Records: operators.Map(in.Records, stage, func(r record.Record) (record.Record, error) {
		fields, err := evaluate(r)
		return record.New(fields, r.Metadata), err
	})}
}

func (s *set) BuildStep(in build.Stream, stage string) build.Stream {
	in.NeedJSON(s)
	names, evaluate := fieldsOf(in.Scope, settings.Named[build.Expression](*s))
	paths, nested := make([]path, len(names)), false
	for i, name := range names {
		paths[i] = pathOf(in.Scope, &(*s)[i].Value, name)
		names[i], nested = paths[i].field, nested || paths[i].read != nil
	}
	return build.Stream{Scope: in.With(names...), Records: operators.Map(in.Records, stage, func(r record.Record) (record.Record, error) {
		fields, err := evaluate(r)
		if !nested {
			return r.With(fields...), err
		}
		for i := 0; i < len(fields) && err == nil; i++ {
			r, err = paths[i].set(r, fields[i].Value)
		}
		return r, err
	})}
}

type remove []string

func (names *remove) BuildStep(in build.Stream, stage string) build.Stream {
	in.NeedJSON(names)
	var nested []path
	for i, name := range *names {
		if p := pathOf(in.Scope, &(*names)[i], name); p.read != nil {
			nested = append(nested, p)
		}
	}
	return build.Stream{Scope: in.Without(*names), Records: operators.Map(in.Records, stage, func(r record.Record) (record.Record, error) {
		for _, p := range nested {
			r = p.removeInner(r)
		}
		return r.Without(*names), nil
	})}
}

type flatMap struct {
	Items build.Expression `key:"items,required" example:"items" doc:"A list. Null gives no record"`
	As    string           `key:"as" example:"item" unset:"each item is an object, and replaces the record" doc:"The field that holds the item, beside the record's others"`
	Index string           `key:"index" doc:"A field for the item's place in the list, from 0"`
}

func (f *flatMap) BuildStep(in build.Stream, stage string) build.Stream {
	itemsOf := build.Typed(in.Scope, &f.Items, "a list", func(value any) ([]any, bool) {
		items, ok := value.([]any)
		return items, ok || value == nil
	})
	scope := in.Replaced(nil)
	if f.As != "" {
		in.NeedJSON(f)
		scope = in.With(f.As)
	}
	if f.Index != "" {
		scope = scope.With(f.Index)
		if f.Index == f.As {
			in.Add(&f.Index, "index and as name the same field; give each its own")
		}
	}
	return build.Stream{Scope: scope, Records: operators.FlatMap(in.Records, stage, func(r record.Record, emit func(record.Record)) error {
		items, err := itemsOf(r)
		for i := 0; i < len(items) && err == nil; i++ {
			var made record.Record
			if made, err = f.recordOf(r, items[i], i); err == nil {
				emit(made)
			}
		}
		return err
	})}
}

func (f *flatMap) recordOf(r record.Record, item any, index int) (record.Record, error) {
	if f.As != "" {
		r = r.With(record.Field{Name: f.As, Value: item})
	} else if object, ok := item.(map[string]any); ok {
		r = record.FromObject(object, r.Metadata)
	} else {
		return r, fmt.Errorf("an item of %s is %s, not an object; add as: NAME to make it a field", &f.Items, record.Describe(item))
	}
	if f.Index != "" {
		r = r.With(record.Field{Name: f.Index, Value: index})
	}
	return r, nil
}

type rateLimit struct{ settings.Rate }

func (l *rateLimit) BuildStep(in build.Stream, stage string) build.Stream {
	if in.Trial == nil {
		in.Records = operators.RateLimit(in.Records, stage, float64(l.Rate))
	}
	return in
}

package job

import (
	"fmt"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

// step adds the step with a number, counted from 1.
func (b *builder) step(in pipelines.Stream[record], number int, spec *stepSpec) pipelines.Stream[record] {
	switch {
	case spec.Filter != nil:
		return b.filter(in, fmt.Sprintf("step %d (filter)", number), *spec.Filter)
	case spec.Map != nil:
		return b.project(in, fmt.Sprintf("step %d (map)", number), *spec.Map)
	default:
		return b.aggregate(in, spec.Aggregate)
	}
}

func (b *builder) filter(in pipelines.Stream[record], name string, s setting) pipelines.Stream[record] {
	condition := b.expression(s, s.value)
	return operators.Filter(in, name, func(r record) (bool, error) {
		value, err := condition.evaluate(r)
		keep, ok := value.(bool)
		if err == nil && !ok {
			err = fmt.Errorf("%s is %s, but a filter must be true or false", condition.text, describe(value))
		}
		return keep, err
	})
}

func (b *builder) project(in pipelines.Stream[record], name string, fields namedSettings) pipelines.Stream[record] {
	order, values := make([]string, len(fields)), make([]expression, len(fields))
	for i, field := range fields {
		order[i], values[i] = field.key, b.expression(field, field.value)
	}
	b.used = nil
	return operators.Map(in, name, func(r record) (made record, err error) {
		made = record{fields: make(map[string]any, len(order)), order: order, metadata: r.metadata}
		for i := 0; i < len(order) && err == nil; i++ {
			made.fields[order[i]], err = values[i].evaluate(r)
		}
		return made, err
	})
}

package steps

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/expression"
	"github.com/sluice/sluice/internal/jobfile/record"
)

// A path is a name such as user.phone in a set or remove step: a field, and the way into its objects.
type path struct {
	field string
	inner []string
	// read gives the field, and is nil if the path goes no further.
	read build.Getter[any]
}

func pathOf(s build.Scope, setting any, name string) path {
	parts := strings.Split(name, ".")
	p := path{field: parts[0], inner: parts[1:]}
	switch {
	case slices.Contains(parts, "") || strings.ContainsAny(name, ",[]"):
		s.Add(setting, "%q names no field; write one such as phone or user.phone, and several as [a, b]", name)
	case len(p.inner) > 0:
		p.read = s.Value(expression.Field(p.field), setting)
	}
	return p
}

// set makes the objects on the way if they are null.
func (p path) set(r record.Record, value any) (_ record.Record, err error) {
	if p.read != nil {
		outer, _ := p.read(r)
		value, err = withInner(outer, p.inner, value)
	}
	if err != nil {
		return r, fmt.Errorf("cannot set %s.%s: %w", p.field, strings.Join(p.inner, "."), err)
	}
	return r.With(record.Field{Name: p.field, Value: value}), nil
}

func withInner(outer any, inner []string, value any) (_ any, err error) {
	if len(inner) == 0 {
		return value, nil
	}
	old, ok := outer.(map[string]any)
	if !ok && outer != nil {
		return nil, fmt.Errorf("%s is in the way, where an object should be", record.Describe(outer))
	}
	object := map[string]any{}
	maps.Copy(object, old)
	object[inner[0]], err = withInner(old[inner[0]], inner[1:], value)
	return object, err
}

func (p path) removeInner(r record.Record) record.Record {
	if outer, _ := p.read(r); outer != nil {
		return r.With(record.Field{Name: p.field, Value: withoutInner(outer, p.inner)})
	}
	return r
}

// withoutInner goes into each item of a list.
func withoutInner(outer any, inner []string) any {
	switch outer := outer.(type) {
	case []any:
		items := make([]any, len(outer))
		for i, item := range outer {
			items[i] = withoutInner(item, inner)
		}
		return items
	case map[string]any:
		object := maps.Clone(outer)
		if value, found := object[inner[0]]; found && len(inner) > 1 {
			object[inner[0]] = withoutInner(value, inner[1:])
		} else {
			delete(object, inner[0])
		}
		return object
	}
	return outer
}

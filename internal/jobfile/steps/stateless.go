package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/operators"
)

type filter struct{ build.Expression }

func (f *filter) BuildStep(in build.Scope, stage string) build.Scope {
	eval := in.Expect(&f.Expression, f, plan.KindsOf(rows.Bool), "true or false").Eval
	return in.Next(in.Rows.Filter(stage, func(r rows.Row) (bool, error) {
		v, err := eval(r)
		if v.Kind() > rows.Bool {
			err = fmt.Errorf("%s is %s, but a filter must be true or false", f, v.Describe())
		}
		return v.Bool(), err
	}, f.Meaning()))
}

func (*filter) TakesTables()  {}
func (*project) TakesTables() {}
func (*set) TakesTables()     {}
func (*remove) TakesTables()  {}

type (
	project settings.Named[build.Expression]
	set     settings.Named[build.Expression]
)

func (p *project) BuildStep(in build.Scope, stage string) build.Scope {
	fields := make([]plan.Named, len(*p))
	for i := range *p {
		line := &(*p)[i]
		fields[i] = plan.Named{Name: line.Name, Expr: in.Compile(&line.Value, &line.Value)}
	}
	return in.Next(in.Rows.Project(stage, fields))
}

// edits are the new values of a row's fields. A name such as user.phone changes the inside of one, after any earlier edit to it.
type edits struct {
	build.Scope
	fields []plan.Named
}

func (e *edits) pathOf(setting any, name string) []string {
	path := strings.Split(name, ".")
	if slices.Contains(path, "") || strings.ContainsAny(name, ",[]") {
		e.Add(setting, "%q names no field; write one such as phone or user.phone, and several as [a, b]", name)
	}
	return path
}

func (e *edits) index(name string) int {
	return slices.IndexFunc(e.fields, func(f plan.Named) bool { return f.Name == name })
}

func (e *edits) get(setting any, name string) plan.Expr {
	if i := e.index(name); i >= 0 {
		return e.fields[i].Expr
	}
	field, err := e.Rows.Field(name)
	if err != nil {
		e.Add(setting, "%v", err)
		return plan.Constant(rows.Nil())
	}
	return field
}

func (e *edits) put(name string, value plan.Expr) {
	if i := e.index(name); i >= 0 {
		e.fields[i].Expr = value
	} else {
		e.fields = append(e.fields, plan.Named{Name: name, Expr: value})
	}
}

func (s *set) BuildStep(in build.Scope, stage string) build.Scope {
	in.RefuseBytes(s)
	e := edits{Scope: in}
	for i := range *s {
		line := &(*s)[i].Value
		path, value := e.pathOf(line, (*s)[i].Name), in.Compile(line, line)
		if len(path) > 1 {
			value = plan.WithInner(e.get(line, path[0]), path, value)
		}
		e.put(path[0], value)
	}
	return in.Next(in.Rows.Set(stage, e.fields))
}

type remove []string

func (names *remove) BuildStep(in build.Scope, stage string) build.Scope {
	in.RefuseBytes(names)
	e := edits{Scope: in}
	for i, name := range *names {
		if path := e.pathOf(&(*names)[i], name); len(path) > 1 {
			e.put(path[0], plan.WithoutInner(e.get(&(*names)[i], path[0]), path[1:]))
		}
	}
	return in.Next(in.Rows.Remove(stage, *names, e.fields))
}

type flatMap struct {
	Items build.Expression `key:"items,required" example:"items" doc:"A list. Null gives no record"`
	As    string           `key:"as" example:"item" unset:"each item is an object, and replaces the record" doc:"The field that holds the item, beside the record's others"`
	Index string           `key:"index" doc:"A field for the item's place in the list, from 0"`
}

func (f *flatMap) BuildStep(in build.Scope, stage string) build.Scope {
	var items plan.Expr
	if f.Items.String() == "$env" { // The source has already taken an array apart, so each record is an item.
		items = plan.List([]plan.Expr{in.Compile(&f.Items, &f.Items)})
	} else {
		items = in.Expect(&f.Items, &f.Items, plan.KindsOf(rows.List), "a list")
	}
	if f.As != "" {
		in.RefuseBytes(f)
	}
	if f.Index != "" && f.Index == f.As {
		in.Add(&f.Index, "index and as name the same field; give each its own")
	}
	return in.Next(in.Rows.Unnest(stage, items, f.As, f.Index))
}

type rateLimit struct{ settings.Rate }

func (l *rateLimit) BuildStep(in build.Scope, stage string) build.Scope {
	if in.Trial != nil {
		return in
	}
	return in.Next(in.Rows.Then(in.Rows.Schema, func(s plan.Stream) plan.Stream { return operators.RateLimit(s, stage, float64(l.Rate)) }))
}

package build

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/expression"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// An Expression is a setting that is worked out for each row.
type Expression = expression.Expression

// A Getter gives a value for each row.
type Getter[T any] = plan.Getter[T]

// A Scope is the rows at one place in a job. It compiles the settings that are worked out for them.
type Scope struct {
	*Builder
	Rows plan.Relation
	// WhyTable, if set, says what has made the rows one.
	WhyTable string
	// early says that each row may come several times, and that nothing has looked at its field final.
	early *bool
}

// Next is the scope after a step.
func (s Scope) Next(rows plan.Relation) Scope {
	s.Rows = rows
	return s
}

// Early is the scope of a window's rows, with early results or without.
func (s Scope) Early(early bool) Scope {
	s.early = &early
	return s
}

// NeedFinal is for a setting that would count a row each time it comes.
func (s Scope) NeedFinal(setting any) {
	if s.early != nil && *s.early {
		s.Add(setting, "%s would count each early result of the window before it; put filter: final in between", s.Key(setting))
	}
}

// NeedRecords is for a setting that would count each update of a running total as a new record.
func (s Scope) NeedRecords(setting any) {
	if total := s.Rows.UpdatesOf; total != "" {
		s.Add(setting, "%s would count each update of the running aggregate %q as a new record; to follow the latest row of each key, "+
			"use no window, with only filter, map, set and remove in between; to count the keys, use count_distinct", s.Key(setting), total)
	}
}

// tableRows begins a message about them.
func (s Scope) tableRows() string {
	if s.WhyTable != "" {
		return "these records are a table, whose rows change and are deleted (since " + s.WhyTable + ")"
	}
	return "these records are a table, whose rows change and are deleted"
}

// Opaque says that the rows are only the bodies of messages, with no fields.
func (s Scope) Opaque() bool {
	schema := s.Rows.Schema
	return schema.Form == rows.Opaque || schema.Form == rows.Textual && !schema.IsEdited()
}

// RefuseBytes is for a setting that adds fields to a row, or saves it.
func (s Scope) RefuseBytes(setting any) {
	if s.Rows.Schema.Form == rows.Opaque {
		s.Add(setting, "%s needs JSON, so its source cannot have format: bytes", s.Key(setting))
	}
}

// NeedFields keeps all the fields of each row, for a setting that cannot do without any.
func (s Scope) NeedFields(setting any) {
	s.Rows.Schema.KeepBody()
	s.RefuseBytes(setting)
	if s.Opaque() {
		s.Add(setting, "%s needs fields, but a source with format: text has only $body; make fields of it in a map step", s.Key(setting))
	}
}

// An Encoder is a codec for sinks.
type Encoder func(dst []byte, r rows.Row) ([]byte, error)

// Encode implements [codec.Codec].
func (e Encoder) Encode(dst []byte, r rows.Row) ([]byte, error) { return e(dst, r) }

// Decode implements [codec.Codec].
func (Encoder) Decode([]byte, *rows.Row) error { return errOneWay }

// Bodies is for a sink that writes whole rows: a message as it came, or a row that steps have made as JSON.
func (s Scope) Bodies() codec.Codec[rows.Row] {
	s.Rows.Schema.KeepBody()
	return Encoder(func(dst []byte, r rows.Row) ([]byte, error) {
		if body, unchanged := r.Unchanged(); unchanged {
			return append(dst, body...), nil
		}
		return r.AppendJSON(dst)
	})
}

// JSONBodies is [Scope.Bodies] for a sink that needs JSON, which it gives without line breaks.
func (s Scope) JSONBodies(setting any) codec.Codec[rows.Row] {
	s.NeedFields(setting)
	return Encoder(func(dst []byte, r rows.Row) ([]byte, error) { return r.AppendJSON(dst) })
}

// noticing sees whether an expression looks at the field final.
type noticing struct {
	plan.Relation
	early *bool
}

func (n noticing) Field(path ...string) (plan.Expr, error) {
	if n.early != nil && path[0] == "final" {
		*n.early = false
	}
	return n.Relation.Field(path...)
}

// Compile puts its faults at a setting, which is the expression or holds it.
func (s Scope) Compile(e *Expression, setting any) plan.Expr {
	compiled, err := e.Compile(noticing{s.Rows, s.early})
	if err != nil {
		s.Add(setting, "%s", settings.Discreetly(err.Error(), e.String(), e.Source()))
	}
	return compiled
}

// Expect notes a fault if an expression's type rules out what is wanted of it.
func (s Scope) Expect(e *Expression, setting any, kinds plan.Kinds, wanted string) plan.Expr {
	compiled := s.Compile(e, setting)
	if !kinds.Admits(compiled.Type) {
		s.Add(setting, "%s is of type %s, but %s must be %s", e, compiled.Type, s.Key(setting), wanted)
	}
	return compiled
}

// Typed gives an expression's values as T, and says what is wanted of one that does not convert.
func Typed[T any](s Scope, e *Expression, kinds plan.Kinds, wanted string, convert func(rows.Value) (T, bool)) Getter[T] {
	eval, key := s.Expect(e, e, kinds, wanted).Eval, s.Key(e)
	return func(r rows.Row) (typed T, _ error) {
		v, err := eval(r)
		if err != nil {
			return typed, err
		}
		typed, ok := convert(v)
		if !ok {
			err = fmt.Errorf("%s is %s, but %s must be %s", e, v.Describe(), key, wanted)
		}
		return typed, err
	}
}

// Text writes out a number, a truth value or a time. Null, or a setting that is left out, is "".
func (s Scope) Text(e *Expression) Getter[string] {
	return Typed(s, e, plan.Scalars, "text or a number", rows.Value.AsText)
}

// TextOrJSON is [Scope.Text] that writes a list or an object as JSON.
func (s Scope) TextOrJSON(e *Expression) Getter[string] {
	return Typed(s, e, plan.Anything, "", func(v rows.Value) (string, bool) { return v.String(), true })
}

// Name is text that may not be empty, so that rows which lack a field do not share one name.
func (s Scope) Name(e *Expression) Getter[string] {
	return Typed(s, e, plan.Scalars, "text or a number, and not empty", func(v rows.Value) (string, bool) {
		name, ok := v.AsText()
		return name, ok && (name != "" || !e.IsSet())
	})
}

// TrueIfUnset and FalseIfUnset say what a condition that is left out gives.
const (
	TrueIfUnset  = true
	FalseIfUnset = false
)

// Condition takes null as false.
func (s Scope) Condition(e *Expression, ifUnset bool) Getter[bool] {
	if !e.IsSet() {
		return func(rows.Row) (bool, error) { return ifUnset, nil }
	}
	return Typed(s, e, plan.KindsOf(rows.Bool), "true or false", func(v rows.Value) (holds, ok bool) { return v.Bool(), v.Kind() <= rows.Bool })
}

// A time that is Optional may be null, which reads as the zero time.
const (
	Optional = true
	Required = false
)

// Time reads a time. A clock with no zone gets the job's.
func (s Scope) Time(e *Expression, clock rows.Clock, allowNull bool) Getter[time.Time] {
	eval := s.Expect(e, e, plan.Times|plan.Numbers|plan.KindsOf(rows.Text), "a time").Eval
	clock.Zone = s.Zone(clock.Zone)
	return func(r rows.Row) (time.Time, error) {
		v, err := eval(r)
		if err != nil || v.IsNull() && allowNull {
			return time.Time{}, err
		}
		at, err := clock.Time(v)
		if err != nil {
			err = fmt.Errorf("the time field %s is %s%w", e, v.Describe(), err)
		}
		return at, err
	}
}

// Each gives a pair for each line of a mapping of expressions.
func Each[V, P any](lines settings.Named[Expression], compile func(*Expression) Getter[V], pair func(name string, value V) P) Getter[[]P] {
	getters := make([]Getter[V], len(lines))
	for i := range lines {
		getters[i] = compile(&lines[i].Value)
	}
	return func(r rows.Row) ([]P, error) {
		pairs := make([]P, len(getters))
		for i, get := range getters {
			value, err := get(r)
			if err != nil {
				return nil, err
			}
			pairs[i] = pair(lines[i].Name, value)
		}
		return pairs, nil
	}
}

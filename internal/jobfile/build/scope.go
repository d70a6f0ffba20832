package build

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/codec"
	"github.com/sluice/sluice/internal/jobfile/expression"
	"github.com/sluice/sluice/internal/jobfile/record"
	"github.com/sluice/sluice/internal/jobfile/settings"
)

// An Expression is a setting that is worked out for each record.
type Expression = expression.Expression

// A Getter gives a value for each record.
type Getter[T any] = func(record.Record) (T, error)

// A Scope is what is known of the records at one place in a job. It notes what expressions need of the messages.
type Scope struct {
	*Builder
	// bodies are the messages that other fields come from, and metadata those that the metadata does.
	bodies, metadata []*record.Usage
	// made lists the fields that steps have made. If closed, there are no others.
	made   []string
	closed bool
	// mixed says that the records come from several places, and so may well lack a field.
	mixed bool
	// early says that each row may come several times, and that nothing has looked at its field final.
	early *bool
}

// Replaced is the scope of records that have just these fields, or unknown ones if that is nil.
func (s Scope) Replaced(fields []string) Scope {
	return Scope{Builder: s.Builder, metadata: s.metadata, made: fields, closed: fields != nil, early: s.early}
}

// Computed is [Scope.Replaced] for records that come from many messages.
func (s Scope) Computed(fields []string) Scope {
	s.metadata = nil
	return s.Replaced(fields)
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

// With is the scope of records that have more fields.
func (s Scope) With(fields ...string) Scope {
	s.made = slices.Concat(s.made, fields)
	return s
}

// Without is the scope of records that have lost fields.
func (s Scope) Without(fields []string) Scope {
	s.made = slices.DeleteFunc(slices.Clone(s.made), func(name string) bool { return slices.Contains(fields, name) })
	return s
}

// NeedWhole keeps all the fields of each record.
func (s Scope) NeedWhole() {
	for _, usage := range s.bodies {
		usage.Whole = true
	}
}

// NeedMetadata keeps the metadata of each record's message.
func (s Scope) NeedMetadata() {
	for _, usage := range s.metadata {
		usage.Metadata = true
	}
}

// Opaque says that records may be messages that are not JSON.
func (s Scope) Opaque() bool {
	return slices.ContainsFunc(s.bodies, func(usage *record.Usage) bool { return usage.Opaque })
}

// NeedJSON is for a setting that cannot work on bytes.
func (s Scope) NeedJSON(setting any) {
	if s.Opaque() {
		s.Add(setting, "%s needs JSON, so its source cannot have format: bytes", s.Key(setting))
	}
}

// NeedFields is [Scope.NeedWhole] and [Scope.NeedJSON].
func (s Scope) NeedFields(setting any) {
	s.NeedWhole()
	s.NeedJSON(setting)
}

// Bodies is for a sink that writes whole records: a message as it came, or a made record as JSON.
func (s Scope) Bodies() codec.Codec[record.Record] {
	s.NeedWhole()
	return record.Bodies()
}

// JSONBodies is [Scope.Bodies] for a sink that needs JSON, which it gives without line breaks.
func (s Scope) JSONBodies(setting any) codec.Codec[record.Record] {
	s.NeedFields(setting)
	return codec.JSON[record.Record]()
}

// Value notes what an expression needs. It may be one that is not in the file, and faults go to the setting.
func (s Scope) Value(e *Expression, setting any) Getter[any] {
	for _, in := range e.Inputs() {
		if s.early != nil && in.Name == "final" {
			*s.early = false
		}
		switch {
		case in.Metadata && s.metadata == nil:
			s.Add(setting, "these records come from no single message, so they have no $meta; make it a field in an earlier step")
		case in.Metadata:
			s.NeedMetadata()
		case s.Opaque() && !s.mixed:
			s.Add(setting, "%s names a field, but a source with format: bytes has none; use format: json, or put quotes around fixed text", s.Key(setting))
		case in.Name == "":
			s.NeedWhole()
		case slices.Contains(s.made, in.Name):
		case s.closed:
			s.Add(setting, "the records have no field %q here; %s", in.Name, settings.Suggest(in.Name, "their fields", s.made))
		default:
			for _, usage := range s.bodies {
				usage.Need(in.Name, !s.mixed)
			}
		}
	}
	return e.Evaluate
}

// Typed gives an expression's values as T, and says what is wanted of one that does not convert.
func Typed[T any](s Scope, e *Expression, wanted string, convert func(any) (T, bool)) Getter[T] {
	evaluate, key := s.Value(e, e), s.Key(e)
	return func(r record.Record) (typed T, _ error) {
		value, err := evaluate(r)
		if err != nil {
			return typed, err
		}
		typed, ok := convert(value)
		if !ok {
			err = fmt.Errorf("%s is %s, but %s must be %s", e, record.Describe(value), key, wanted)
		}
		return typed, err
	}
}

// Text writes out a number, a truth value or a time. Null, or a setting that is left out, is "".
func (s Scope) Text(e *Expression) Getter[string] {
	return Typed(s, e, "text or a number", record.AsText)
}

// Name is text that may not be empty, so that records which lack a field do not share one name.
func (s Scope) Name(e *Expression) Getter[string] {
	return Typed(s, e, "text or a number, and not empty", func(value any) (string, bool) {
		name, ok := record.AsText(value)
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
		return func(record.Record) (bool, error) { return ifUnset, nil }
	}
	return Typed(s, e, "true or false", func(value any) (holds, ok bool) {
		holds, ok = value.(bool)
		return holds, ok || value == nil
	})
}

// A time that is Optional may be null, which reads as the zero time.
const (
	Optional = true
	Required = false
)

// Time reads a time.
func (s Scope) Time(e *Expression, clock record.Clock, allowNull bool) Getter[time.Time] {
	evaluate := s.Value(e, e)
	return func(r record.Record) (time.Time, error) {
		value, err := evaluate(r)
		if err != nil || value == nil && allowNull {
			return time.Time{}, err
		}
		at, err := clock.Time(value)
		if err != nil {
			err = fmt.Errorf("the time field %s is %s%w", e, record.Describe(value), err)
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
	return func(r record.Record) ([]P, error) {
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

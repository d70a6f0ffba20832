package redis

import (
	"cmp"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/jobfile/settings"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink/redis"
)

type set struct {
	target
	Value build.Expression `key:"value" unset:"the whole record" doc:"A list or an object is written as JSON, and null as empty text"`
}

func (w *set) action(s build.Scope) action {
	valueOf := s.TextOrJSON(&w.Value)
	if !w.Value.IsSet() {
		bodies := s.Bodies()
		return func(r rows.Row, key string, to *redis.Writes) error {
			body, err := bodies.Encode(nil, r)
			to.Set(key, body)
			return err
		}
	}
	return func(r rows.Row, key string, to *redis.Writes) error {
		value, err := valueOf(r)
		to.Set(key, []byte(value))
		return err
	}
}

type hash struct {
	target
	Fields settings.Named[build.Expression] `key:"fields,required" doc:"Null is written as empty text"`
}

type stream struct {
	hash
	MaxLength int64 `key:"max_length" doc:"The stream is trimmed to roughly this"`
}

func (w *hash) withFields(s build.Scope, write func(*redis.Writes, string, ...redis.Field)) action {
	fieldsOf := build.Each(w.Fields, s.TextOrJSON, func(name, value string) redis.Field { return redis.Field{Name: name, Value: value} })
	return func(r rows.Row, key string, to *redis.Writes) error {
		fields, err := fieldsOf(r)
		if err == nil {
			write(to, key, fields...)
		}
		return err
	}
}

func floatOf(s build.Scope, e *build.Expression) build.Getter[float64] {
	return build.Typed(s, e, plan.Numbers, "a number", rows.Value.AsFloat)
}

type sortedSet struct {
	target
	Member build.Expression `key:"member,required" doc:"Its name"`
	Score  build.Expression `key:"score,required" doc:"A number"`
}

func (w *sortedSet) action(s build.Scope) action {
	memberOf, scoreOf := s.Name(&w.Member), floatOf(s, &w.Score)
	return func(r rows.Row, key string, to *redis.Writes) error {
		member, err := memberOf(r)
		score, scoreErr := scoreOf(r)
		to.SetScore(key, member, score)
		return cmp.Or(err, scoreErr)
	}
}

type deletion struct {
	target
	Field  build.Expression `key:"field" doc:"A field of a hash, in place of the whole key"`
	Member build.Expression `key:"member" doc:"Or a member of a sorted set"`
}

// part gives the field or the member, if there is one.
func (w *deletion) part(s build.Scope) build.Getter[string] {
	if !w.Member.IsSet() {
		return s.Name(&w.Field)
	}
	if w.Field.IsSet() {
		s.Add(&w.Member, "give field for a hash or member for a sorted set, not both")
	}
	return s.Name(&w.Member)
}

func (w *deletion) action(s build.Scope) action {
	partOf := w.part(s)
	return func(r rows.Row, key string, to *redis.Writes) error {
		part, err := partOf(r)
		switch {
		case w.Field.IsSet():
			to.DeleteField(key, part)
		case w.Member.IsSet():
			to.DeleteMember(key, part)
		default:
			to.Delete(key)
		}
		return err
	}
}

type increment struct {
	deletion
	By      build.Expression `key:"by" default:"1" doc:"A number"`
	Numbers string           `key:"numbers" oneof:"integer decimal" default:"integer" doc:"Fixed for all records, since Redis adds no integer to a value that has a fraction"`
}

func (w *increment) action(s build.Scope) action {
	partOf := w.part(s)
	switch {
	case w.Member.IsSet():
		return incrementing(partOf, floatOf(s, &w.By), (*redis.Writes).IncrementScore)
	case w.Numbers == "integer":
		whole := build.Typed(s, &w.By, plan.Numbers, "a number with no fraction; or set numbers: decimal", rows.Value.AsInt)
		return incrementing(partOf, whole, toKeyOrField((*redis.Writes).Increment, (*redis.Writes).IncrementField))
	}
	digits := build.Typed(s, &w.By, plan.Numbers, "a number", func(v rows.Value) (string, bool) { return v.String(), v.IsNumber() })
	return incrementing(partOf, digits, toKeyOrField((*redis.Writes).IncrementDecimal, (*redis.Writes).IncrementFieldDecimal))
}

func toKeyOrField[N any](toKey func(*redis.Writes, string, N), toField func(*redis.Writes, string, string, N)) func(*redis.Writes, string, string, N) {
	return func(to *redis.Writes, key, field string, by N) {
		if field == "" {
			toKey(to, key, by)
		} else {
			toField(to, key, field, by)
		}
	}
}

func incrementing[N int64 | float64 | string](partOf build.Getter[string], amountOf build.Getter[N], add func(to *redis.Writes, key, part string, by N)) action {
	return func(r rows.Row, key string, to *redis.Writes) error {
		part, err := partOf(r)
		by, amountErr := amountOf(r)
		if err = cmp.Or(err, amountErr); err == nil {
			add(to, key, part, by)
		}
		return err
	}
}

package job

import (
	"cmp"
	"fmt"

	"github.com/sluice/sluice/sink/redis"
)

func (s *redisSetSpec) write(b *builder) redisWrite {
	if s.Value.value == "" {
		bodies := b.bodies()
		return func(r record, key string, to *redis.Writes) error {
			body, err := bodies.Encode(nil, r)
			to.Set(key, body)
			return err
		}
	}
	valueOf := b.text(s.Value)
	return func(r record, key string, to *redis.Writes) error {
		value, err := valueOf(r)
		to.Set(key, []byte(value))
		return err
	}
}

func (s *redisHashSpec) withFields(b *builder, write func(*redis.Writes, string, ...redis.Field)) redisWrite {
	fieldsOf := namedTexts(b, s.Fields, func(name, value string) redis.Field { return redis.Field{Name: name, Value: value} })
	return func(r record, key string, to *redis.Writes) error {
		fields, err := fieldsOf(r)
		if err == nil {
			write(to, key, fields...)
		}
		return err
	}
}

func (s *redisSortedSetSpec) write(b *builder) redisWrite {
	memberOf, scoreOf := b.redisName(s.Member), b.redisNumber(s.Score, true)
	return func(r record, key string, to *redis.Writes) error {
		member, err := memberOf(r)
		score, scoreErr := scoreOf(r)
		to.SetScore(key, member, score.float)
		return cmp.Or(err, scoreErr)
	}
}

// part gives the field or the member, if there is one.
func (s *redisDeleteSpec) part(b *builder) func(record) (string, error) {
	if s.Member.value == "" {
		return b.redisName(s.Field)
	}
	if s.Field.value != "" {
		b.add(s.Member.at, "give field for a hash or member for a sorted set, not both")
	}
	return b.redisName(s.Member)
}

func (s *redisDeleteSpec) write(b *builder) redisWrite {
	partOf := s.part(b)
	return func(r record, key string, to *redis.Writes) error {
		part, err := partOf(r)
		switch {
		case s.Field.value != "":
			to.DeleteField(key, part)
		case s.Member.value != "":
			to.DeleteMember(key, part)
		default:
			to.Delete(key)
		}
		return err
	}
}

func (s *redisIncrementSpec) write(b *builder) redisWrite {
	s.By.value = cmp.Or(s.By.value, "1")
	// The kind is fixed for all records, since Redis adds no integer to a value that has a fraction.
	decimal := b.choice(s.Numbers, "integer", "decimal") == "decimal" || s.Member.value != ""
	partOf, amountOf := s.part(b), b.redisNumber(s.By, decimal)
	return func(r record, key string, to *redis.Writes) error {
		part, err := partOf(r)
		by, amountErr := amountOf(r)
		switch inHash := s.Field.value != ""; {
		case s.Member.value != "":
			to.IncrementScore(key, part, by.float)
		case inHash && decimal:
			to.IncrementFieldFloat(key, part, by.float)
		case inHash:
			to.IncrementField(key, part, by.whole)
		case decimal:
			to.IncrementFloat(key, by.float)
		default:
			to.Increment(key, by.whole)
		}
		return cmp.Or(err, amountErr)
	}
}

// redisName is text that may not be empty, so that records which lack a field do not share one entry.
func (b *builder) redisName(s setting) func(record) (string, error) {
	text := b.text(s)
	return func(r record) (string, error) {
		name, err := text(r)
		if err == nil && name == "" && s.value != "" {
			err = fmt.Errorf("%s is missing or empty, but %s needs a name", s.value, s.key)
		}
		return name, err
	}
}

type redisAmount struct {
	whole int64
	float float64
}

func (b *builder) redisNumber(s setting, decimal bool) func(record) (redisAmount, error) {
	e := b.expression(s, s.value)
	return func(r record) (redisAmount, error) {
		value, err := e.evaluate(r)
		if err != nil {
			return redisAmount{}, err
		}
		switch n := value.(type) {
		case int:
			return redisAmount{int64(n), float64(n)}, nil
		case int64:
			return redisAmount{n, float64(n)}, nil
		case float64:
			if whole := int64(n); decimal || float64(whole) == n && -1<<53 <= n && n <= 1<<53 {
				return redisAmount{whole, n}, nil
			}
			return redisAmount{}, fmt.Errorf("%s is %v, but %s must be an integer; set numbers: decimal", e.text, n, s.key)
		}
		return redisAmount{}, fmt.Errorf("%s is %s, but %s must be a number", e.text, describe(value), s.key)
	}
}

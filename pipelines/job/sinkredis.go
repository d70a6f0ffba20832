package job

import (
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
)

type redisSpec struct {
	URL    setting          `key:"url,required"`
	Writes []redisWriteSpec `key:"writes,required"`
}

type redisWriteSpec struct {
	Set       *redisSetSpec       `key:"set,alternative"`
	Hash      *redisHashSpec      `key:"hash,alternative"`
	Increment *redisIncrementSpec `key:"increment,alternative"`
	SortedSet *redisSortedSetSpec `key:"sorted_set,alternative"`
	Stream    *redisStreamSpec    `key:"stream,alternative"`
	Delete    *redisDeleteSpec    `key:"delete,alternative"`
}

// redisKeySpec holds the keys of every write.
type redisKeySpec struct {
	Key    setting `key:"key,required"`
	When   setting `key:"when"`
	Expire setting `key:"expire"`
}

type redisSetSpec struct {
	redisKeySpec
	Value setting `key:"value"`
}

type redisHashSpec struct {
	redisKeySpec
	Fields namedSettings `key:"fields,required"`
}

type redisStreamSpec struct {
	redisHashSpec
	MaxLength setting `key:"max_length"`
}

type redisSortedSetSpec struct {
	redisKeySpec
	Member setting `key:"member,required"`
	Score  setting `key:"score,required"`
}

// A redisDeleteSpec names a key, a field of a hash or a member of a sorted set.
type redisDeleteSpec struct {
	redisKeySpec
	Field  setting `key:"field"`
	Member setting `key:"member"`
}

type redisIncrementSpec struct {
	redisDeleteSpec
	By      setting `key:"by"`
	Numbers setting `key:"numbers"`
}

// A redisWrite adds to what a record does to a key.
type redisWrite func(r record, key string, to *redis.Writes) error

func (s *redisSpec) build(b *builder) sink.Sink[record] {
	var writes []func(record, *redis.Writes) error
	for _, w := range s.Writes {
		switch {
		case w.Set != nil:
			writes = append(writes, w.Set.keyed(b, w.Set.write(b)))
		case w.Hash != nil:
			writes = append(writes, w.Hash.keyed(b, w.Hash.withFields(b, (*redis.Writes).SetFields)))
		case w.Increment != nil:
			writes = append(writes, w.Increment.keyed(b, w.Increment.write(b)))
		case w.SortedSet != nil:
			writes = append(writes, w.SortedSet.keyed(b, w.SortedSet.write(b)))
		case w.Stream != nil:
			maxLength := int64(b.count(w.Stream.MaxLength))
			add := func(to *redis.Writes, key string, fields ...redis.Field) { to.AddToStream(key, maxLength, fields...) }
			writes = append(writes, w.Stream.keyed(b, w.Stream.withFields(b, add)))
		default:
			writes = append(writes, w.Delete.keyed(b, w.Delete.write(b)))
		}
	}
	return redis.New(redis.Config{URL: s.URL.value}, func(r record, to *redis.Writes) error {
		for _, write := range writes {
			if err := write(r, to); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *redisKeySpec) keyed(b *builder, write redisWrite) func(record, *redis.Writes) error {
	when, keyOf, expire := b.condition(s.When, true), b.text(s.Key), b.positiveDuration(s.Expire)
	return func(r record, to *redis.Writes) error {
		if wanted, err := when(r); !wanted {
			return err
		}
		key, err := keyOf(r)
		if err != nil {
			return err
		}
		if err = write(r, key, to); expire > 0 {
			to.Expire(key, expire)
		}
		return err
	}
}

// Package redis gives job files the sink that writes to Redis.
package redis

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/pipelines/job"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
)

// Sink is the sink redis.
func Sink() job.Component {
	return job.Component(build.Kind[build.Sink, keys]("redis", "Sets, increments or deletes keys in Redis"))
}

type keys struct {
	URL         string  `key:"url,required" example:"${REDIS:-redis://127.0.0.1:6379/0}" doc:"redis:// or redis+sentinel://, or rediss for TLS"`
	Writes      []write `key:"writes,required" example:"- set: {key: '\"shop:\" + shop', expire: 24h}\n" doc:"What each record does, in order"`
	AtLeastOnce bool    `key:"at_least_once" default:"false" doc:"Does without markers, so any eviction policy will do. A crash may repeat increments and stream messages"`
}

type write struct {
	Set       *set       `key:"set,alternative" doc:"Sets a string"`
	Hash      *hash      `key:"hash,alternative" doc:"Sets fields of a hash"`
	Increment *increment `key:"increment,alternative" doc:"Adds to a string, a field of a hash or the score of a member"`
	SortedSet *sortedSet `key:"sorted_set,alternative" doc:"Sets the score of a member"`
	Stream    *stream    `key:"stream,alternative" doc:"Adds a message to a stream"`
	Delete    *deletion  `key:"delete,alternative" doc:"Deletes a key, a field of a hash or a member of a sorted set"`
}

func (write) SectionTitle() string { return "Redis write" }

// target is the keys of every write.
type target struct {
	Key    build.Expression `key:"key,required" doc:"The Redis key"`
	When   build.Expression `key:"when" unset:"always" doc:"Writes only if this is true"`
	Expire time.Duration    `key:"expire" unset:"never" doc:"The life of the whole key, if there still is one, from the commit"`
}

// An action adds to what a record does to a key.
type action func(r rows.Row, key string, to *redis.Writes) error

type step = func(rows.Row, *redis.Writes) error

// Place lists the expressions of the keys that are written.
func (k *keys) Place() string {
	var all []string
	for _, w := range k.Writes {
		all = append(all, w.target().Key.String())
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), " ")
}

func (w write) target() *target {
	switch {
	case w.Set != nil:
		return &w.Set.target
	case w.Hash != nil:
		return &w.Hash.target
	case w.Increment != nil:
		return &w.Increment.target
	case w.SortedSet != nil:
		return &w.SortedSet.target
	case w.Stream != nil:
		return &w.Stream.target
	case w.Delete != nil:
		return &w.Delete.target
	}
	return new(target) // That has been reported.
}

func (k *keys) BuildSink(s build.Scope) sink.Sink[rows.Row] {
	var steps []step
	for _, w := range k.Writes {
		switch {
		case w.Set != nil:
			steps = append(steps, w.Set.step(s, w.Set.action(s)))
		case w.Hash != nil:
			steps = append(steps, w.Hash.step(s, w.Hash.withFields(s, (*redis.Writes).SetFields)))
		case w.Increment != nil:
			steps = append(steps, w.Increment.step(s, w.Increment.action(s)))
		case w.SortedSet != nil:
			steps = append(steps, w.SortedSet.step(s, w.SortedSet.action(s)))
		case w.Stream != nil:
			steps = append(steps, w.Stream.step(s, w.Stream.withFields(s, func(to *redis.Writes, key string, fields ...redis.Field) {
				to.AddToStream(key, w.Stream.MaxLength, fields...)
			})))
		case w.Delete != nil:
			steps = append(steps, w.Delete.step(s, w.Delete.action(s)))
		}
	}
	return redis.New(redis.Config{URL: k.URL, AtLeastOnce: k.AtLeastOnce}, func(r rows.Row, to *redis.Writes) (err error) {
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i](r, to)
		}
		return err
	})
}

func (t *target) step(s build.Scope, act action) step {
	when, keyOf := s.Condition(&t.When, build.TrueIfUnset), s.Name(&t.Key)
	return func(r rows.Row, to *redis.Writes) error {
		if wanted, err := when(r); !wanted {
			return err
		}
		key, err := keyOf(r)
		if err != nil {
			return err
		}
		err = act(r, key, to)
		if t.Expire > 0 {
			to.Expire(key, t.Expire)
		}
		return err
	}
}

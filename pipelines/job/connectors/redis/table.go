package redis

import (
	"cmp"

	"github.com/sluice/sluice/internal/jobfile/build"
	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/sink"
	"github.com/sluice/sluice/sink/redis"
)

// BuildTableSink takes back what a write did when its row is deleted, or when its condition no longer holds.
func (k *keys) BuildTableSink(s build.Scope, key *plan.TableKey) sink.Sink[plan.Upsert] {
	var steps []func(plan.Upsert, *redis.Writes) error
	for i := range k.Writes {
		if t, do, undo := k.Writes[i].ofTable(s, s.Next(key.Relation)); t != nil {
			steps = append(steps, t.tableStep(s, key, do, undo))
		}
	}
	return redis.New(redis.Config{URL: k.URL, AtLeastOnce: k.AtLeastOnce}, func(u plan.Upsert, to *redis.Writes) (err error) {
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i](u, to)
		}
		return err
	})
}

// ofTable gives an action for the row, and one for its key alone.
func (w *write) ofTable(s, key build.Scope) (_ *target, do, undo action) {
	switch {
	case w.Set != nil:
		return &w.Set.target, w.Set.action(s), new(deletion).action(key)
	case w.Hash != nil:
		return &w.Hash.target, w.Hash.withFields(s, (*redis.Writes).SetFields), func(_ rows.Row, key string, to *redis.Writes) error {
			for _, field := range w.Hash.Fields {
				to.DeleteField(key, field.Name)
			}
			return nil
		}
	case w.SortedSet != nil:
		memberOf := key.Name(&w.SortedSet.Member)
		return &w.SortedSet.target, w.SortedSet.action(s), func(r rows.Row, key string, to *redis.Writes) error {
			member, err := memberOf(r)
			to.DeleteMember(key, member)
			return err
		}
	}
	s.Add(w, "these records are a table, whose rows are set and deleted by their key; write them with set, hash or sorted_set")
	return nil, nil, nil
}

func (t *target) tableStep(s build.Scope, key *plan.TableKey, do, undo action) func(plan.Upsert, *redis.Writes) error {
	when, keyOf := s.Condition(&t.When, build.TrueIfUnset), s.Next(key.Relation).Name(&t.Key)
	if err := key.CheckUsed(); err != nil {
		s.Add(&t.Key, "the Redis key, with a sorted set's member: %v", err)
	}
	return func(u plan.Upsert, to *redis.Writes) (err error) {
		isWanted := !u.Deletes
		if isWanted {
			isWanted, err = when(u.Row)
		}
		name, nameErr := keyOf(u.Key)
		if err = cmp.Or(err, nameErr); err != nil {
			return err
		} else if !isWanted {
			return undo(u.Key, name, to)
		}
		err = do(u.Row, name, to)
		if t.Expire > 0 {
			to.Expire(name, t.Expire)
		}
		return err
	}
}

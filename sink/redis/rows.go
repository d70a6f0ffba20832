package redis

import "github.com/sluice/sluice/codec"

// Rows returns the writes that keep Redis in step with a table: each row is the string under its key's name, and goes when the row does.
func Rows[K comparable, V any](name func(K) string, values codec.Codec[V]) func(codec.Upsert[K, V], *Writes) error {
	return func(u codec.Upsert[K, V], to *Writes) error {
		if u.Deletes {
			to.Delete(name(u.Key))
			return nil
		}
		value, err := values.Encode(nil, u.Row)
		to.Set(name(u.Key), value)
		return err
	}
}

package tables

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/table"
)

// A Tagged is a key of one of several tables, which count from 0.
type Tagged[K comparable] struct {
	Table int `json:"table"`
	Key   K   `json:"key"`
}

// Union has the rows of all its tables, even those with equal keys.
func Union[K comparable, V any](name string, first Table[K, V], others ...Table[K, V]) Table[Tagged[K], V] {
	all, f := flow.AddJunction[update[Tagged[K], V]](first.graph(), name), formOf[K, V](first.graph(), name)
	var meanings []string
	for i, from := range append([]Table[K, V]{first}, others...) {
		part, updates := fmt.Sprintf("%s (table %d)", name, i+1), from.updates
		// Versions and truncations mean nothing outside their own table.
		if from.ordering != table.ByArrival {
			updates = f.updates(latest(from, table.Latest{Name: part, Signature: f.keys.Schema()}, f, f.passing), part+" (in order)")
		}
		all.Feed(convertAll(updates, part+" (tagged)", func(u *update[K, V], emit func(update[Tagged[K], V])) error {
			emit(update[Tagged[K], V]{Tagged[K]{i, u.Key}, u.Row, table.Stamp{Deletes: u.Deletes}})
			return nil
		}))
		meanings = append(meanings, from.meaning)
	}
	return Table[Tagged[K], V]{updates: all, meaning: strings.Join(meanings, " and ")}
}

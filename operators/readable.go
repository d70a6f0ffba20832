package operators

import (
	"cmp"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/panics"
	"github.com/sluice/sluice/internal/state"
)

// readable lets a job file offer a stage for reads by key, if its results can be saved.
func readable[K comparable, R any](g *flow.Graph, stage string, get func(Scope) (R, bool, error)) func(Scope) (string, bool, error) {
	keys, keyErr := state.NewKeyCodec[K]()
	results, err := state.NewCodec[R]()
	if cmp.Or(keyErr, err) != nil {
		return nil
	}
	g.Readables = append(g.Readables, &flow.Readable{Stage: stage, GroupOf: func(saved string) (state.Group, error) {
		var key K
		err := keys.Decode(saved, &key)
		return state.NewGrouper(keys)(&key), err
	}})
	return func(s Scope) (row string, found bool, _ error) {
		// A result that fails has been a bad record, and is no reason to stop the job now.
		if panics.Call(func() error {
			result, isFound, err := get(s)
			if isFound && err == nil {
				row, err = results.Encode(&result)
			}
			found = isFound
			return err
		}) != nil {
			return "", false, nil //nolint:nilerr // The key then has no row.
		}
		return row, found, nil
	}
}

func (p *process[K, T, U]) Read(saved string, group state.Group) (row string, found bool, err error) {
	var key K
	if err = p.keys.Decode(saved, &key); err == nil {
		err = p.slots.Enter(key, group)
	}
	if err == nil {
		row, found, err = p.read(&p.c)
	}
	return row, found, cmp.Or(err, p.slots.Leave())
}

package flow

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/state"
)

// A Readable is a keyed stage whose rows can be read by key. Both are passed in their saved form.
type Readable struct {
	Stage string
	// Settles says that its rows change only in a cut, so that they can be read between checkpoints too.
	Settles bool
	GroupOf func(key string) (state.Group, error)
	// ParseKey gives the keys that users may mean by the parts that they have typed, and Show gives a row as JSON.
	// Both are nil unless the job offers the stage to them.
	ParseKey func(parts []string) (keys []string, _ error)
	Show     func(key, row string) ([]byte, error)
}

// A Reader is the partition of a readable stage.
type Reader interface {
	Read(key string, group state.Group) (row string, found bool, _ error)
}

// Readable returns nil unless the stage is.
func (g *Graph) Readable(stage string) *Readable {
	if i := slices.IndexFunc(g.Readables, func(r *Readable) bool { return r.Stage == stage }); i >= 0 {
		return g.Readables[i]
	}
	return nil
}

// Offered returns a stage that users may read, or an error that lists those.
func (g *Graph) Offered(stage string) (*Readable, error) {
	var names []string
	for _, r := range g.Readables {
		if r.Show != nil && r.Stage == stage {
			return r, nil
		} else if r.Show != nil {
			names = append(names, r.Stage)
		}
	}
	const wayOut = "a serve step, or tables.Serve in Go, lets any table be read"
	if names == nil {
		return nil, fmt.Errorf("the job has no stage that can be read by key; %s", wayOut)
	}
	return nil, fmt.Errorf("the job has no stage %q that can be read by key; it has %q, and %s", stage, names, wayOut)
}

// Read finds a row in the instance, which must hold its key group. It counts as a feed.
func (in *Instance) Read(from *Readable, key string, group state.Group) (row string, found bool, _ error) {
	i := slices.IndexFunc(in.keyed, func(stage KeyedStage) bool { return stage.State().Name == from.Stage })
	return in.keyed[i].Read(key, group)
}

package rows

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/state"
)

// A Packer saves the rows of a table. Unlike a [Record] it keeps only the values that the job uses, with no
// names, so a change to any other field is no change. The job must be whole before one is made.
type Packer struct {
	schema *Schema
	names  []string
	slots  []int
}

// Packer returns that of the schema's rows.
func (s *Schema) Packer() Packer {
	slots := map[string]int{}
	if s.body >= 0 {
		slots["body"] = s.body
	}
	var add func(paths []*path)
	add = func(paths []*path) {
		for _, p := range paths {
			slots[p.full] = p.slot
			add(p.inner)
		}
	}
	add(s.paths)
	for _, m := range s.made {
		if m.slot != removed {
			slots["field "+m.Name] = m.slot
		}
	}
	p := Packer{schema: s, names: slices.Sorted(maps.Keys(slots))}
	for _, name := range p.names {
		p.slots = append(p.slots, slots[name])
	}
	return p
}

// String says what it saves. Packers that say the same can read each other's rows.
func (p Packer) String() string { return strconv.Quote(strings.Join(p.names, ", ")) }

// Pack leaves the metadata out.
func (p Packer) Pack(r Row) string {
	packed, _ := state.Encode(func(w *state.Writer) { // No value fails.
		for _, slot := range p.slots {
			writeValue(w, r.Values[slot])
		}
	})
	return packed
}

// Unpack undoes [Packer.Pack].
func (p Packer) Unpack(packed string) (Row, error) {
	r, in := p.schema.NewRow(), state.ReaderOf(packed)
	for _, slot := range p.slots {
		r.Values[slot] = readValue(&in, 0)
	}
	if in.More() {
		return r, cmp.Or(in.Err, state.ErrMalformed)
	}
	return r, in.Err
}

package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/flow"
	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
)

type part = aggregate.Part[contribution]

// A measuring is the measures of one step, and where a key's totals have each.
type measuring struct {
	measures []Measure
	schema   string
	// places has each measure's index among the tallied ones, or its complement among the others.
	places  []int
	tallied []tallied
	others  []measured
}

// totals are those of one key and window. The usual measures are tallies, which lie side by side, because
// a cache miss for each would cost more than all the adding.
type totals struct {
	*measuring
	tallies []tally
	parts   []part
	room    [2]tally
}

func together(measures []Measure, zone *time.Location) aggregate.Spec[contribution, []rows.Value] {
	m, schemas, merges := &measuring{measures: measures}, make([]string, len(measures)), true
	var err error
	for i, measure := range measures {
		if t, ok := measure.tallied(i, zone); ok {
			m.places, m.tallied, schemas[i] = append(m.places, len(m.tallied)), append(m.tallied, t), t.schema()
		} else {
			spec := measure.total(i)
			m.places, m.others, schemas[i] = append(m.places, ^len(m.others)), append(m.others, spec), spec.Schema()
			merges, err = merges && spec.Merges(), errors.Join(err, spec.Err())
		}
		schemas[i] += fmt.Sprintf(", %q", measure.meaning())
	}
	if len(measures) == 0 {
		err = errors.New("it needs one or more fields")
	}
	m.schema = state.MeasuresBegin + strings.Join(schemas, "; ") + ")"
	return aggregate.NewSpec(m.newTotals, m.schema, merges).Failed(err)
}

func (m *measuring) newTotals() aggregate.Total[contribution, []rows.Value] {
	t := &totals{measuring: m}
	t.tallies = slices.Grow(t.room[:0], len(m.tallied))[:len(m.tallied)]
	for _, spec := range m.others {
		t.parts = append(t.parts, spec.New())
	}
	return t
}

func (t *totals) Add(c *contribution, meta *flow.Meta, rest []part) error {
	parts := t.parts
	if len(rest) > 0 {
		parts = slices.Concat(t.parts, rest)
	}
	if err := t.add(0, c, meta, parts); err != nil {
		return err
	}
	for i := range t.tallied {
		if m := &t.tallied[i]; m.kind == counting && !c.Terms[m.index].IsNull() {
			t.tallies[i] = tally{t.tallies[i].whole + 1, rows.Nil()}
		}
	}
	return nil
}

// add changes the tallies from i on only once all have taken their terms. It leaves out the counts, which cannot fail.
func (t *totals) add(i int, c *contribution, meta *flow.Meta, parts []part) error {
	for i < len(t.tallied) && t.tallied[i].kind == counting {
		i++
	}
	if i == len(t.tallies) {
		if len(parts) == 0 {
			return nil
		}
		return parts[0].Add(c, meta, parts[1:])
	}
	next, err := t.tallied[i].add(t.tallies[i], c.Terms[t.tallied[i].index])
	if err == nil {
		err = t.add(i+1, c, meta, parts)
	}
	if err == nil {
		t.tallies[i] = next
	}
	return err
}

func (t *totals) Merge(other part) error {
	from := other.(*totals)
	for i := range t.tallies {
		next, err := t.tallied[i].merge(t.tallies[i], from.tallies[i])
		if err != nil {
			return err
		}
		t.tallies[i] = next
	}
	for i, p := range t.parts {
		if err := p.Merge(from.parts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (t *totals) Result(last bool) (_ []rows.Value, err error) {
	results := make([]rows.Value, len(t.places))
	for i := 0; i < len(results) && err == nil; i++ {
		if place := t.places[i]; place >= 0 {
			results[i], err = t.tallied[place].result(t.tallies[place])
		} else {
			results[i], err = t.parts[^place].(aggregate.Total[contribution, rows.Value]).Result(last)
		}
		if results[i].IsNull() {
			results[i] = t.measures[i].ofNothing()
		}
	}
	return results, err
}

func (t *totals) Prefetch() (sum int) {
	for _, p := range t.parts {
		sum += p.Prefetch()
	}
	return sum + int(t.room[1].whole)
}

func (t *totals) Write(w *state.Writer) {
	for _, place := range t.places {
		if place >= 0 {
			t.tallied[place].write(w, t.tallies[place])
		} else {
			t.parts[^place].Write(w)
		}
	}
}

// Read leaves empty the measures that were added since.
func (t *totals) Read(r *state.Reader) {
	saved, hasChanged := r.Layouts[t.schema]
	for i := range t.places {
		if hasChanged && i == len(saved) {
			return
		} else if hasChanged {
			i = saved[i]
		}
		if place := t.places[i]; place >= 0 {
			t.tallies[place] = t.tallied[place].read(r)
		} else {
			t.parts[^place].Read(r)
		}
	}
}

package job

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/pipelines"
)

var (
	fieldPath = regexp.MustCompile(`^(?:[\p{L}_][\p{L}\p{N}_]*\??\.)*([\p{L}_][\p{L}\p{N}_]*)$`)
	call      = regexp.MustCompile(`(?s)^\s*(\w+)\s*\((.*)\)\s*$`)
)

// A contribution is what one record adds to its key's fields. It is worked out before the shuffle,
// where lanes do not wait for each other.
type contribution struct {
	key   groupKey
	terms []total
}

// aggregate is three stages: records become contributions, those are added up, and totals become rows.
func (b *builder) aggregate(in pipelines.Stream[record], spec *aggregateSpec) pipelines.Stream[record] {
	name := spec.Name.value
	key, order := b.expression(spec.Key, spec.Key.value), []string{spec.Key.value, "window_start", "window_end"}
	if path := fieldPath.FindStringSubmatch(key.text); path != nil {
		order[0] = path[1]
	} else {
		b.reject(spec.Key, "name one field; to group by something computed, make it a field in a map step first")
	}
	terms, meaning := make([]*expression, len(spec.Fields)), []string{"by " + key.text}
	for i, field := range spec.Fields {
		if slices.Contains(order, field.key) {
			b.add(field.at, "the row already has a field called %s; choose another name", field.key)
		}
		order, terms[i] = append(order, field.key), b.term(field)
		if terms[i] == nil {
			meaning = append(meaning, "count()")
		} else if terms[i].program != nil {
			meaning = append(meaning, "sum("+terms[i].text+")")
		}
	}
	b.used = nil

	contributions := operators.Map(in, name+" (input)", func(r record) (contribution, error) { return contribute(r, &key, terms) })
	merge := func(totals, terms []total) ([]total, error) {
		if totals == nil {
			totals = make([]total, len(terms))
		}
		for i, term := range terms {
			if !totals[i].add(term) {
				return totals, fmt.Errorf("the sum for %s no longer fits in 64 bits", spec.Fields[i].key)
			}
		}
		return totals, nil
	}
	add := operators.Fold(func(totals []total, c contribution) ([]total, error) { return merge(totals, c.terms) }).WithMerge(merge)
	results := operators.Aggregate(operators.KeyBy(contributions, func(c contribution) groupKey { return c.key }),
		name, operators.Tumbling(b.positiveDuration(spec.Window.Tumbling)), add.WithVersion(strings.Join(meaning, ", ")))
	return operators.Map(results, name+" (output)", func(result operators.Windowed[groupKey, []total]) (record, error) { return rowOf(result, order), nil })
}

// term returns what a field sums, or nil if it counts.
func (b *builder) term(field setting) *expression {
	switch parts := call.FindStringSubmatch(field.value); {
	case parts != nil && parts[1] == "sum":
		return new(b.expression(field, parts[2]))
	case parts == nil || parts[1] != "count" || strings.TrimSpace(parts[2]) != "":
		b.reject(field, "use sum(expression) or count()")
	}
	return nil
}

func contribute(r record, key *expression, terms []*expression) (contribution, error) {
	c := contribution{terms: make([]total, len(terms))}
	value, err := key.evaluate(r)
	if err != nil {
		return c, err
	}
	var ok bool
	if c.key, ok = keyOf(value); !ok {
		return c, fmt.Errorf("the key %s is %s; it must be text, a whole number, true or false", key.text, describe(value))
	}
	for i, term := range terms {
		if term == nil {
			c.terms[i].Whole = 1
			continue
		}
		if value, err = term.evaluate(r); err != nil {
			return c, err
		}
		switch value := value.(type) {
		case int:
			c.terms[i].Whole = int64(value)
		case float64:
			c.terms[i].Fraction = value
		default:
			return c, fmt.Errorf("sum(%s) needs a number, but %s is %s", term.text, term.text, describe(value))
		}
	}
	return c, nil
}

func rowOf(result operators.Windowed[groupKey, []total], order []string) record {
	row := record{fields: make(map[string]any, len(order)), order: order}
	row.fields[order[0]] = result.Key.value()
	row.fields[order[1]], row.fields[order[2]] = result.Start.Format(time.RFC3339Nano), result.End.Format(time.RFC3339Nano)
	for i, total := range result.Value {
		row.fields[order[3+i]] = total.value()
	}
	return row
}

// A groupKey keeps the number 7 apart from the text "7". It is part of the stored format.
type groupKey struct {
	Text    string
	Literal bool
}

func keyOf(value any) (groupKey, bool) {
	switch value := value.(type) {
	case string:
		return groupKey{Text: value}, true
	case int:
		return groupKey{strconv.Itoa(value), true}, true
	case bool:
		return groupKey{strconv.FormatBool(value), true}, true
	case float64:
		return groupKey{strconv.Itoa(int(value)), true}, value == math.Trunc(value) && math.Abs(value) < 1<<53
	}
	return groupKey{}, false
}

func (k groupKey) value() any {
	if !k.Literal {
		return k.Text
	}
	if n, err := strconv.Atoi(k.Text); err == nil {
		return n
	}
	return k.Text == "true"
}

// A total adds integers apart from other numbers, so that they stay exact. It is part of the stored format.
type total struct {
	Whole    int64
	Fraction float64
}

// add says whether the sum still fits.
func (t *total) add(term total) bool {
	before := t.Whole
	t.Whole, t.Fraction = t.Whole+term.Whole, t.Fraction+term.Fraction
	return (t.Whole < before) == (term.Whole < 0) && !math.IsInf(t.Fraction, 0) && !math.IsNaN(t.Fraction)
}

func (t total) value() any {
	if t.Fraction == 0 {
		return int(t.Whole)
	}
	return float64(t.Whole) + t.Fraction
}

package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/rows"
)

// A Loop is the variables that a body sees for each item of a list.
type Loop struct{ Item, Index, Total Local }

// NewLoop makes them for the items of a list.
func (l *Locals) NewLoop(list Expr) Loop {
	return Loop{l.New(list.Type.ItemType()), l.New(rows.TypeOf(rows.Int)), l.New(rows.Type{})}
}

// A turn evaluates a loop's body for one item.
type turn func(i int) (rows.Value, error)

type loopFunction struct {
	result func(list, body rows.Type) rows.Type
	// tests says that the body is a condition.
	tests bool
	run   func(items []rows.Value, body turn, last rows.Value) (rows.Value, error)
}

func fixed(kind rows.Kind) func(_, _ rows.Type) rows.Type {
	return func(_, _ rows.Type) rows.Type { return rows.TypeOf(kind) }
}

func sameList(list, _ rows.Type) rows.Type { return rows.ArrayOf(list.ItemType()) }
func oneItem(list, _ rows.Type) rows.Type  { return list.ItemType() }

const forwards, backwards = false, true

var loops = map[string]loopFunction{
	"all":           {fixed(rows.Bool), true, searching(false, forwards, func(_ []rows.Value, i int) rows.Value { return rows.OfBool(i < 0) })},
	"none":          {fixed(rows.Bool), true, searching(true, forwards, func(_ []rows.Value, i int) rows.Value { return rows.OfBool(i < 0) })},
	"any":           {fixed(rows.Bool), true, searching(true, forwards, func(_ []rows.Value, i int) rows.Value { return rows.OfBool(i >= 0) })},
	"find":          {oneItem, true, searching(true, forwards, foundItem)},
	"findLast":      {oneItem, true, searching(true, backwards, foundItem)},
	"findIndex":     {fixed(rows.Int), true, searching(true, forwards, foundIndex)},
	"findLastIndex": {fixed(rows.Int), true, searching(true, backwards, foundIndex)},
	"filter":        {sameList, true, filtering(rows.OfList)},
	"count":         {fixed(rows.Int), true, filtering(func(kept []rows.Value) rows.Value { return rows.OfInt(len(kept)) })},
	"one":           {fixed(rows.Bool), true, filtering(func(kept []rows.Value) rows.Value { return rows.OfBool(len(kept) == 1) })},
	"map":           {func(_, body rows.Type) rows.Type { return rows.ArrayOf(body) }, false, mapping(func(_, results []rows.Value, _ rows.Value) (rows.Value, error) { return rows.OfList(results), nil })},
	"sum":           {fixed(rows.Null), false, mapping(func(_, results []rows.Value, _ rows.Value) (rows.Value, error) { return sumOf(results) })},
	"sortBy":        {sameList, false, mapping(sortedBy)},
	"groupBy":       {fixed(rows.Object), false, mapping(groupedBy)},
	"reduce":        {result: fixed(rows.Null)},
}

// IsLoop says whether a function takes a body.
func IsLoop(name string) bool { return loops[name].result != nil }

// Call makes a function such as map. Last, which may be nil, is a sort order or the first total of reduce.
func (l Loop) Call(name string, list, body Expr, last *Expr) (_ Expr, err error) {
	f, hasLast := loops[name], last != nil
	if err := list.Expect(KindsOf(rows.List), "a list"); err != nil {
		return Expr{}, fmt.Errorf("what %s() goes through %w", name, err)
	}
	if f.tests {
		body, err = truthOf(body)
	}
	if !hasLast {
		last = new(Constant(rows.Value{}))
	}
	return Expr{Type: f.result(list.Type, body.Type), Eval: func(r rows.Row) (rows.Value, error) {
		v, err := list.Eval(r)
		if err != nil || v.IsNull() {
			return rows.Value{}, err
		} else if v.Kind() != rows.List {
			return v, notAList(name, v)
		}
		extra, err := last.Eval(r)
		if err != nil {
			return v, err
		}
		items := v.Items()
		each := func(i int) (rows.Value, error) {
			l.Item.set(r, items[i])
			l.Index.set(r, rows.OfInt(i))
			result, err := body.Eval(r)
			if err == nil && f.run != nil {
				err = spend(r, len(result.Text())+valueSize*len(result.Items()))
			} else if err == nil {
				err = spend(r, 0) // Each total replaces the last.
			}
			return result, err
		}
		if f.run == nil {
			return l.reduce(r, items, each, extra, hasLast)
		}
		return f.run(items, each, extra)
	}}, err
}

func notAList(name string, v rows.Value) error {
	if name == "sum" || name == "count" {
		return fmt.Errorf("%s() needs a list here, not %s; to add up records, use an aggregate step", name, v.Describe())
	}
	return fmt.Errorf("%s() needs a list, not %s", name, v.Describe())
}

func (l Loop) reduce(r rows.Row, items []rows.Value, body turn, total rows.Value, hasTotal bool) (_ rows.Value, err error) {
	i := 0
	if !hasTotal {
		if len(items) == 0 {
			return total, errors.New("reduce() of an empty list needs a first total")
		}
		i, total = 1, items[0]
	}
	for ; i < len(items) && err == nil; i++ {
		l.Total.set(r, total)
		total, err = body(i)
	}
	return total, err
}

type runner = func([]rows.Value, turn, rows.Value) (rows.Value, error)

// searching gives result the place of the first item for which the body is as wanted, or -1.
func searching(wanted, fromEnd bool, result func(items []rows.Value, i int) rows.Value) runner {
	return func(items []rows.Value, body turn, _ rows.Value) (rows.Value, error) {
		for i := range items {
			if fromEnd {
				i = len(items) - 1 - i
			}
			if v, err := body(i); err != nil || v.Bool() == wanted {
				return result(items, i), err
			}
		}
		return result(items, -1), nil
	}
}

func foundItem(items []rows.Value, i int) rows.Value {
	if i < 0 {
		return rows.Nil()
	}
	return items[i]
}

func foundIndex(_ []rows.Value, i int) rows.Value {
	if i < 0 {
		return rows.Nil()
	}
	return rows.OfInt(i)
}

func mapping(result func(items, results []rows.Value, last rows.Value) (rows.Value, error)) runner {
	return func(items []rows.Value, body turn, last rows.Value) (_ rows.Value, err error) {
		results := make([]rows.Value, len(items))
		for i := range items {
			if results[i], err = body(i); err != nil {
				return rows.Value{}, err
			}
		}
		return result(items, results, last)
	}
}

func filtering(result func(kept []rows.Value) rows.Value) runner {
	return mapping(func(items, results []rows.Value, _ rows.Value) (rows.Value, error) {
		kept := results[:0]
		for i, item := range items {
			if results[i].Bool() {
				kept = append(kept, item)
			}
		}
		return result(kept), nil
	})
}

func sortedBy(items, keys []rows.Value, order rows.Value) (_ rows.Value, err error) {
	sign, known := map[string]int{"": 1, "asc": 1, "desc": -1}[order.String()]
	if !known {
		return order, fmt.Errorf(`the order is %s, but must be "asc" or "desc"`, order.Describe())
	}
	places := make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	slices.SortStableFunc(places, func(i, j int) int {
		order, ok := rows.Compare(keys[i], keys[j])
		if !ok {
			err = mismatch("cannot compare", keys[i], keys[j])
		}
		return sign * order
	})
	sorted := make([]rows.Value, len(items))
	for i, place := range places {
		sorted[i] = items[place]
	}
	return rows.OfList(sorted), err
}

func groupedBy(items, keys []rows.Value, _ rows.Value) (rows.Value, error) {
	groups := map[string][]rows.Value{}
	for i, key := range keys {
		name := key.Canonical().String()
		groups[name] = append(groups[name], items[i])
	}
	fields := make([]rows.Field, 0, len(groups))
	for name, group := range groups {
		fields = append(fields, rows.Field{Name: name, Value: rows.OfList(group)})
	}
	return rows.OfObject(fields), nil
}

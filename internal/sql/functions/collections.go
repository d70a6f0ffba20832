package functions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

var collectionFunctions = []plan.Function{
	declare("CARDINALITY(value)", gives(Int), "Counts the items of an array, or the keys of a map", func(a plan.Args) (rows.Value, error) {
		if plan.Scalars.Has(a[0].Kind()) {
			return null, fmt.Errorf("CARDINALITY() is given %s, but needs an array or a map", a[0].Describe())
		}
		return rows.OfInt(len(a[0].Items()) + len(a[0].Fields())), nil
	}),
	declare("ARRAY_CONTAINS(list, anything)", gives(Boolean), "Whether it has the item", func(a plan.Args) (rows.Value, error) { return rows.OfBool(placeOf(a[0], a[1]) > 0), nil }),
	declare("ARRAY_POSITION(list, value)", gives(Int), "The item's first place, from 1, or 0", func(a plan.Args) (rows.Value, error) { return rows.OfInt(placeOf(a[0], a[1])), nil }),
	declare("ARRAY_REMOVE(list, anything)", likeFirst, "Without the item", func(a plan.Args) (rows.Value, error) { return without(a[0], a[1]), nil }),
	declare("ARRAY_DISTINCT(list)", likeFirst, "With each item once", onItems(func(items []rows.Value, _ plan.Args) []rows.Value {
		seen := map[rows.Key]bool{}
		return slices.DeleteFunc(items, func(item rows.Value) bool {
			defer func() { seen[rows.KeyOf(item)] = true }()
			return seen[rows.KeyOf(item)]
		})
	})),
	declare("ARRAY_REVERSE(list)", likeFirst, "Backwards", onItems(func(items []rows.Value, _ plan.Args) []rows.Value { slices.Reverse(items); return items })),
	declare("ARRAY_SLICE(list, integer, integer?)", likeFirst, "From one place to another, both included. The first is 1, and the last -1", onItems(sliced)),
	declare("ARRAY_SORT(list, boolean?)", likeFirst, "In rising order with nulls first, or with false the reverse", func(a plan.Args) (rows.Value, error) {
		items, err := sorted(a[0])
		if !a[1].IsNull() && !a[1].Bool() {
			slices.Reverse(items)
		}
		return rows.OfList(items), err
	}),
	declare("ARRAY_MIN(list)", itemType, "Its lowest item", func(a plan.Args) (rows.Value, error) {
		items, err := sorted(without(a[0], null))
		return itemAt(rows.OfList(items), 0), err
	}),
	declare("ARRAY_MAX(list)", itemType, "Its highest item", func(a plan.Args) (rows.Value, error) {
		items, err := sorted(a[0])
		return itemAt(rows.OfList(items), len(items)-1), err
	}),
	declare("ARRAY_JOIN(list, text)", gives(Text), "The items that are not null, with the text between them", func(a plan.Args) (rows.Value, error) { return joined(a[0].Items(), a[1].Text()) }),
	declare("MAP_KEYS(object)", gives(rows.ArrayOf(Text)), "Its keys as text, in their order", eachField(func(f rows.Field) rows.Value { return rows.OfText(f.Name) })),
	declare("MAP_VALUES(object)", func(operands []plan.Expr) rows.Type { return rows.ArrayOf(itemType(operands)) }, "Its values, in that order", eachField(func(f rows.Field) rows.Value { return f.Value })),
	declare("STR_TO_MAP(text, text?, text?)", gives(MapOf(Text, Text)), "Reads 'a=1,b=2', or pairs with these two separators", func(a plan.Args) (rows.Value, error) {
		var fields []rows.Field
		for pair := range strings.SplitSeq(a[0].Text(), textOr(a[1], ",")) {
			key, value, found := strings.Cut(pair, textOr(a[2], "="))
			fields = append(fields, rows.Field{Name: key, Value: textIf(found, value)})
		}
		return rows.OfObject(fields), nil
	}),
}

// MapOf gives the type of a map.
func MapOf(key, value rows.Type) rows.Type {
	return rows.Type{Kind: rows.Object, Key: &key, Item: &value}
}

func itemType(operands []plan.Expr) rows.Type { return operands[0].Type.ItemType() }

func itemAt(list rows.Value, i int) rows.Value {
	if i < 0 || i >= len(list.Items()) {
		return null
	}
	return list.Items()[i]
}

// Item gives that of an array by its place from 1, or a map's value. It is null if there is none.
func Item(owner, key plan.Expr) plan.Expr {
	return strict(owner.Type.ItemType(), owner, key, func(owner, key rows.Value) (rows.Value, error) {
		if owner.Kind() == rows.List {
			return itemAt(owner, integer(key, 0)-1), nil
		}
		return owner.Get(key.String()), nil
	})
}

// Pairs makes an object of a list that has keys and values in turn.
func Pairs(list rows.Value) (rows.Value, error) {
	var fields []rows.Field
	for pair := range slices.Chunk(list.Items(), 2) {
		if len(pair) != 2 || pair[0].IsNull() {
			return null, errors.New("each value needs a key before it, which is not null")
		}
		fields = append(fields, rows.Field{Name: pair[0].String(), Value: pair[1]})
	}
	return rows.OfObject(fields), nil
}

func placeOf(list, item rows.Value) int {
	return 1 + slices.IndexFunc(list.Items(), func(other rows.Value) bool { return rows.Equal(item, other) })
}

func without(list, item rows.Value) rows.Value {
	return rows.OfList(slices.DeleteFunc(slices.Clone(list.Items()), func(other rows.Value) bool { return rows.Equal(item, other) }))
}

// onItems gives a function a copy of them.
func onItems(apply func(items []rows.Value, a plan.Args) []rows.Value) body {
	return func(a plan.Args) (rows.Value, error) { return rows.OfList(apply(slices.Clone(a[0].Items()), a)), nil }
}

func sliced(items []rows.Value, a plan.Args) []rows.Value {
	place := func(n int) int {
		if n < 0 {
			n += len(items) + 1
		}
		return max(n, 1)
	}
	to := min(place(integer(a[2], len(items))), len(items))
	return items[min(place(integer(a[1], 1))-1, to):to]
}

func sorted(list rows.Value) (items []rows.Value, err error) {
	items = without(list, null).Items()
	slices.SortStableFunc(items, func(a, b rows.Value) int {
		order, failure := compare(a, b)
		if failure != nil {
			err = failure
		}
		return order
	})
	return append(slices.Repeat([]rows.Value{null}, len(list.Items())-len(items)), items...), err
}

func eachField(valueOf func(rows.Field) rows.Value) body {
	return func(a plan.Args) (rows.Value, error) {
		var items []rows.Value
		for _, field := range a[0].Fields() {
			items = append(items, valueOf(field))
		}
		return rows.OfList(items), nil
	}
}

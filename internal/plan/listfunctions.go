package plan

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/rows"
)

// maxItems bounds the lists that an expression makes of few values.
const maxItems = 1_000_000

// The functions whose names are signs stand for syntax.
var listFunctions = []function{
	{"..(integer, integer)", func(rows.Type) rows.Type { return rows.ArrayOf(rows.TypeOf(rows.Int)) }, integersBetween},
	{"[:](sequence, integer, integer)", sameType, slice},
	{"len(value)", givesInt, length},
	{"get(value, value)", givesJSON, func(a Args) (rows.Value, error) { return orNull(member(a[0], a[1])) }},
	{"first(value)", rows.Type.ItemType, func(a Args) (rows.Value, error) { return orNull(member(a[0], rows.OfInt(0))) }},
	{"last(value)", rows.Type.ItemType, func(a Args) (rows.Value, error) { return orNull(member(a[0], rows.OfInt(-1))) }},
	{"take(list, integer)", sameType, take},
	{"reverse(list)", sameType, reverse},
	{"sort(list, text?)", sameType, func(a Args) (rows.Value, error) { return sortedBy(a[0].Items(), a[0].Items(), a[1]) }},
	{"uniq(list)", sameType, unique},
	{"concat(list...)", givesList, concat},
	{"flatten(list)", givesList, func(a Args) (rows.Value, error) { return rows.OfList(flattened(nil, a[0])), nil }},
	{"keys(object)", givesTexts, eachField(func(f rows.Field) rows.Value { return rows.OfText(f.Name) })},
	{"values(object)", givesList, eachField(func(f rows.Field) rows.Value { return f.Value })},
	{"toPairs(object)", givesList, eachField(func(f rows.Field) rows.Value { return rows.OfList([]rows.Value{rows.OfText(f.Name), f.Value}) })},
	{"fromPairs(list)", gives(rows.Object), fromPairs},
	{"merge(object...)", gives(rows.Object), merge},
}

func orNull(v rows.Value, err error) (rows.Value, error) {
	if err != nil {
		v = rows.Value{}
	}
	return v, nil
}

func integersBetween(a Args) (rows.Value, error) {
	from, to := a.integer(0, 0), a.integer(1, 0)
	if to < from {
		return rows.OfList(nil), nil
	} else if uint(to-from) >= maxItems {
		return a[0], errTooLarge
	}
	items := make([]rows.Value, to-from+1)
	for i := range items {
		items[i] = rows.OfInt(from + i)
	}
	return rows.OfList(items), nil
}

// cut counts a negative place from the end.
func cut[T any](items []T, from, to int) []T {
	within := func(i int) int {
		if i < 0 {
			i += len(items)
		}
		return min(max(i, 0), len(items))
	}
	return items[min(within(from), within(to)):within(to)]
}

// slice counts the characters of text, as len does.
func slice(a Args) (rows.Value, error) {
	switch from, to := a.integer(1, 0), a.integer(2, 0); a[0].Kind() {
	case rows.Text:
		return rows.OfText(string(cut([]rune(a[0].Text()), from, to))), nil
	case rows.Bytes:
		return rows.OfBytes(string(cut([]byte(a[0].Text()), from, to))), nil
	default:
		return rows.OfList(cut(a[0].Items(), from, to)), nil
	}
}

func length(a Args) (rows.Value, error) {
	switch v := a[0]; v.Kind() {
	case rows.Text:
		return rows.OfInt(utf8.RuneCountInString(v.Text())), nil
	case rows.Bytes, rows.List, rows.Object:
		return rows.OfInt(len(v.Text()) + len(v.Items()) + len(v.Fields())), nil
	}
	return a[0], fmt.Errorf("len() is given %s, but needs text, a list or an object", a[0].Describe())
}

func take(a Args) (rows.Value, error) {
	if a[1].Sign() < 0 {
		return a[1], errors.New("take() cannot take a negative number of items")
	}
	return rows.OfList(cut(a[0].Items(), 0, a.integer(1, 0))), nil
}

func reverse(a Args) (rows.Value, error) {
	items := slices.Clone(a[0].Items())
	slices.Reverse(items)
	return rows.OfList(items), nil
}

func unique(a Args) (rows.Value, error) {
	seen := map[rows.Key]bool{}
	return rows.OfList(slices.DeleteFunc(slices.Clone(a[0].Items()), func(item rows.Value) bool {
		key := rows.KeyOf(item)
		repeats := seen[key]
		seen[key] = true
		return repeats
	})), nil
}

func concat(a Args) (rows.Value, error) {
	var items []rows.Value
	for _, list := range a[0].Items() {
		if len(items)+len(list.Items()) > maxText/valueSize {
			return list, errTooLarge
		}
		items = append(items, list.Items()...)
	}
	return rows.OfList(items), nil
}

func flattened(items []rows.Value, v rows.Value) []rows.Value {
	if v.Kind() != rows.List {
		return append(items, v)
	}
	for _, item := range v.Items() {
		items = flattened(items, item)
	}
	return items
}

func eachField(valueOf func(rows.Field) rows.Value) func(Args) (rows.Value, error) {
	return func(a Args) (rows.Value, error) {
		items := make([]rows.Value, len(a[0].Fields()))
		for i, field := range a[0].Fields() {
			items[i] = valueOf(field)
		}
		return rows.OfList(items), nil
	}
}

func fromPairs(a Args) (rows.Value, error) {
	fields := make([]rows.Field, len(a[0].Items()))
	for i, item := range a[0].Items() {
		pair := item.Items()
		if len(pair) != 2 {
			return item, fmt.Errorf("fromPairs() needs lists of a name and a value, but an item is %s", item.Describe())
		}
		fields[i] = rows.Field{Name: pair[0].String(), Value: pair[1]}
	}
	return rows.OfObject(fields), nil
}

func merge(a Args) (rows.Value, error) {
	var fields []rows.Field
	for _, object := range a[0].Items() {
		fields = append(fields, object.Fields()...)
	}
	return rows.OfObject(fields), nil
}

package plan

import (
	"fmt"

	"github.com/sluice/sluice/internal/flow/aggregate"
	"github.com/sluice/sluice/internal/rows"
	"github.com/sluice/sluice/internal/state"
)

// An Order is one of the values by which rows are sorted.
type Order struct {
	Expr
	IsDescending, NullsFirst bool
}

// SortKey gives bytes that are lower for a row that comes earlier.
func SortKey(orders []Order) Getter[string] {
	return func(r rows.Row) (string, error) {
		key := make([]byte, 0, 48)
		for i := range orders {
			o := &orders[i]
			v, err := o.Eval(r)
			switch {
			case err != nil:
				return "", err
			case v.IsNull() && o.NullsFirst:
				key = append(key, 0)
			case v.IsNull():
				key = append(key, 2)
			case !Scalars.Has(v.Kind()):
				return "", fmt.Errorf("rows cannot be sorted by %s, which is %s", o.Text, v.Describe())
			default:
				from := len(key) + 1
				key = appendSortable(append(key, 1), v, o.Type)
				if o.IsDescending {
					aggregate.Reverse(key[from:])
				}
			}
		}
		return string(key), nil
	}
}

// appendSortable begins with the sort of value, since a field with no type may have any.
func appendSortable(key []byte, v rows.Value, t rows.Type) []byte {
	const truth, number, moment, text = 0, 1, 2, 3
	switch n, _ := v.AsInt(); {
	case t.Kind == rows.Int:
		return state.AppendOrdered(key, n)
	case v.IsNumber():
		score, _ := scoreOf(v, false)
		return state.AppendOrderedText(append(key, number), score)
	case v.Kind() == rows.Duration:
		return state.AppendOrdered(key, int64(v.Duration()))
	case Times.Has(v.Kind()):
		return state.AppendOrdered(state.AppendOrdered(append(key, moment), v.Time().Unix()), int64(v.Time().Nanosecond()))
	case v.Kind() == rows.Bool:
		return state.AppendOrderedText(append(key, truth), v.String())
	}
	return state.AppendOrderedText(append(key, text), v.Text())
}

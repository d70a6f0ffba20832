package functions

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/plan"
	"github.com/sluice/sluice/internal/rows"
)

// Comparison applies =, <>, < or <= to values whose types compare. It is unknown if either is null.
func Comparison(sign string, a, b plan.Expr) plan.Expr {
	if wanted := sign == "="; wanted || sign == "<>" {
		return plan.Apply(Boolean, a, b, func(x, y rows.Value) (rows.Value, error) {
			if x.IsNull() || y.IsNull() {
				return null, nil
			}
			return rows.OfBool(rows.Equal(x, y) == wanted), nil
		})
	}
	orEqual := sign == "<="
	return strict(Boolean, a, b, func(x, y rows.Value) (rows.Value, error) {
		order, err := compare(x, y)
		return rows.OfBool(order < 0 || orEqual && order == 0), err
	})
}

func compare(a, b rows.Value) (int, error) {
	if a.Kind() == rows.Bool && b.Kind() == rows.Bool {
		a, b = rows.OfText(a.String()), rows.OfText(b.String())
	}
	order, ok := rows.Compare(a, b)
	if !ok {
		return 0, fmt.Errorf("cannot compare %s and %s; convert one with CAST", a.Describe(), b.Describe())
	}
	return order, nil
}

// Distinct takes null as a value like any other.
func Distinct(a, b plan.Expr) plan.Expr {
	return plan.Apply(Boolean, a, b, func(x, y rows.Value) (rows.Value, error) { return rows.OfBool(!rows.Equal(x, y)), nil })
}

// Extreme is GREATEST with a sign of 1, and LEAST with -1.
func Extreme(sign int, all []plan.Expr) plan.Expr {
	return Unary(all[0].Type, plan.List(all), func(list rows.Value) (best rows.Value, err error) {
		if slices.ContainsFunc(list.Items(), rows.Value.IsNull) {
			return null, nil
		}
		best = list.Items()[0]
		for _, v := range list.Items()[1:] {
			if order, err := compare(v, best); err != nil {
				return v, err
			} else if order == sign {
				best = v
			}
		}
		return best, nil
	})
}

// Connective is AND if it is decided by false, and OR if by true. It stops at the first operand that decides it.
func Connective(decidedBy bool, operands []plan.Expr) plan.Expr {
	return plan.Expr{Type: Boolean, Eval: func(r rows.Row) (rows.Value, error) {
		result := rows.OfBool(!decidedBy)
		for i := range operands {
			switch v, err := operands[i].Eval(r); {
			case err != nil:
				return v, err
			case v.IsNull():
				result = null
			case v.Bool() == decidedBy:
				return v, nil
			}
		}
		return result, nil
	}}
}

// Not leaves unknown as it is.
func Not(a plan.Expr) plan.Expr {
	return Unary(Boolean, a, func(v rows.Value) (rows.Value, error) {
		if v.IsNull() {
			return null, nil
		}
		return rows.OfBool(!v.Bool()), nil
	})
}

// Is tests for null, true or false, and is never unknown.
func Is(wanted rows.Value, a plan.Expr) plan.Expr {
	return Unary(Boolean, a, func(v rows.Value) (rows.Value, error) { return rows.OfBool(rows.Equal(v, wanted)), nil })
}

// Among is IN for constants of the operand's kind.
func Among(a plan.Expr, constants []rows.Value) plan.Expr {
	set, otherwise := map[rows.Key]bool{}, rows.OfBool(false)
	for _, v := range constants {
		if set[rows.KeyOf(v)] = true; v.IsNull() {
			otherwise = null
		}
	}
	return Unary(Boolean, a, func(v rows.Value) (rows.Value, error) {
		switch {
		case v.IsNull():
			return null, nil
		case set[rows.KeyOf(v)]:
			return rows.OfBool(true), nil
		}
		return otherwise, nil
	})
}

// Case takes conditions and results in turn, and then the last resort. It evaluates only the result that it gives.
func Case(parts []plan.Expr) plan.Expr {
	last := len(parts) - 1
	return plan.Expr{Type: parts[last].Type, Eval: func(r rows.Row) (rows.Value, error) {
		for i := 0; i < last; i += 2 {
			if holds, err := parts[i].Eval(r); err != nil {
				return holds, err
			} else if holds.Bool() {
				return parts[i+1].Eval(r)
			}
		}
		return parts[last].Eval(r)
	}}
}

package plan

import (
	"fmt"

	"github.com/sluice/sluice/internal/rows"
)

// A Getter gives something for each row. It may be called from any goroutine.
type Getter[T any] = func(rows.Row) (T, error)

// An Expr is a compiled expression. The functions that make one fail if its types cannot fit.
type Expr struct {
	Type rows.Type
	Eval Getter[rows.Value]
	// Text is for messages. Meaning is the same however it is spaced, and is saved with state.
	// Only a whole expression has them.
	Text, Meaning string
	// Path is set if the value is just a field of the rows, or one inside it.
	Path     []string
	constant *rows.Value
	// slot is set if the value is just what is in one, so that the busiest callers can spare a call.
	slot *int
}

// Constant makes a literal.
func Constant(v rows.Value) Expr {
	return Expr{Type: rows.TypeOf(v.Kind()), constant: &v, Eval: func(rows.Row) (rows.Value, error) { return v, nil }}
}

// Slot gives what the rows have in one.
func Slot(slot int, t rows.Type) Expr {
	return Expr{Type: t, slot: &slot, Eval: func(r rows.Row) (rows.Value, error) { return r.Values[slot], nil }}
}

// Value gives that of a constant.
func (e Expr) Value() (_ rows.Value, isConstant bool) {
	if e.constant == nil {
		return rows.Value{}, false
	}
	return *e.constant, true
}

func (e Expr) isNull() bool { return e.constant != nil && e.constant.IsNull() }

// Expect fails if the values are known to be of none of the kinds. Its error continues a sentence about the expression.
func (e Expr) Expect(kinds Kinds, wanted string) error {
	if !kinds.Admits(e.Type) {
		return fmt.Errorf("is %s, but must be %s", e.describe(), wanted)
	}
	return nil
}

func (e Expr) describe() string {
	if e.constant != nil {
		return e.constant.Describe()
	}
	return "of type " + e.Type.String()
}

// Kinds is a set of them.
type Kinds uint16

// KindsOf makes a set.
func KindsOf(kinds ...rows.Kind) (set Kinds) {
	for _, kind := range kinds {
		set |= 1 << kind
	}
	return set
}

// Some sets that are often wanted.
const (
	Anything Kinds = 1<<16 - 1
	Numbers  Kinds = 1<<rows.Int | 1<<rows.Decimal | 1<<rows.Float
	Times    Kinds = 1<<rows.Time | 1<<rows.Date
	Scalars  Kinds = Anything &^ (1<<rows.List | 1<<rows.Object)
)

// Has says whether a kind is in the set.
func (k Kinds) Has(kind rows.Kind) bool { return k&(1<<kind) != 0 }

// Admits says whether a value of a type may be of one of the kinds.
func (k Kinds) Admits(t rows.Type) bool { return t.IsJSON() || k.Has(t.Kind) }

// commonType is that of a value which comes from any of several expressions.
func commonType(of ...Expr) (common rows.Type) {
	found := false
	for _, e := range of {
		switch {
		case e.isNull():
		case !found:
			common, found = e.Type, true
		case common.Kind != e.Type.Kind:
			return rows.Type{}
		case common.String() != e.Type.String():
			common = rows.TypeOf(common.Kind)
		}
	}
	return common
}

// Condition takes null as false.
func Condition(e Expr) (Getter[bool], error) {
	if err := e.Expect(KindsOf(rows.Bool), "true or false"); err != nil {
		return nil, fmt.Errorf("a condition %w", err)
	}
	eval := e.Eval
	return func(r rows.Row) (bool, error) {
		v, err := eval(r)
		if err == nil && v.Kind() > rows.Bool {
			err = fmt.Errorf("a condition is %s, but must be true or false", v.Describe())
		}
		return v.Bool(), err
	}, nil
}

// If evaluates only the branch that it takes.
func If(condition, then, otherwise Expr) (Expr, error) {
	holds, err := Condition(condition)
	yes, no := then.Eval, otherwise.Eval
	return Expr{Type: commonType(then, otherwise), Eval: func(r rows.Row) (rows.Value, error) {
		if holds, err := holds(r); err != nil {
			return rows.Value{}, err
		} else if holds {
			return yes(r)
		}
		return no(r)
	}}, err
}

func truthOf(e Expr) (Expr, error) {
	holds, err := Condition(e)
	return Expr{Type: rows.TypeOf(rows.Bool), Eval: func(r rows.Row) (rows.Value, error) {
		holds, err := holds(r)
		return rows.OfBool(holds), err
	}}, err
}

// Not takes null as false, as do And and Or.
func Not(e Expr) (Expr, error) {
	return If(e, Constant(rows.OfBool(false)), Constant(rows.OfBool(true)))
}

// And evaluates b only if a is true.
func And(a, b Expr) (Expr, error) {
	b, err := truthOf(b)
	if err != nil {
		return b, err
	}
	return If(a, b, Constant(rows.OfBool(false)))
}

// Or evaluates b only if a is not true.
func Or(a, b Expr) (Expr, error) {
	b, err := truthOf(b)
	if err != nil {
		return b, err
	}
	return If(a, Constant(rows.OfBool(true)), b)
}

// Coalesce evaluates b only if a is null.
func Coalesce(a, b Expr) Expr {
	first, second := a.Eval, b.Eval
	return Expr{Type: commonType(a, b), Eval: func(r rows.Row) (rows.Value, error) {
		if v, err := first(r); err != nil || !v.IsNull() {
			return v, err
		}
		return second(r)
	}}
}

// List makes one of its items' values.
func List(items []Expr) Expr {
	return Expr{Type: rows.ArrayOf(commonType(items...)), Eval: func(r rows.Row) (_ rows.Value, err error) {
		values := make([]rows.Value, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			values[i], err = items[i].Eval(r)
		}
		return rows.OfList(values), err
	}}
}

package plan

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/rows"
)

// Locals gives out the variables of one expression. They are extra slots at the end of a copy of the row.
type Locals struct{ count int }

// A Local is a variable.
type Local struct {
	Expr
	fromEnd int
}

// The last slot counts what loops have spent, which bounds their time and memory.
const spentSlot, maxSpent = 1, 1 << 28

var errTooLarge = errors.New("it exceeds the memory budget of an expression")

// New makes a variable.
func (l *Locals) New(t rows.Type) Local {
	l.count++
	at := spentSlot + l.count
	return Local{Expr{Type: t, Eval: func(r rows.Row) (rows.Value, error) { return r.Values[len(r.Values)-at], nil }}, at}
}

func (v Local) set(r rows.Row, value rows.Value) { r.Values[len(r.Values)-v.fromEnd] = value }

// Let gives the variable a value for the body.
func (v Local) Let(value, body Expr) Expr {
	return Expr{Type: body.Type, Eval: func(r rows.Row) (rows.Value, error) {
		result, err := value.Eval(r)
		if err != nil {
			return result, err
		}
		v.set(r, result)
		return body.Eval(r)
	}}
}

// Around makes room for the variables of a whole expression.
func (l *Locals) Around(e Expr) Expr {
	if l.count > 0 {
		eval, room := e.Eval, make([]rows.Value, spentSlot+l.count)
		e.Eval = func(r rows.Row) (rows.Value, error) {
			r.Values = slices.Concat(r.Values, room)
			return eval(r)
		}
	}
	return e
}

// valueSize is that of a [rows.Value].
const valueSize = 24

// spend counts a turn of a loop, and the bytes that its result holds.
func spend(r rows.Row, holds int) error {
	slot := &r.Values[len(r.Values)-spentSlot]
	spent, _ := slot.AsInt()
	spent += int64(valueSize + holds)
	*slot = rows.OfInt(spent)
	if spent > maxSpent {
		return errTooLarge
	}
	return nil
}

package expression

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/sluice/sluice/internal/jobfile/record"
)

type operator func(a, b any) (any, error)

var operators = map[string]operator{
	".":  member,
	"+":  arithmetic("+", add, func(a, b float64) float64 { return a + b }, runtime.Add),
	"-":  arithmetic("-", subtract, func(a, b float64) float64 { return a - b }, runtime.Subtract),
	"*":  arithmetic("*", multiply, func(a, b float64) float64 { return a * b }, runtime.Multiply),
	"/":  arithmetic("/", nil, func(a, b float64) float64 { return a / b }, nil),
	"%":  arithmetic("%", remainder, math.Mod, nil),
	"**": arithmetic("**", nil, math.Pow, nil),
	"^":  arithmetic("^", nil, math.Pow, nil),
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"==": func(a, b any) (any, error) { return equal(a, b), nil },
	"!=": func(a, b any) (any, error) { return !equal(a, b), nil },
	"in": contains,
}

var (
	errOverflow = errors.New("the result does not fit in 64 bits")
	errByZero   = errors.New("division by zero")
)

func add(a, b int) (int, error) {
	if sum, fits := record.Add(a, b); fits {
		return sum, nil
	}
	return 0, errOverflow
}

func subtract(a, b int) (int, error) {
	if difference := a - b; (difference < a) == (b > 0) {
		return difference, nil
	}
	return 0, errOverflow
}

func multiply(a, b int) (int, error) {
	if product := a * b; a == 0 || product/a == b && (a != -1 || b != math.MinInt) {
		return product, nil
	}
	return 0, errOverflow
}

func remainder(a, b int) (int, error) {
	if b == 0 {
		return 0, errByZero
	}
	return a % b, nil
}

// arithmetic leaves texts, times and durations to other, which panics as expr's machine expects.
func arithmetic(sign string, integers func(a, b int) (int, error), floats func(a, b float64) float64, other func(a, b any) any) operator {
	return func(a, b any) (any, error) {
		a, b = narrow(a), narrow(b)
		m, mOK := a.(int)
		n, nOK := b.(int)
		if mOK && nOK && integers != nil {
			return integers(m, n)
		}
		x, xOK := record.AsFloat(a)
		y, yOK := record.AsFloat(b)
		switch {
		case a == nil || b == nil:
			return nil, nil
		case xOK && yOK && y == 0 && (sign == "/" || sign == "%"):
			return nil, errByZero
		case xOK && yOK:
			return finite(floats(x, y))
		case other == nil || isBig(a) || isBig(b) || isText(a) != isText(b):
			return nil, mismatch("cannot apply "+sign+" to", a, b)
		}
		return other(a, b), nil
	}
}

func finite(n float64) (any, error) {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return nil, errors.New("the result is no finite number")
	}
	return n, nil
}

func isBig(value any) bool {
	_, ok := value.(record.Big)
	return ok
}

func isText(value any) bool {
	_, ok := value.(string)
	return ok
}

func mismatch(what string, a, b any) error {
	hint := ""
	if isText(a) != isText(b) {
		hint = "; convert one with string(), int(), float() or time()"
	}
	return fmt.Errorf("%s %s and %s%s", what, record.Describe(a), record.Describe(b), hint)
}

// narrow makes an int of what the methods of a time return, such as its month.
func narrow(value any) any {
	switch value.(type) {
	case nil, int, string, float64:
		return value
	}
	if v := reflect.ValueOf(value); v.CanInt() && v.Type() != durationType {
		return int(v.Int())
	}
	return value
}

func ordering(holds func(order int) bool) operator {
	return func(a, b any) (any, error) {
		if a == nil || b == nil {
			return false, nil
		}
		if order, ok := compare(a, b); ok {
			return holds(order), nil
		}
		return nil, mismatch("cannot compare", a, b)
	}
}

func compare(a, b any) (int, bool) {
	if order, ok := record.Compare(narrow(a), narrow(b)); ok || reflect.TypeOf(a) != durationType || reflect.TypeOf(b) != durationType {
		return order, ok
	}
	return record.Compare(int(reflect.ValueOf(a).Int()), int(reflect.ValueOf(b).Int()))
}

func equal(a, b any) bool {
	if order, ok := compare(a, b); ok {
		return order == 0
	}
	return runtime.Equal(a, b)
}

func contains(item, in any) (any, error) {
	switch in := in.(type) {
	case []any:
		return slices.ContainsFunc(in, func(other any) bool { return equal(item, other) }), nil
	case string:
		return nil, errors.New("in needs a list or an object; for text, write a contains b")
	}
	return item != nil && runtime.In(item, in), nil
}

// member gives null for whatever is not there.
func member(owner, key any) (any, error) {
	if owner == nil || key == nil {
		return nil, nil
	}
	if object, ok := owner.(map[string]any); ok {
		name, _ := record.AsText(key)
		return object[name], nil
	}
	switch v := reflect.ValueOf(owner); v.Kind() {
	case reflect.Map:
		return runtime.Fetch(owner, key), nil
	case reflect.Slice:
		if i, ok := record.AsInt(narrow(key)); ok {
			if i < -v.Len() || i >= v.Len() {
				return nil, nil
			}
			return v.Index((i + v.Len()) % v.Len()).Interface(), nil
		}
	case reflect.String:
		return nil, fmt.Errorf("%s has no member %v; if it holds JSON, read it with fromJSON()", record.Describe(owner), key)
	}
	return nil, fmt.Errorf("%s has no member %v", record.Describe(owner), key)
}

package rows

import (
	"cmp"
	"slices"
	"strings"
)

// Compare orders two numbers, two texts, two times or two durations, exactly. Next to a time, a date counts as one.
func Compare(a, b Value) (order int, ok bool) {
	switch a.kind {
	case Int, Decimal, Float:
		if b.IsNumber() {
			return compareNumbers(a, b)
		}
	case Text, Bytes:
		if b.kind == a.kind {
			return strings.Compare(a.chars(), b.chars()), true
		}
	case Date, Time:
		if a.kind == Date && b.kind == Date && a.ptr != b.ptr {
			return strings.Compare(a.String(), b.String()), true // A format gives its dates in UTC, whatever the job's zone is.
		}
		return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.aux, b.aux)), b.kind == Date || b.kind == Time
	case Duration:
		return cmp.Compare(a.n, b.n), b.kind == Duration
	}
	return 0, false
}

func compareNumbers(a, b Value) (int, bool) {
	switch {
	case a.kind == Int && b.kind == Int:
		return cmp.Compare(a.n, b.n), true
	case a.kind == Float || b.kind == Float:
		x, _ := a.AsFloat()
		y, _ := b.AsFloat()
		// Rounding keeps the order of numbers that it leaves apart.
		if x != y || a.kind == b.kind {
			return cmp.Compare(x, y), true
		}
		a, b = a.AsDecimal(), b.AsDecimal()
	}
	if x, y, _, ok := aligned(a, b); ok {
		return cmp.Compare(x, y), true
	}
	x, xErr := a.big()
	y, yErr := b.big()
	if xErr != nil || yErr != nil {
		return strings.Compare(a.String(), b.String()), false
	}
	return x.compare(y), true
}

// Equal is false for values of kinds that do not compare, and true for two nulls.
func Equal(a, b Value) bool {
	switch {
	case a.kind == Text:
		return b.kind == Text && a.chars() == b.chars()
	case a.kind == List:
		return b.kind == List && slices.EqualFunc(a.Items(), b.Items(), Equal)
	case a.kind == Object:
		return b.kind == Object && slices.EqualFunc(a.Fields(), b.Fields(), func(x, y Field) bool { return x.Name == y.Name && Equal(x.Value, y.Value) })
	case a.kind <= Bool:
		return a.kind == b.kind && a.n == b.n
	}
	order, ok := Compare(a, b)
	return order == 0 && (ok || a.kind == b.kind)
}
